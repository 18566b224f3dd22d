"""The ledger's audit, as columns of `trials` and as a table of its own."""

from collections.abc import Iterator
from dataclasses import fields
from typing import get_args

import pandas as pd

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.row import Row
from testbed.text.tables import TextTable

_COUNTS = [field.name for field in fields(journal.Audit) if field.name not in ("t_ns", "protocol")]
COLUMNS = [f"{protocol}_{count}" for protocol in get_args(journal.Transfer) for count in _COUNTS]

_NAMES = {"ledger": "four messages", "retry": "timeout-and-retry"}
_HEADER = ("items", "lost", "duplicated", "altered", "doubted", "detour", "rejoin", "in doubt")
_LEGEND = "Items, summed. detour, rejoin: how a doubted one was settled. in doubt: it never was."


def of_trial(record: Record) -> Row:
    audits = record.all(journal.Audit)
    return Row({f"{a.protocol}_{count}": getattr(a, count) for a in audits for count in _COUNTS})


def grid(trials: pd.DataFrame) -> TextTable:
    """Two rows for each `contender` that ran a ledger."""
    rows = list(_rows(trials.dropna(subset=COLUMNS)))
    return TextTable("Atomic transfer", ["transfer", *_HEADER], rows, _LEGEND, ends_in_words=False)


def _rows(trials: pd.DataFrame) -> Iterator[list[str]]:
    for contender, ran in trials.groupby("contender", sort=False):
        yield [str(contender)]
        for protocol, name in _NAMES.items():
            yield [name, *(f"{ran[f'{protocol}_{count}'].sum():,}" for count in _COUNTS)]
