import pytest

from tests.machine import modules_imported_by


@pytest.mark.parametrize("module", ["dataplane.network", "inject.assembly", "node.daemon"])
def test_what_every_trial_starts_does_not_import_pyroute2(module):
    loaded = modules_imported_by(f"testbed.{module}")
    assert "testbed.linux.codec" in loaded
    assert "pyroute2" not in loaded
