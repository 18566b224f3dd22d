"""Users' own programs, which import nothing from this project."""

import json
import sys

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign import doctor
from testbed.campaign.live_trial import run_trial
from testbed.errors import MachineError
from tests.machine import CHECKOUT

pytestmark = [pytest.mark.live, pytest.mark.system]


@pytest.fixture
def plan_for(plan_of):
    def plan_for(run, faults="none", duration="200ms", **more):
        folder = str(CHECKOUT / "tests/jobs/programs")
        workload = {"kind": "command", "run": run, "folder": folder, **more}
        topology = "{kind: rail, hosts: 2, rails: 2, spines: 0}"
        changes = {"topology": topology, "faults": faults, "duration": duration, "warmup": "1s"}
        return plan_of(workload=json.dumps(workload), detectors="token", **changes)

    return plan_for


def tables_of(plan):
    return analyse([run_trial(plan, plan.trials[0]).events])


@pytest.mark.parametrize(
    ("script", "settings"),
    [("ddp.py", {"step_pattern": r"iteration (\d+)"}), ("mpi_sum.py", {"launcher": "mpirun"})],
)
def test_a_users_job_outlives_either_leaf_and_dies_with_both(plan_for, script, settings):
    flap = "{{kind: reboot, at: {}, node: {}, duration: 5s}}".format
    first = "{kind: reboot, at: 0s, node: leaf0, duration: 900ms}"
    faults = f"[{first}, {flap('1.1s', 'leaf1')}, {flap('2s', 'leaf0')}]"
    plan = plan_for([sys.executable, script], faults, "3s", stall_limit="700ms", **settings)
    tables = tables_of(plan)
    (trial,), (*either, both) = tables.trials.itertuples(), tables.faults.itertuples()
    assert (trial.ending, trial.wrong_steps) == ("no-path", 0), trial.reason
    assert [fault.degraded_ratio > 0 for fault in either] == [True, True]
    assert (both.outcome, both.carried_bytes > 0) == ("died", True)


def test_a_program_that_fails_before_its_first_steps_is_an_error_in_its_own_words(plan_for):
    script = '[ $RANK = 0 ] || { echo "$(hostname) $RANK/$WORLD_SIZE $MASTER_ADDR $X"; exit 3; }'
    (trial,) = tables_of(plan_for(["sh", "-c", script], env={"X": "y"})).trials.itertuples()
    assert trial.reason.endswith("ended with status 3; rank 1 said: h1 1/2 10.255.0.1 y")


@pytest.mark.parametrize(("status", "ending"), [(0, None), (1, "exited")])
def test_a_program_that_ends_early_is_never_taken_for_one_that_ran_on(plan_for, status, ending):
    script = f"for n in $(seq 20); do echo step $n; sleep 0.02; done; exit {status}"
    (trial,) = tables_of(plan_for(["sh", "-c", script], duration="1s")).trials.itertuples()
    assert (trial.ending, "finished before the trial" in str(trial.reason)) == (ending, not status)


def test_a_program_that_is_not_there_is_refused_before_anything_runs(plan_for):
    with pytest.raises(MachineError, match='"pyhton" is not a program on the PATH'):
        doctor.require([plan_for("pyhton ddp.py")])
