import subprocess
import sys

import pytest

SLOW = {"pydantic", "pandas", "networkx", "yaml"}


@pytest.mark.parametrize(
    "module",
    ["lab.supervisor", "dataplane.network", "inject.assembly", "node.daemon", "jobs.coordinator"],
)
def test_what_every_trial_starts_imports_no_slow_library(module):
    listing = f"import sys, testbed.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert SLOW.isdisjoint(loaded)


def test_the_supervisor_can_preload_programs_before_it_has_imported_what_builds_a_lab():
    listing = "import sys, testbed.lab.supervisor; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    packages = {name.split(".")[1] for name in loaded if name.startswith("testbed.")}
    assert packages == {"errors", "lab", "runtime"}


def test_help_imports_nothing_but_the_commands():
    listing = "import sys, testbed.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert SLOW.isdisjoint(loaded)
    assert "testbed.lab" not in loaded
