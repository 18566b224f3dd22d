"""The ledger's audit, as columns of `trials` and as lines for a terminal."""

from collections.abc import Iterator
from dataclasses import fields
from typing import get_args

import pandas as pd

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.row import Row

_COUNTS = [field.name for field in fields(journal.Audit) if field.name not in ("t_ns", "protocol")]
COLUMNS = [f"{protocol}_{count}" for protocol in get_args(journal.Transfer) for count in _COUNTS]

_NAMES = {"ledger": "four messages", "retry": "timeout-and-retry"}
_HEADER = ("items", "lost", "duplicated", "altered", "doubted", "detour", "rejoin", "in doubt")
_LEGEND = "Items, summed. detour, rejoin: how a doubted one was settled. in doubt: it never was."


def of_trial(record: Record) -> Row:
    audits = record.all(journal.Audit)
    return Row({f"{a.protocol}_{count}": getattr(a, count) for a in audits for count in _COUNTS})


def table(trials: pd.DataFrame) -> list[str]:
    """Two lines for each `contender`, or none at all if no trial ran a ledger."""
    if not (rows := list(_rows(trials.dropna(subset=COLUMNS)))):
        return []
    rows.insert(0, ["transfer", *_HEADER])
    widths = [max(len(row[n]) for row in rows if row[1:]) for n in range(len(rows[0]))]
    lines = (
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    )
    return [*lines, "", _LEGEND]


def _rows(trials: pd.DataFrame) -> Iterator[list[str]]:
    for contender, ran in trials.groupby("contender", sort=False):
        yield [str(contender)]
        for protocol, name in _NAMES.items():
            yield [f"  {name}", *(f"{ran[f'{protocol}_{count}'].sum():,}" for count in _COUNTS)]
