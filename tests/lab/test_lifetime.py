import os
import secrets
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from testbed.errors import MachineError
from testbed.faults.fault import Fault
from testbed.lab.client import LabClient
from tests.lab.wires import python, rail_lab, reaches
from tests.lanes import runs_alone
from tests.machine import NOBODY, eventually, marked_processes, surroundings

pytestmark = pytest.mark.live


@pytest.fixture
def before(request):
    """The other lane changes the machine too: the simulator's workers have files in /dev/shm."""
    assert runs_alone(request.node), "this test compares the whole machine; mark it `alone`"
    return surroundings()


def test_two_labs_with_equal_names_run_at_once_and_end_apart():
    with rail_lab(rails=1) as first:
        with rail_lab(rails=1) as second:
            second.inject(Fault("fail", "h0:rail0"))
            assert (reaches(first, "h0", "h1"), reaches(second, "h0", "h1")) == (True, False)
        assert reaches(first, "h0", "h1")


@pytest.mark.alone
def test_a_lab_changes_nothing_around_it_even_while_it_runs(before):
    with rail_lab():
        # The listener, the caller's lifeline, and the channel of its one call.
        assert surroundings() == before | {"lab sockets": before["lab sockets"] + 3}
    assert surroundings() == before


def test_a_lab_outlives_the_thread_that_started_it():
    opening = rail_lab(rails=1)
    with ThreadPoolExecutor(1) as thread:
        lab = thread.submit(opening.__enter__).result()
    try:
        assert reaches(lab, "h0", "h1")
    finally:
        opening.__exit__(None, None, None)


def test_its_owner_can_drive_a_lab_by_name_and_an_emulated_node_cannot():
    with rail_lab(rails=1) as lab:
        LabClient(lab.name).inject(Fault("fail", "h0:rail0"))
        assert not reaches(lab, "h0", "h1")
        connect_by_name = (
            f"print(socket.socket(socket.AF_UNIX).connect_ex('\\0flap-testbed/{lab.name}'))"
        )
        assert python(lab, "h1", f"import socket; {connect_by_name}") != "0"
    with pytest.raises(MachineError, match="no lab named"):
        LabClient(lab.name)


def test_another_user_is_refused():
    """As root this is tried for real. A plain user cannot become another, so is let in."""
    with rail_lab(rails=1) as lab:
        connect_by_name = f"""if True:
            import os, socket
            from multiprocessing.connection import Connection
            from testbed.lab.control import Call
            from testbed.lab.supervisor import Supervisor
            if os.geteuid() == 0:
                os.setuid({NOBODY})
            client = socket.socket(socket.AF_UNIX)
            client.connect("\\0flap-testbed/{lab.name}")
            channel = Connection(client.detach())
            try:
                channel.send(Call(Supervisor.traffic, (), {{}}))
                print(len(channel.recv().sent_bytes))
            except (EOFError, OSError):
                print("turned away")
        """
        answer = subprocess.check_output(
            [sys.executable, "-c", connect_by_name], text=True, timeout=60
        )
    assert answer.strip() == ("turned away" if os.geteuid() == 0 else "6")


@pytest.mark.alone
@pytest.mark.parametrize(
    ("victim", "processes", "delay_s", "engine"),
    [
        ("caller", 2, 0, "ring"),  # as the starter imports
        ("caller", 5, 0, "ring"),  # as the lab is built
        ("caller", 12, 0.5, "ring"),  # under a running job
        ("caller", 15, 0.5, "mpi"),
        ("starter", 12, 0, "ring"),
        ("shim", 12, 0, "ring"),
    ],
)
def test_sigkill_at_any_moment_leaves_nothing(
    tmp_path, write, before, victim, processes, delay_s, engine
):
    mark = secrets.token_hex(8)
    campaign = write(f"{{topology: rail, workload: {engine}, detectors: token, duration: 60s}}")
    command = [sys.executable, "-m", "testbed", "run", campaign, "--out", tmp_path / "out"]
    with subprocess.Popen(command, env=os.environ | {"LAB_MARK": mark}) as caller:
        eventually(lambda: len(marked_processes(mark)) >= processes)
        campaign.unlink()  # teardown needs nothing on disk
        time.sleep(delay_s)
        pid = caller.pid
        for _ in range(("caller", "starter", "shim").index(victim)):
            pid = only_child(pid)
        os.kill(pid, signal.SIGKILL)
        assert caller.wait(60) == (-signal.SIGKILL if victim == "caller" else 3)
    eventually(lambda: not marked_processes(mark))
    with suppress(AssertionError):  # the comparison below names what was left
        eventually(lambda: surroundings() == before)
    assert surroundings() == before
    with rail_lab() as lab:
        assert reaches(lab, "h0", "h1")


def only_child(pid):
    (child,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(child)
