"""The two tables as CSV files, in which a user's text stays text."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from testbed.analysis.tables import Tables
from testbed.columns import FAULT_COLUMNS, TRIAL_COLUMNS, Column, PerFault, PerTrial
from testbed.errors import InputError

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_ADDED = {"lost_ms", "in_use", "false_alarm_ms", "unexplained_ms"}
_REDEFINED = {"stall_ms", "recovery_ms", "degraded_ratio", "failback_ms", "goodput"}
_REDEFINED |= {"missed_faults"}


def dump(table: pd.DataFrame) -> str:
    return _with_texts(table, _guarded).to_csv(index=False)


def load(faults_path: Path, trials_path: Path) -> Tables:
    """A table with no `lost_ms` charged a fault for only the two steps at its onset."""
    faults, lacking = _load(faults_path, FAULT_COLUMNS, PerFault.censored)
    outdated = frozenset(_ADDED | _REDEFINED if "lost_ms" in lacking else ())
    return Tables(faults, _load(trials_path, TRIAL_COLUMNS, PerTrial.machine)[0], outdated)


def _load(
    path: Path, columns: dict[str, Column], last_required: Column
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the columns that the file lacks. Any columns besides these are a sweep's.

    Every table of this format has the columns up to `last_required`. It may lack the later ones,
    which are then empty.
    """
    optional = list(columns)[list(columns).index(last_required.name) + 1 :]
    try:
        table = pd.read_csv(path, dtype=object, keep_default_na=False, na_values=[""])
        lacking = [name for name in optional if name not in table]
        table = table.assign(**dict.fromkeys(lacking))
        types = {name: c.unit.dtype for name, c in columns.items() if c.unit.dtype != "object"}
        numbers = {name: pd.to_numeric(table[name]).astype(kind) for name, kind in types.items()}
        if absent := columns.keys() - set(table.columns):
            raise KeyError(min(absent))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except KeyError as error:
        raise InputError(f"{path} has no column {error}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return _with_texts(table.assign(**numbers), _unguarded), lacking


def _with_texts(table: pd.DataFrame, change: Callable[[object], object]) -> pd.DataFrame:
    texts = [str(name) for name in table.columns if table[name].dtype == object]
    changed = {name: pd.Series(map(change, table[name]), table.index, object) for name in texts}
    return table.assign(**changed)


def _guarded(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    is_formula = isinstance(value, str) and value.lstrip(" '").startswith(_STARTS_A_FORMULA)
    return f"'{value}" if is_formula else value


def _unguarded(value: object) -> object:
    return value[1:] if isinstance(value, str) and _guarded(value[1:]) == value else value
