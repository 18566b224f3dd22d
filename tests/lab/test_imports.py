import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["lab.supervisor", "lab.rig", "node.daemon", "jobs.launcher"])
def test_what_every_trial_starts_imports_no_slow_library(module):
    listing = f"import sys, testbed.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert {"pydantic", "pandas", "networkx", "yaml"}.isdisjoint(loaded)


def test_help_imports_nothing_but_the_commands():
    listing = "import sys, testbed.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    packages = {name.split(".")[1] for name in loaded if name.startswith("testbed.")}
    assert packages == {"cli", "errors"}
