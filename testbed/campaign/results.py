"""A results folder. Each file appears whole or not at all, and results are never overwritten."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import pandas as pd

from testbed import journal
from testbed.analysis.tables import Tables
from testbed.errors import InputError, MachineError, quote
from testbed.journal import stored
from testbed.spec.expect import Expectation

FORMAT = 1

_CONTENTS = ("manifest.json", "trials", "trials.csv", "faults.csv", "report.html")
_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Manifest:
    """What reading a folder back needs from its manifest."""

    expect: list[Expectation]
    planned: int
    finished: int


@dataclass(frozen=True)
class Folder:
    path: Path

    def check_free(self) -> None:
        if any(os.path.lexists(self.path / name) for name in _CONTENTS):
            raise InputError(f"{self.path} already holds results; choose another --out")

    def create(self) -> None:
        self.check_free()
        try:
            (self.path / "trials").mkdir(parents=True)  # of two runs that race, one fails here
        except OSError as error:
            raise InputError(f"{self.path} cannot be made: {error.strerror}") from None

    def make_room(self, trial: str) -> Path:
        path = self.path / "trials" / trial
        try:
            path.mkdir(exist_ok=True)
        except OSError as error:
            raise MachineError(f"{path} cannot be made: {error.strerror}") from None
        return path

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        self._write("manifest.json", json.dumps({"format": FORMAT, **manifest}, indent=2) + "\n")

    def write_journal(self, trial: str, events: list[journal.Event]) -> None:
        self._write(f"trials/{trial}/events.jsonl", stored.dump(events))

    def write_tables(self, tables: Tables) -> None:
        self._write("trials.csv", _csv(tables.trials))
        self._write("faults.csv", _csv(tables.faults))

    def manifest(self) -> Manifest:
        path = self.path / "manifest.json"
        try:
            data = json.loads(path.read_bytes())
            if (version := data["format"]) <= FORMAT:
                counts = data["trials"]
                expect = [Expectation.model_validate(item) for item in data["campaign"]["expect"]]
                return Manifest(expect, int(counts["planned"]), int(counts["finished"]))
        except OSError as error:
            raise InputError(f"{self.path} holds no results: {path}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged, or not a flap-testbed manifest") from None
        raise InputError(f"{path}: format {version} needs a newer flap-testbed")

    def journals(self, manifest: Manifest) -> Iterator[list[journal.Event]]:
        """Refuses a folder with fewer journals than the run finished, or with a copy of one."""
        paths = sorted(self.path.glob("trials/*/events.jsonl"))
        if len(paths) < manifest.finished:
            message = (
                f"the run finished {manifest.finished} trials, but {len(paths)} have a journal"
            )
            raise InputError(f"{self.path}: {message}")
        for path in paths:
            events = stored.load(path)
            if (trial := cast(journal.Trial, events[0]).trial) != path.parent.name:
                raise InputError(f"{path}: this is the journal of {quote(trial)}, out of its place")
            yield events

    def _write(self, name: str, text: str) -> None:
        path = self.path / name
        draft = path.with_name(f".{path.name}.part")
        try:
            if path.is_file() and path.read_bytes() == text.encode():
                return
            path.parent.mkdir(exist_ok=True)
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            raise MachineError(f"{path} cannot be written: {error.strerror}") from None


def _csv(table: pd.DataFrame) -> str:
    texts = [str(name) for name in table.columns if table[name].dtype == object]
    return table.assign(**{name: table[name].map(_as_text) for name in texts}).to_csv(index=False)


def _as_text(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    is_formula = isinstance(value, str) and value.startswith(_STARTS_A_FORMULA)
    return f"'{value}" if is_formula else value
