"""What the report needs from each journal, so that no journal stays in memory or is read twice."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace

from testbed import journal
from testbed.analysis.record import CUT_SHORT, Record
from testbed.analysis.scoring.trial import TrialScore
from testbed.analysis.tables import Rows, Tables
from testbed.report import layout, timeline


@dataclass(frozen=True)
class Entry:
    """What is kept of one trial."""

    trial: str
    rows: Rows
    machine: str | None
    error: str | None
    fabric: str | None = None
    """The layout of the trial's fabric, as JSON."""
    timeline: str | None = None
    """As `report.timeline` packs it."""

    @classmethod
    def of(cls, events: Iterable[journal.Event], *, fork: bool = False) -> "Entry":
        record, rows = Record(events), Rows()
        rows.add(record, fork=fork)
        shown = (_fabric_json(record.trial), timeline.packed(record)) if record.has_figures else ()
        return cls(record.trial.trial, rows, record.trial.machine, record.error, *shown)


class Digest:
    """The entries of a campaign's trials."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._tables: Tables | None = None

    @property
    def complete_journals(self) -> int:
        """How many of the journals are not cut short."""
        return sum(entry.error != CUT_SHORT for entry in self.entries.values())

    @property
    def cards(self) -> list[TrialScore]:
        """The scored diagnoses, in the order of the trials' numbers."""
        return [card for name in sorted(self.entries) for card in self.entries[name].rows.cards]

    def add(self, entry: Entry) -> None:
        """Trials on the same fabric share one copy of its layout."""
        shared = entry.fabric and sys.intern(entry.fabric)
        self.entries[entry.trial], self._tables = replace(entry, fabric=shared), None

    def forget(self, trial: str) -> None:
        self.entries.pop(trial, None)
        self._tables = None

    def tables(self) -> Tables:
        if self._tables is None:
            rows = Rows()
            for entry in self.entries.values():
                rows.extend(entry.rows)
            self._tables = rows.tables()
        return self._tables


def _fabric_json(trial: journal.Trial) -> str:
    return json.dumps(layout.fabric_data(trial))
