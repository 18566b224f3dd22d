"""How the Docker backend knows a container's process from any other with the same id."""

import os
import subprocess
from pathlib import Path

import pytest

from testbed.dataplane.backends.docker import open_process


@pytest.fixture
def proc():
    proc = os.open("/proc", os.O_DIRECTORY)
    yield proc
    os.close(proc)


def test_a_process_that_has_yet_to_execute_its_entry_point_is_waited_for(proc):
    runtime = ["sh", "-c", "sleep 0.1; exec env TESTBED_LAB=ours cat"]
    with subprocess.Popen(runtime, stdin=subprocess.PIPE) as container:
        process = open_process(proc, container.pid, "TESTBED_LAB=ours")
        assert Path(f"/proc/self/fd/{process}").samefile(f"/proc/{container.pid}")
        os.close(process)
        assert open_process(proc, container.pid, "TESTBED_LAB=our", within_s=0.02) is None
    assert open_process(proc, container.pid, "TESTBED_LAB=ours") is None


def test_a_process_that_is_ready_is_found_however_late_the_look_comes(proc):
    ready = ["sh", "-c", "echo; read line"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(ready, env=os.environ | {"TESTBED_LAB": "ours"}, **pipes) as container:
        container.stdout.readline()
        process = open_process(proc, container.pid, "TESTBED_LAB=ours", within_s=0)
        assert Path(f"/proc/self/fd/{process}").samefile(f"/proc/{container.pid}")
        os.close(process)
