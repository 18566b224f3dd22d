import subprocess
import sys

import pytest

SLOW = {"pydantic", "pandas", "networkx", "yaml"}


@pytest.mark.parametrize(
    "module", ["lab.supervisor", "lab.network", "lab.rig", "node.daemon", "jobs.launcher"]
)
def test_what_every_trial_starts_imports_no_slow_library(module):
    listing = f"import sys, testbed.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert SLOW.isdisjoint(loaded)


def test_help_imports_nothing_but_the_commands():
    listing = "import sys, testbed.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert SLOW.isdisjoint(loaded)
    assert "testbed.lab" not in loaded
