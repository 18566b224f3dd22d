"""Holds every column to its declaration. A new column is checked here with no change."""

import re
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from testbed.analysis.job import ledger
from testbed.analysis.row import FaultRow
from testbed.columns import FAULT_COLUMNS, METRICS, TRIAL_COLUMNS, PerFault, PerTrial, declared_in
from testbed.spec.expect import Expectation
from tests.machine import modules_imported_by

AUDITED = [column for columns in ledger.COLUMNS.values() for column in columns]
DECLARED = [
    pytest.param(f"{table.__name__}.{attribute}", column, id=f"{table.__name__}.{attribute}")
    for table in (PerFault, PerTrial)
    for attribute, column in vars(table).items()
    if column in declared_in(table).values() and column not in AUDITED
]


def source_of(column):
    """The text of the module that a column names as its source, or of that whole package."""
    path = Path(import_module(f"testbed.analysis.{column.source}").__file__)
    files = path.parent.glob("*.py") if path.name == "__init__.py" else [path]
    return "".join(file.read_text() for file in files)


@pytest.mark.parametrize(("name", "column"), DECLARED)
def test_a_column_is_set_by_the_module_that_it_names(name, column):
    assert re.search(rf"\b{re.escape(name)}\b", source_of(column)), (
        f"set {name} on a row in testbed.analysis.{column.source}, or correct its source"
    )


def test_the_tables_are_built_from_every_module_that_a_column_names():
    reached = modules_imported_by("testbed.analysis.tables")
    columns = [*FAULT_COLUMNS.values(), *TRIAL_COLUMNS.values()]
    unreached = {f"testbed.analysis.{column.source}" for column in columns} - set(reached)
    assert not unreached, f"call {unreached} from Rows.add, in testbed.analysis.tables"


@pytest.mark.parametrize(("name", "column"), DECLARED)
def test_a_time_has_its_unit_in_its_name(name, column):
    suffix_ns = {"us": 10**3, "ms": 10**6, "s": 10**9}.get(column.name.rpartition("_")[2])
    assert column.unit.ns == suffix_ns, f"the name and the unit of {name} disagree"


def test_a_name_that_both_tables_have_is_a_metric_in_at_most_one():
    both = FAULT_COLUMNS.keys() & TRIAL_COLUMNS.keys()
    assert [n for n in both if FAULT_COLUMNS[n].subject and TRIAL_COLUMNS[n].subject] == []


def test_expect_takes_every_metric_and_no_other_column():
    for name in METRICS:
        assert Expectation(metric=name, below=1).column is METRICS[name]
    for name in (FAULT_COLUMNS | TRIAL_COLUMNS).keys() - METRICS.keys():
        with pytest.raises(ValidationError):
            Expectation(metric=name, below=1)


@given(whole_us=st.integers(0, 10**9), more_ns=st.sampled_from([0, 499, 500, 501]))
def test_a_time_is_the_same_in_seconds_and_in_milliseconds(whole_us, more_ns):
    row = FaultRow()
    row.set_ns(PerFault.ghost_up_s, 1000 * whole_us + more_ns)
    row.set_ns(PerFault.converge_ms, 1000 * whole_us + more_ns)
    stored_us = round(row[PerFault.ghost_up_s] * 10**6)
    assert round(row[PerFault.converge_ms] * 10**3) == stored_us
    assert abs(1000 * (stored_us - whole_us) - more_ns) <= 500
