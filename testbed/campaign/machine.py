"""The machine that trials run on: its name, and its description in the manifest."""

import os
import platform
from importlib.metadata import version
from typing import Any

from testbed import __version__
from testbed.campaign.plan import Plan
from testbed.detect.machine import RealPeer
from testbed.node.peers import installed
from testbed.node.peers.runtime import crowded

VARIABLE = "TESTBED_MACHINE"

_LIBRARIES = ("networkx", "numpy", "pandas", "pydantic")


def name() -> str:
    return os.environ.get(VARIABLE) or platform.node()


def describe() -> dict[str, Any]:
    return {
        "versions": {
            "flap-testbed": __version__,
            "python": platform.python_version(),
            **{library: version(library) for library in _LIBRARIES},
        },
        "kernel": platform.release(),
        "machine": {"architecture": platform.machine(), "cores": os.cpu_count()},
    }


def detector(called: str, plan: Plan) -> dict[str, Any]:
    chosen = plan.detectors[called]
    described = {**chosen.mechanisms, "bound_ms": chosen.bound_ns / 1e6}
    return described | (_daemons(chosen.peer, plan) if chosen.peer else {})


def _daemons(peer: RealPeer, plan: Plan) -> dict[str, Any]:
    return {"version": installed.version(peer.suite), "crowded": crowded(peer, plan.fabric)}
