"""Runs a campaign, from its start or from where it stopped, and writes its results folder.

A trial's journal goes to disk as it runs, and is whole before the trial is counted. So however a
run ends, what it measured is kept, and it can be resumed.
"""

from collections.abc import Callable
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
from testbed.campaign.trial_result import TrialResult
from testbed.errors import InputError, MachineError, quote
from testbed.report.digest import Digest, Entry


class Run:
    """One run of a campaign. It is also the `Recorder` that its executor reports to."""

    def __init__(
        self,
        series: Series,
        manifest: Manifest,
        folder: Folder,
        executor: Executor,
        *,
        resume: bool,
        metrics_url: str | None = None,
    ) -> None:
        """Refuses a folder that holds other results, and a campaign that cannot be executed."""
        self._series, self._folder, self._executor = series, folder, executor
        self.manifest, self.digest = manifest, Digest()
        self.metrics_url = metrics_url
        self.finished: dict[str, str | None] = {}
        self._under_way: dict[str, PartialJournal] = {}
        self._resuming = resume and folder.has_results
        if self._resuming:
            self._load_earlier_run()
        else:
            folder.check_free()
        if self.missing:
            executor.require(series.plans)

    @property
    def missing(self) -> list[PlannedTrial]:
        return [
            planned for planned in self._series.trials if planned.trial.name not in self.finished
        ]

    def execute(self, on_trial: Callable[[Trial], None] = lambda trial: None) -> None:
        """Run the missing trials. However this ends, the folder has a report of what was measured.

        `on_trial` is called as each trial begins.
        """
        self._on_trial = on_trial
        with self._folder.locked():
            if not self._resuming:
                self._folder.check_free()
            elif self._folder.trials() != self._journals_found:
                raise InputError(f"another run has just written to {self._folder.path}; try again")
            elif self.digest.complete_journals < self.manifest.finished:  # some were lost
                for name in SUMMARIES:
                    self._folder.set_aside(name)
            self._write_manifest()
            try:
                if self.missing:
                    self._executor.run(self._series.blocks, self)
            except BaseException:
                with suppress(InputError, MachineError):  # only the first error is raised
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

    def begin(self, planned: PlannedTrial) -> Path | None:
        name = planned.trial.name
        self.finished.pop(name, None)
        self.digest.forget(name)
        self._write_manifest()
        self._folder.set_aside(f"trials/{name}")
        self._under_way[name] = PartialJournal(self._folder.journal_path(name))
        self._on_trial(planned.trial)
        return self._folder.make_trial_folder(name) if planned.plan.campaign.capture else None

    def append_journal(self, planned: PlannedTrial, lines: bytes) -> None:
        self._under_way[planned.trial.name].append(lines)

    def finish(
        self, planned: PlannedTrial, result: TrialResult, entry: Entry | None = None
    ) -> None:
        name = planned.trial.name
        for file, content in result.files.items():
            self._folder.write(f"trials/{name}/{Path(file).name}", content)
        events = self._events_to_store(name, result.events)
        try:
            self._folder.write_journal(name, events)
        except MachineError:  # the disk may have room for the journal, but not for it twice
            if not self._under_way[name].complete(events):
                raise
        self.digest.add(entry := entry or Entry.of(events))
        self.finished[name] = entry.machine
        del self._under_way[name]
        self.manifest.data["mechanisms"] |= result.mechanisms
        self._write_manifest()

    def _events_to_store(self, name: str, events: list[journal.Event]) -> list[journal.Event]:
        """The events to store. If a failed trial has none, those saved as it ran are used."""
        _, *measured, end = events
        if measured or not self._under_way[name].path.exists():
            return events
        _, *measured = kept = self._folder.events(name)
        return [*kept, replace(end, t_ns=max(e.t_ns for e in measured))] if measured else events

    def _read_unfinished(self) -> None:
        """Read the journals of interrupted trials. One that was already whole is finished."""
        for name, partial in self._under_way.items():
            if partial.path.exists():
                self.digest.add(entry := self._folder.entry(name))
                if entry.error != CUT_SHORT:
                    self.finished[name] = entry.machine
        self._write_manifest()

    def _write_manifest(self) -> None:
        self.manifest.finished = len(self.finished)
        self._folder.write_manifest(self.manifest)

    def _load_earlier_run(self) -> None:
        """Read the run to resume. A trial that failed, or was cut short, counts as missing."""
        earlier = self._folder.manifest()
        if difference := earlier.difference(self.manifest, self._series):
            raise InputError(f"{self._folder.path} is of another campaign: {difference}")
        self.manifest, self._journals_found = earlier, self._folder.trials()
        planned = {trial.name for _, trial in self._series.trials}
        for name in self._journals_found:
            if name not in planned:
                raise InputError(
                    f"{self._folder.path} has a trial {quote(name)} that is not planned"
                )
            self.digest.add(entry := self._folder.entry(name))
            if not entry.error:
                self.finished[name] = entry.machine
        if self.missing:
            earlier.data.setdefault("resumed", []).append(now())
