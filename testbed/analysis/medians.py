"""A column of times as one cell of a table, marked where it is only a lower bound."""

import pandas as pd

from testbed.analysis.grid import duration
from testbed.analysis.tables import is_censored


def median_time(faults: pd.DataFrame, column: str) -> str:
    values = faults[column].dropna() * (1000 if column.endswith("_s") else 1)
    if values.empty:
        return "-"
    median_ms = values.median()
    lower_bound = (is_censored(faults, column)[values.index] & (values <= median_ms)).any()
    return ">" * bool(lower_bound) + duration(median_ms)
