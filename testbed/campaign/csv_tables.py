"""The two tables as CSV files, in which a user's text stays text."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from testbed.analysis.tables import FAULT_COLUMNS, TRIAL_COLUMNS, Tables
from testbed.errors import InputError

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_ADDED = {"lost_ms", "in_use", "false_alarm_ms", "unexplained_ms"}
_REDEFINED = {"stall_ms", "recovery_ms", "degraded_ratio", "failback_ms", "goodput"}
_REDEFINED |= {"missed_faults"}
_OPTIONAL = {"notice_ms", "regroup_ms", "restore_ms", "redo_ms", "lost_steps"}
_OPTIONAL |= {"ending", "restarts", "checkpoints", "checkpoint_ms"}
_OPTIONAL |= {"culprit", "diagnosis", "right_culprit", "false_accusations", "diagnose_ms"}
_OPTIONAL |= {"clock_error_us", "clock_worst_us"} | _ADDED
"""Columns that a table of this format may lack. They are then empty."""


def dump(table: pd.DataFrame) -> str:
    return _with_texts(table, _guarded).to_csv(index=False)


def load(faults_path: Path, trials_path: Path) -> Tables:
    """A table with no `lost_ms` charged a fault for only the two steps at its onset."""
    faults, lacking = _load(faults_path, FAULT_COLUMNS)
    outdated = frozenset(_ADDED | _REDEFINED if "lost_ms" in lacking else ())
    return Tables(faults, _load(trials_path, TRIAL_COLUMNS)[0], outdated)


def _load(path: Path, columns: dict[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the columns that the file lacks. Any columns besides these are a sweep's."""
    try:
        table = pd.read_csv(path, dtype=object, keep_default_na=False, na_values=[""])
        lacking = [name for name in columns if name in _OPTIONAL and name not in table]
        table = table.assign(**dict.fromkeys(lacking))
        types = {name: kind for name, kind in columns.items() if kind != "object"}
        numbers = {name: pd.to_numeric(table[name]).astype(kind) for name, kind in types.items()}  # type: ignore[call-overload]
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
