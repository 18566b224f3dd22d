import subprocess
import sys

import pytest

from testbed.errors import InputError
from tests.machine import CHECKOUT

EXAMPLE = CHECKOUT / "examples/echo-detector"


def test_a_plugin_that_is_not_installed_is_refused_by_name(plan_of):
    with pytest.raises(InputError, match=r'detectors.0.plugin: no detector plugin "mine"'):
        plan_of(detectors="{kind: plugin, plugin: mine}")


@pytest.mark.live
@pytest.mark.system
def test_the_example_installs_and_detects_a_silent_flap(run, tmp_path, monkeypatch):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path, EXAMPLE]
    subprocess.run(install, check=True, timeout=300)
    monkeypatch.syspath_prepend(tmp_path)
    echo = "{{kind: plugin, plugin: echo, options: {{{}: 4}}}}".format
    tables = run(detectors=echo("tries"), faults="silent-flap", workload="none", duration="2s")
    (fault,) = tables.faults.itertuples()
    assert (fault.detector, fault.detected) == ("echo", "yes")
    assert 80 < fault.detect_ms <= fault.reroute_ms
    with pytest.raises(InputError, match="unexpected keyword argument 'trys'"):
        run(detectors=echo("trys"))
    assert len((EXAMPLE / "echo_detector.py").read_text().splitlines()) < 60
