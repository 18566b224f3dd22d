"""Takes a campaign from nothing, or from where it stopped, to a results folder.

A trial's journal goes to disk as it runs, and is whole before the trial is counted. So however a
run ends, what it measured is kept, and it can be resumed.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from testbed import journal
from testbed.analysis.record import CUT_SHORT
from testbed.campaign.executor import Executor
from testbed.campaign.manifest import Manifest, now
from testbed.campaign.partial import PartialJournal
from testbed.campaign.plan import Trial
from testbed.campaign.results import SUMMARIES, Folder
from testbed.campaign.series import PlannedTrial, Series
from testbed.campaign.trial import TrialResult
from testbed.errors import InputError, MachineError, quote
from testbed.report.digest import Digest, Entry


class Run:
    def __init__(
        self,
        series: Series,
        manifest: Manifest,
        folder: Folder,
        venue: Executor,
        *,
        resume: bool,
        metrics_url: str | None = None,
    ) -> None:
        """Refuses a folder that is not this campaign's to write to, and a venue that is unfit."""
        self._series, self._folder, self._venue = series, folder, venue
        self.manifest, self.digest = manifest, Digest()
        self.metrics_url = metrics_url
        self.finished: dict[str, str | None] = {}
        self._under_way: dict[str, PartialJournal] = {}
        self._resuming = resume and folder.is_taken
        if self._resuming:
            self._take_up()
        else:
            folder.check_free()
        if self.missing:
            venue.require(series.plans)

    @property
    def missing(self) -> list[PlannedTrial]:
        return [turn for turn in self._series.turns if turn.trial.name not in self.finished]

    def execute(self, on_trial: Callable[[Trial], None] = lambda trial: None) -> None:
        """However this ends, the folder is left with the report of all that was measured.

        `on_trial` is called as each begins.
        """
        self._on_trial = on_trial
        with self._folder.held():
            if not self._resuming:
                self._folder.check_free()
            elif self._folder.trials() != self._found:
                raise InputError(f"another run has just written to {self._folder.path}; try again")
            elif self.digest.whole < self.manifest.finished:  # its tables know more than is left
                for name in SUMMARIES:
                    self._folder.set_aside(name)
            self._write_manifest()
            try:
                if self.missing:
                    self._venue.run(self._series.blocks, self)
            except BaseException:
                with suppress(InputError, MachineError):  # the first cause is the one to tell
                    self._read_unfinished()
                with suppress(MachineError):
                    self._folder.write_report(self.digest, self.manifest)
                raise
            self._folder.write_report(self.digest, self.manifest)

    def on_machine(self, name: str, description: dict[str, Any]) -> None:
        data = self.manifest.data
        data.setdefault("machines", {})[name] = description
        if "detectors" in description:
            data["mechanisms"].setdefault("detectors", description["detectors"])
        self._write_manifest()

    def begin(self, turn: PlannedTrial) -> Path | None:
        name = turn.trial.name
        self.finished.pop(name, None)
        self.digest.forget(name)
        self._write_manifest()
        self._folder.set_aside(f"trials/{name}")
        self._under_way[name] = PartialJournal(self._folder.journal_path(name))
        self._on_trial(turn.trial)
        return self._folder.make_room(name) if turn.plan.campaign.capture else None

    def keep(self, turn: PlannedTrial, lines: bytes) -> None:
        self._under_way[turn.trial.name].append(lines)

    def finish(
        self, turn: PlannedTrial, outcome: TrialResult, files: Mapping[str, bytes] | None = None
    ) -> None:
        name = turn.trial.name
        for file, content in (files or {}).items():
            self._folder.write(f"trials/{name}/{Path(file).name}", content)
        events = self._fullest(name, outcome.events)
        try:
            self._folder.write_journal(name, events)
        except MachineError:  # the disk may have room for the journal, but not for it twice
            if not self._under_way[name].complete(events):
                raise
        self.digest.add(entry := Entry.of(events))
        self.finished[name] = entry.machine
        del self._under_way[name]
        self.manifest.data["mechanisms"] |= outcome.mechanisms
        self._write_manifest()

    def _fullest(self, name: str, events: list[journal.Event]) -> list[journal.Event]:
        """A trial that failed with nothing but its reason keeps what it had sent until then."""
        _, *measured, end = events
        if measured or not self._under_way[name].path.exists():
            return events
        _, *measured = kept = self._folder.events(name)
        return [*kept, replace(end, t_ns=max(e.t_ns for e in measured))] if measured else events

    def _read_unfinished(self) -> None:
        """The run may have been stopped just after a journal was whole, and that one counts."""
        for name, partial in self._under_way.items():
            if partial.path.exists():
                self.digest.add(entry := self._folder.entry(name))
                if entry.error != CUT_SHORT:
                    self.finished[name] = entry.machine
        self._write_manifest()

    def _write_manifest(self) -> None:
        self.manifest.finished = len(self.finished)
        self._folder.write_manifest(self.manifest)

    def _take_up(self) -> None:
        """A trial that failed, or whose journal is cut short, is as good as missing."""
        earlier = self._folder.manifest()
        if difference := earlier.difference(self.manifest, self._series):
            raise InputError(f"{self._folder.path} is of another campaign: {difference}")
        self.manifest, self._found = earlier, self._folder.trials()
        planned = {turn.trial.name for turn in self._series.turns}
        for name in self._found:
            if name not in planned:
                raise InputError(
                    f"{self._folder.path} has a trial {quote(name)} that is not planned"
                )
            self.digest.add(entry := self._folder.entry(name))
            if not entry.error:
                self.finished[name] = entry.machine
        if self.missing:
            earlier.data.setdefault("resumed", []).append(now())
