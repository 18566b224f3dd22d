"""The training job, for real. Every step's weights are checked against a fault-free run's."""

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial
from testbed.lab.client import open_lab
from tests.lab.wires import output, signal_node
from tests.machine import eventually

pytestmark = pytest.mark.live

SMALL = {
    "topology": "{kind: rail, hosts: 4, rails: 2, spines: 1}",
    "detectors": "token",
    "workload": "{kind: train, size: 64KiB, stall_limit: 800ms, checkpoint_every: 8}",
}


def play(plan_of, **changes):
    plan = plan_of(**SMALL | changes)
    events = run_trial(plan, plan.trials[0]).events
    tables = analyse([events])
    assert (events[-1].error, tables.trials.wrong_steps[0]) == (None, 0)
    return tables, [event for event in events if event.type == "restore"]


def test_a_spare_takes_the_lost_rank_from_neighbours_memory_until_none_is_left(plan_of):
    tables, (restore,) = play(
        plan_of,
        workload__recovery="spare",
        workload__checkpoint="memory",
        faults="[{kind: fail, at: 0s, node: h1}, {kind: fail, at: 2.6s, node: h0}]",
        duration="4.3s",
    )
    assert (restore.hosts, restore.source) == (["h0", "h3", "h2"], "memory")
    assert restore.step in range(8, 200, 8)
    first, second = tables.faults.itertuples()
    parts = first.notice_ms + first.regroup_ms + first.restore_ms + first.redo_ms
    assert (first.outcome, first.recovery_ms) == ("restarted", pytest.approx(parts))
    assert (second.outcome, tables.trials.ending[0]) == ("died", "no-spare")


def test_survivors_carry_on_and_the_host_rejoins(plan_of):
    tables, (without, again) = play(
        plan_of,
        workload__recovery="elastic",
        workload__checkpoint="async",
        responses="none",
        faults='{kind: flap, at: 0s, link: "h2:rail1", duration: 2.4s}',
        duration="4s",
    )
    assert (without.hosts, again.hosts) == (["h0", "h1", "h3"], ["h0", "h1", "h2", "h3"])
    assert (without.source, again.source) == ("live", "live")
    assert again.step > without.step
    (trial,) = tables.trials.itertuples()
    assert (trial.outcome, trial.restarts, tables.faults.lost_steps[0]) == ("restarted", 1, 0)
    assert trial.checkpoints > 0


def test_a_kill_in_the_middle_of_a_checkpoint_restarts_from_the_one_before(plan_of):
    slowly = {"workload__checkpoint": "async", "workload__storage": "1Mbit", "faults": "none"}
    more = {"workload__start_up": "0s", "workload__patience": "1.5s", "workload__stall_limit": "1s"}
    plan = plan_of(**SMALL | slowly | more)
    job = plan.jobs[0].settings

    def events(kind):
        return [event for event in lab.events() if event.type == kind]

    def caught_writing():
        """Stops h1, and lets it go again unless its shard is half written."""
        signal_node(lab, "h1", "STOP")
        partial = ("-name", "*.*.1.*.partial", "-size", "+0", "-printf", "%f")
        if not (name := output(lab, "h0", "find", "/dev/shm/job0/storage", *partial)):
            signal_node(lab, "h1", "CONT")
        return name

    with open_lab(plan.fabric) as lab:
        lab.launch("job", job.coordinator_module, job)
        lab.wait_ready("job")
        eventually(lambda: events("checkpoint"))
        step, _, _, writer, _ = eventually(caught_writing).split(".")
        output(lab, "h0", "sh", "-c", f"kill -KILL {writer}")
        signal_node(lab, "h1", "CONT")
        (restore,) = eventually(lambda: events("restore"))
        eventually(
            lambda: any(s.step > int(step) and s.t_ns > restore.t_ns for s in events("step"))
        )
        assert (restore.step, restore.source) == (int(step) - 8, "storage")
        assert all(step.ok for step in events("step"))

        signal_node(lab, "h2", "STOP")
        (end,) = eventually(lambda: [e for e in events("job") if e.state == "end"])
        assert end.ending == "host-lost"
