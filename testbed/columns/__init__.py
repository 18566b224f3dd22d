"""The columns of faults.csv and trials.csv, each declared once.

The CSV files, the JSON, the summary, the report, `expect`, `--baseline` and the reference page all
derive from these declarations. To add a column:

1. Declare it at the end of `PerFault` (faults.py) or `PerTrial` (trials.py).
2. Set it on the `Row` that its `source` module in `testbed.analysis` returns.

mypy refuses a column that is set but not declared, or set in the other table's row. A test refuses
one that is declared but never set.
"""

from testbed.columns.column import Column as Column
from testbed.columns.column import FaultColumn as FaultColumn
from testbed.columns.column import TrialColumn as TrialColumn
from testbed.columns.column import declared_in as declared_in
from testbed.columns.faults import PerFault as PerFault
from testbed.columns.keys import Keys
from testbed.columns.trials import Derived as Derived
from testbed.columns.trials import PerTrial as PerTrial

FAULT_COLUMNS = declared_in(Keys) | declared_in(PerFault)
"""By name, in the order of faults.csv."""
TRIAL_COLUMNS = declared_in(Keys) | declared_in(PerTrial)
"""By name, in the order of trials.csv."""

METRICS = {
    column.name: column
    for column in (*FAULT_COLUMNS.values(), *TRIAL_COLUMNS.values())
    if column.subject is not None
}
"""The columns that `expect` can bound, by name."""

_RULES = [
    (column, column.baseline)
    for table in (PerFault, PerTrial, Derived)
    for column in declared_in(table).values()
    if column.baseline is not None
]
COMPARED = dict(sorted(_RULES, key=lambda item: item[1].position))
"""The columns that `--baseline` compares, in the order in which it lists them, with their rules."""
