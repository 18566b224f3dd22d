"""Runs a plan's trials, one after another. Each is on disk before the next begins."""

import os
import platform
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from testbed import __version__
from testbed.analysis.tables import Rows, Tables
from testbed.campaign import doctor
from testbed.campaign.plan import Plan, Trial
from testbed.campaign.results import Folder
from testbed.campaign.trial import run_trial
from testbed.detect.machine import RealPeer
from testbed.lab.backends import NETNS, Choice
from testbed.node.peers import installed
from testbed.node.peers.runtime import crowded

_LIBRARIES = ("networkx", "numpy", "pandas", "pydantic")


class Run:
    def __init__(self, plan: Plan, folder: Folder, backend: Choice = NETNS) -> None:
        """Refuses a folder that is taken, or a machine that cannot run the plan."""
        folder.check_free()
        doctor.require(plan, backend)
        self._plan, self._folder, self._backend = plan, folder, backend
        self._rows = Rows()

    def execute(self, on_trial: Callable[[Trial], None] = lambda trial: None) -> None:
        """However this ends, the folder is left with the tables of the trials that finished.

        `on_trial` is called as each begins.
        """
        manifest = _manifest(self._plan)
        self._folder.create()
        try:
            self._folder.write_manifest(manifest)
            for trial in self._plan.trials:
                on_trial(trial)
                room = self._folder.make_room(trial.name) if self._plan.campaign.capture else None
                outcome = run_trial(self._plan, trial, self._backend, room)
                self._folder.write_journal(trial.name, outcome.events)
                self._rows.add(outcome.events)
                manifest["mechanisms"] |= outcome.mechanisms
                manifest["trials"]["finished"] += 1
                self._folder.write_manifest(manifest)
        finally:
            self._folder.write_tables(self.tables())

    def tables(self) -> Tables:
        return self._rows.tables()


def _manifest(plan: Plan) -> dict[str, Any]:
    detectors = {
        name: {**detector.mechanisms, "bound_ms": detector.bound_ns / 1e6}
        | (_daemons(detector.peer, plan) if detector.peer else {})
        for name, detector in plan.detectors.items()
    }
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "campaign": plan.campaign.as_written(),
        "versions": {
            "flap-testbed": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _LIBRARIES},
        },
        "kernel": platform.release(),
        "machine": {"architecture": platform.machine(), "cores": os.cpu_count()},
        "mechanisms": {"detectors": detectors},
        "trials": {"planned": len(plan.trials), "finished": 0},
    }


def _daemons(peer: RealPeer, plan: Plan) -> dict[str, Any]:
    return {"version": installed.version(peer.suite), "crowded": crowded(peer, plan.fabric)}
