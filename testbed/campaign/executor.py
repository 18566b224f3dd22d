"""Where a run's trials take place: the `Executor` protocol, and `Local`, for this machine."""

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
    """What an executor reports to as it runs trials."""

    @property
    def finished(self) -> Mapping[str, str | None]:
        """The machine that ran each finished trial, by the trial's name."""

    def on_machine(self, name: str, description: dict[str, Any]) -> None:
        """Record a machine. The description of one that cannot be used has `"refused"`."""

    def begin(self, planned: PlannedTrial) -> Path | None:
        """Set any earlier attempt aside. Returns the folder for the trial's captures, if any."""

    def append_journal(self, planned: PlannedTrial, lines: bytes) -> None:
        """Add to the journal of a trial that is under way. Any thread may call this."""

    def finish(
        self, planned: PlannedTrial, result: TrialResult, files: Mapping[str, bytes] | None = None
    ) -> None:
        """Store a trial's result. `files` are captures that were made on another machine."""


class Executor(Protocol):
    def require(self, plans: Sequence[Plan]) -> None:
        """Refuse, before anything is written, plans that cannot run here."""

    def run(self, blocks: Sequence[Block], recorder: Recorder) -> None:
        """Run whichever trials are not finished. It calls the recorder from this thread only,
        except for `append_journal`.
        """


class Local:
    def __init__(self, backend: BackendChoice, endpoint: "Endpoint | None" = None) -> None:
        self._backend, self._endpoint = backend, endpoint

    def require(self, plans: Sequence[Plan]) -> None:
        doctor.require(plans, self._backend)
        self._description = describe(plans)

    def run(self, blocks: Sequence[Block], recorder: Recorder) -> None:
        recorder.on_machine(machine.name(), self._description)
        for block in blocks:
            if all(planned.trial.name in recorder.finished for planned in block):
                continue
            for planned in block:  # including any that another machine ran, so pairs are fair
                if recorder.finished.get(planned.trial.name) != machine.name():
                    folder, sink = (
                        recorder.begin(planned),
                        partial(recorder.append_journal, planned),
                    )
                    result = run_trial(*planned, self._backend, folder, self._endpoint, sink)
                    recorder.finish(planned, result)


def describe(plans: Sequence[Plan]) -> dict[str, Any]:
    """This machine and its detectors, each as at the first point of the sweep that has it."""
    first = {name: plan for plan in reversed(plans) for name in plan.detectors}
    detectors = {name: machine.detector(name, plan) for name, plan in first.items()}
    return machine.describe() | {"detectors": detectors}
