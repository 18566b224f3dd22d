"""The audit of a job's atomic transfers, as columns of trials.csv."""

from dataclasses import fields
from typing import cast, get_args

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.row import TrialRow
from testbed.columns import TRIAL_COLUMNS, TrialColumn

_COUNTS = [field.name for field in fields(journal.Audit) if field.name not in ("t_ns", "protocol")]

COLUMNS: dict[journal.Transfer, list[TrialColumn]] = {
    protocol: [cast(TrialColumn, TRIAL_COLUMNS[f"{protocol}_{count}"]) for count in _COUNTS]
    for protocol in get_args(journal.Transfer)
}
"""For each protocol, a column for each count of an `audit` event."""


def of_trial(record: Record) -> TrialRow:
    row = TrialRow()
    for audit in record.all(journal.Audit):
        for column, count in zip(COLUMNS[audit.protocol], _COUNTS, strict=True):
            row.set(column, getattr(audit, count))
    return row
