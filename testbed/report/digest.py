"""All that is kept of each journal for the report, so that no journal is held or read twice."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.tables import Rows, Tables
from testbed.report import drawing, replay


@dataclass(frozen=True)
class Entry:
    rows: Rows
    cut_short: bool
    drawing: str | None = None
    """Its fabric's, as JSON. Trials on the same fabric share one."""
    replay: str | None = None


class Digest:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._drawings: dict[str, str] = {}
        self._tables: Tables | None = None

    @property
    def cut_short(self) -> bool:
        return any(entry.cut_short for entry in self.entries.values())

    def add(self, events: Iterable[journal.Event]) -> Record:
        record, rows = Record(events), Rows()
        rows.add(record)
        shown = (self._drawing(record.trial), replay.packed(record)) if record.has_figures else ()
        self.entries[record.trial.trial] = Entry(rows, record.is_cut_short, *shown)
        self._tables = None
        return record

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

    def _drawing(self, trial: journal.Trial) -> str:
        key = json.dumps([trial.nodes, trial.links])
        if key not in self._drawings:
            self._drawings[key] = json.dumps(drawing.draw(trial))
        return self._drawings[key]
