"""Jobs over TCP that are given NCCL's settings live and die as a queue pair would."""

import json
import sys

import pytest

from tests.machine import CHECKOUT

pytestmark = [pytest.mark.live, pytest.mark.system]

T_MS = 4096 * 2**16 / 1e6
LIMIT = {"stall_limit": {"ib_timeout": 16, "ib_retry_cnt": 4}}
TOPOLOGY = "{kind: rail, hosts: 2, rails: 2, spines: 1}"
ENGINES = ("ring", "gloo", "mpi")


def flap(duration, link="h1:rail1"):
    return {"kind": "flap", "at": "100ms", "link": link, "duration": duration}


def test_every_engine_is_pinned_and_dies_only_of_data_unacknowledged_for_the_budget(run):
    """TCP's minimum timeout is longer than the whole budget, and still kills no job."""
    jobs = {engine: {"engine": engine, "size": "32KiB", **LIMIT} for engine in ENGINES}
    scenarios = {
        "under": flap("850ms"),
        "over": flap("1.25s"),
        "pause": {"kind": "pause", "at": "100ms", "node": "h1", "duration": "1.8s"},
    }
    workload = {"kind": "shared", "jobs": jobs, "rto_min": "1.6s"}
    changes = {"scenarios": json.dumps(scenarios), "workload": json.dumps(workload)}
    tables = run(topology=TOPOLOGY, detectors="token", duration="2.6s", **changes)
    assert list(tables.trials.ending) == [None] * 3 + ["retry-exceeded"] * 3 + [None] * 3
    # The timer may have started in the last step that ended, whose data came but whose ACK did not.
    hangs_ms = tables.faults.query("scenario == 'over'").stall_ms.to_numpy()
    steps_ms = tables.trials.query("scenario == 'over'").baseline_step_ms.to_numpy()
    assert (hangs_ms + steps_ms).min() >= 5 * T_MS


def test_the_probe_takes_the_connections_own_spine(run):
    """Were it hashed apart, a job would outlive a dead spine on its path, or die of another's."""
    fails = {f"spine{n}": {"kind": "fail", "at": "300ms", "node": f"spine{n}"} for n in range(4)}
    workload = {"kind": "allreduce", "engine": "ring", "size": "32KiB", **LIMIT}
    changes = {"scenarios": json.dumps(fails), "workload": json.dumps(workload)}
    topology = "{kind: rail, hosts: 2, rails: 1, pods: 2, spines: 4}"
    tables = run(topology=topology, detectors="none", duration="2s", **changes)
    assert list(tables.trials.ending == "retry-exceeded") == list(tables.faults.carried_bytes > 0)
    assert tables.trials.ending.isna().any()


def test_a_users_command_is_pinned_on_every_rail_and_survives_a_pause(run):
    command = {"kind": "command", "run": [sys.executable, "ddp.py"], **LIMIT}
    command |= {"folder": str(CHECKOUT / "tests/jobs/programs"), "step_pattern": r"iteration (\d+)"}
    pause = {"kind": "pause", "at": "100ms", "node": "h1", "duration": "1.7s"}
    faults = json.dumps([pause, flap("5s") | {"at": "2.2s"}])
    changes = {"workload": json.dumps(command), "faults": faults, "warmup": "1s"}
    tables = run(topology=TOPOLOGY, detectors="token", duration="4.2s", **changes)
    assert list(tables.faults.outcome) == ["absorbed", "died"]
    assert tables.trials.ending[0] == "retry-exceeded"


def test_training_restarts_after_the_retry_error_and_not_after_the_watchdog(run):
    workload = {"kind": "train", "size": "32KiB", "start_up": "0s", "checks": "none", **LIMIT}
    changes = {"workload": json.dumps(workload), "faults": json.dumps(flap("1.6s"))}
    (fault,) = run(
        topology=TOPOLOGY, detectors="token", duration="4s", **changes
    ).faults.itertuples()
    assert fault.outcome == "restarted"
    assert fault.notice_ms >= 5 * T_MS - 20
