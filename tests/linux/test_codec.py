import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["dataplane.network", "inject.assembly", "node.daemon"])
def test_what_every_trial_starts_does_not_import_pyroute2(module):
    listing = f"import sys, testbed.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert "testbed.linux.codec" in loaded
    assert "pyroute2" not in loaded
