import pytest

from tests.machine import modules_imported_by

SLOW = {"pydantic", "pandas", "networkx", "yaml"}


@pytest.mark.parametrize(
    "module",
    ["lab.supervisor", "dataplane.network", "inject.assembly", "node.daemon", "jobs.coordinator"],
)
def test_what_every_trial_starts_imports_no_slow_library(module):
    loaded = modules_imported_by(f"testbed.{module}")
    assert SLOW.isdisjoint(loaded)


def test_the_supervisor_can_preload_programs_before_it_has_imported_what_builds_a_lab():
    loaded = modules_imported_by("testbed.lab.supervisor")
    packages = {name.split(".")[1] for name in loaded if name.startswith("testbed.")}
    assert packages == {"errors", "lab", "runtime", "linux"}
    of_linux = {name.split(".")[2] for name in loaded if name.startswith("testbed.linux.")}
    assert of_linux == {"libc", "namespaces", "processes"}  # for the fork server


def test_help_imports_nothing_but_the_commands():
    loaded = modules_imported_by("testbed.cli")
    assert SLOW.isdisjoint(loaded)
    assert "testbed.lab" not in loaded
