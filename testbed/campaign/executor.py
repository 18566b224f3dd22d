"""The seam between a run and wherever its trials take place, and the usual place: this machine."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from testbed.campaign import doctor, machine
from testbed.campaign.live_trial import run_trial
from testbed.campaign.plan import Plan
from testbed.campaign.series import Block, PlannedTrial
from testbed.campaign.trial import TrialResult
from testbed.dataplane.backends import BackendChoice

if TYPE_CHECKING:
    from testbed.exporter.endpoint import Endpoint


class Recorder(Protocol):
    @property
    def finished(self) -> Mapping[str, str | None]:
        """By name, the trials that are on record, and the machine that ran each."""

    def on_machine(self, name: str, description: dict[str, Any]) -> None:
        """One has been found fit, or has `"refused"` in its description."""

    def begin(self, turn: PlannedTrial) -> Path | None:
        """Any earlier attempt is taken off the record. Returns a folder, if it has captures."""

    def keep(self, turn: PlannedTrial, lines: bytes) -> None:
        """Add to the journal of a trial that has begun. Another thread may, until it finishes."""

    def finish(
        self, turn: PlannedTrial, outcome: TrialResult, files: Mapping[str, bytes] | None = None
    ) -> None:
        """`files` are for the trial's folder, if it could not write to that itself."""


class Executor(Protocol):
    def require(self, plans: Sequence[Plan]) -> None:
        """Refuse, before anything is written, plans that cannot run here."""

    def run(self, blocks: Sequence[Block], recorder: Recorder) -> None:
        """Run whichever trials are not finished. Only `keep` is called from another thread."""


class Local:
    def __init__(self, backend: BackendChoice, endpoint: "Endpoint | None" = None) -> None:
        self._backend, self._endpoint = backend, endpoint

    def require(self, plans: Sequence[Plan]) -> None:
        doctor.require(plans, self._backend)
        self._description = describe(plans)

    def run(self, blocks: Sequence[Block], recorder: Recorder) -> None:
        recorder.on_machine(machine.name(), self._description)
        for block in blocks:
            if all(turn.trial.name in recorder.finished for turn in block):
                continue
            for turn in block:  # with any that another machine ran, so that pairs are fair
                if recorder.finished.get(turn.trial.name) != machine.name():
                    folder, keep = recorder.begin(turn), partial(recorder.keep, turn)
                    outcome = run_trial(*turn, self._backend, folder, self._endpoint, keep)
                    recorder.finish(turn, outcome)


def describe(plans: Sequence[Plan]) -> dict[str, Any]:
    """In a sweep, a detector is described as it is at the first point that has it."""
    first = {name: plan for plan in reversed(plans) for name in plan.detectors}
    detectors = {name: machine.detector(name, plan) for name, plan in first.items()}
    return machine.describe() | {"detectors": detectors}
