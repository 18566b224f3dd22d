"""Where a run's trials take place: here or on a cluster, in live labs or in the simulator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from testbed.campaign.plan import Plan
from testbed.campaign.series import Block, PlannedTrial
from testbed.campaign.trial_result import TrialResult
from testbed.report.digest import Entry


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
        self, planned: PlannedTrial, result: TrialResult, entry: Entry | None = None
    ) -> None:
        """Store a trial's result. `entry` is its analysis, if that has been done already."""


class Executor(Protocol):
    def require(self, plans: Sequence[Plan]) -> None:
        """Refuse, before anything is written, plans that cannot run here."""

    def run(self, blocks: Sequence[Block], recorder: Recorder) -> None:
        """Run whichever trials are not finished. It calls the recorder from this thread only,
        except for `append_journal`.
        """
