"""All that is kept of each journal for the report, so that no journal is held or read twice."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace

from testbed import journal
from testbed.analysis.record import CUT_SHORT, Record
from testbed.analysis.scoring.trial import TrialScore
from testbed.analysis.tables import Rows, Tables
from testbed.report import drawing, replay


@dataclass(frozen=True)
class Entry:
    trial: str
    rows: Rows
    machine: str | None
    error: str | None
    drawing: str | None = None
    """Its fabric's, as JSON."""
    replay: str | None = None

    @classmethod
    def of(cls, events: Iterable[journal.Event]) -> "Entry":
        record, rows = Record(events), Rows()
        rows.add(record)
        shown = (_drawing(record.trial), replay.packed(record)) if record.has_figures else ()
        return cls(record.trial.trial, rows, record.trial.machine, record.error, *shown)


class Digest:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._tables: Tables | None = None

    @property
    def whole(self) -> int:
        """How many of the journals are not cut short."""
        return sum(entry.error != CUT_SHORT for entry in self.entries.values())

    @property
    def cards(self) -> list[TrialScore]:
        """In the order of the trials' numbers."""
        return [card for name in sorted(self.entries) for card in self.entries[name].rows.cards]

    def add(self, entry: Entry) -> None:
        """Trials on the same fabric share one drawing."""
        shared = entry.drawing and sys.intern(entry.drawing)
        self.entries[entry.trial], self._tables = replace(entry, drawing=shared), None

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


def _drawing(trial: journal.Trial) -> str:
    return json.dumps(drawing.draw(trial))
