"""Labs and their programs are forked from processes that have done their imports."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from testbed.errors import MachineError
from testbed.faults.fault import Fault
from testbed.lab.starter import kept
from tests.lab.wires import rail_lab, reaches

pytestmark = pytest.mark.live

PROGRAM = """if True:
    import gc, os, sys
    from testbed.runtime.program import Program, leave

    program = Program.join()
    if program.settings:
        exec(program.settings)
    held = (type(it).__name__ for it in gc.get_objects())
    program.ready(
        held=set(held) & {"Fault", "Supervisor"},
        imported="testbed.lab.supervisor" in sys.modules,
        setting=os.environ.get("LAB_SETTING"),
        folder=os.getcwd(),
    )
    leave()
"""


@pytest.fixture
def importable_program(write, monkeypatch):
    monkeypatch.syspath_prepend(write(PROGRAM, "own_program.py").parent)


def report(lab, code=None):
    lab.launch(name := f"own {code}", "own_program", code)
    return lab.wait_ready(name)


def children(thread):
    return [int(pid) for pid in Path(f"/proc/self/task/{thread}/children").read_text().split()]


def in_new_thread(work):
    """A thread shares no starter with the tests' own."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(work).result()


def test_a_warm_program_has_the_callers_surroundings_and_none_of_the_faults(
    importable_program, monkeypatch, tmp_path
):
    for setting in ("first", "second"):
        (folder := tmp_path / setting).mkdir()
        monkeypatch.chdir(folder)
        monkeypatch.setenv("LAB_SETTING", setting)
        with rail_lab(rails=1) as lab:
            lab.inject(Fault("fail", "h0:rail0"))
            expected = {"held": set(), "imported": True, "setting": setting, "folder": str(folder)}
            assert report(lab) == expected


def test_a_programs_failure_quotes_its_own_output(importable_program):
    causes = {
        "1 / 0": "ZeroDivisionError: division by zero",
        "sys.exit('no such rail')": "no such rail",
        "os.kill(os.getpid(), 9)": "ended with status -9",
    }
    with rail_lab(rails=1) as lab:
        for code, cause in causes.items():
            with pytest.raises(MachineError) as error:
                report(lab, code)
            assert str(error.value) == f"own {code}: {cause}"


def test_a_starter_serves_many_labs_is_replaced_if_it_dies_and_ends_with_its_block():
    def work():
        thread, starters = Path("/proc/thread-self").readlink().name, []
        with kept():
            for kill in (False, True, False):
                with rail_lab(rails=1) as lab:
                    assert reaches(lab, "h0", "h1")
                starters += children(thread)
                if kill:
                    os.kill(starters[-1], signal.SIGKILL)
                    os.waitid(os.P_PID, starters[-1], os.WEXITED | os.WNOWAIT)
        assert starters[0] == starters[1] != starters[2]
        assert children(thread) == []

    in_new_thread(work)


def test_a_starter_that_cannot_start_says_why(write, monkeypatch):
    broken = write("#!/bin/sh\necho no such library >&2; exit 1\n", "python")
    broken.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(broken))

    def work():
        with pytest.raises(MachineError, match="no such library"), rail_lab(rails=1):
            pass

    in_new_thread(work)


def test_a_lab_runs_on_the_cores_that_its_caller_has_now(importable_program):
    cores, check = os.sched_getaffinity(0), "assert os.sched_getaffinity(0) == {}"

    def work():
        with kept():
            for allowed in (cores, {min(cores)}):
                os.sched_setaffinity(0, allowed)
                with rail_lab(rails=1) as lab:
                    assert report(lab, check.format(allowed))["imported"]

    in_new_thread(work)


def test_a_lab_lives_on_when_the_next_needs_another_starter(write, monkeypatch):
    with rail_lab(rails=1) as first:
        monkeypatch.syspath_prepend(write(PROGRAM, "own_program.py").parent)
        with rail_lab(rails=1) as second:
            assert report(second)["held"] == set()
        assert reaches(first, "h0", "h1")
