"""Several jobs in one trial, for real."""

import os

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial

pytestmark = pytest.mark.live


def trial_of(plan):
    outcome = run_trial(plan, plan.trials[0])
    assert outcome.events[-1].error is None
    return outcome, analyse([outcome.events])


def test_every_engine_runs_on_its_own_hosts_and_meets_only_its_faults(plan_of):
    rings = {"ring": ["h4", "h0", "h2"], "gloo": ["h3", "h1"], "mpi": ["h6", "h5"]}
    jobs = {
        name: {"engine": name, "hosts": hosts, "size": "64KiB"} for name, hosts in rings.items()
    }
    jobs["gloo"]["stall_limit"] = "1s"
    plan = plan_of(
        topology="{kind: rail, hosts: 8, rails: 1, spines: 0, rate: 10Mbit}",
        workload={"kind": "shared", "jobs": jobs},
        faults="{kind: fail, at: 100ms, node: h1}",
        detectors="carrier",
        duration="1.5s",
    )
    outcome, tables = trial_of(plan)
    trials = tables.trials.set_index("job")
    assert outcome.events[0].job_hosts == rings
    assert list(trials.query("outcome == 'died'").index) == ["gloo"]
    assert list(trials.wrong_steps) == [0, 0, 0]
    assert trials.steps["gloo"] < min(trials.steps["ring"], trials.steps["mpi"])
    assert trials.ideal_step_ms["ring"] == pytest.approx(trials.ideal_step_ms["mpi"] * 4 / 3, 0.01)
    assert all(name in outcome.mechanisms["engine"] for name in ("built in", "torch", "Open MPI"))
    *_, last = (event for event in outcome.events if event.type == "traffic")
    assert [link for link, ends in last.sent_bytes.items() if not any(ends)] == ["h7:rail0"]


def test_only_a_scattered_job_crosses_the_spines_and_it_pays_for_that(plan_of):
    job = {"hosts": 4, "size": "32KiB"}
    jobs = {"near": job, "far": job | {"placement": "scattered"}}
    plan = plan_of(
        topology="{kind: rail, hosts: 12, rails: 1, pods: 3, spines: 1, rate: 5Mbit, mtu: 1500}",
        workload={"kind": "shared", "jobs": jobs},
        faults="none",
        detectors="carrier",
        duration="100ms",
    )
    outcome, tables = trial_of(plan)
    near, far = tables.trials.itertuples()
    assert far.baseline_step_ms > far.ideal_step_ms * 0.9 > near.ideal_step_ms * 1.5
    assert far.baseline_step_ms > near.baseline_step_ms
    *_, last = (event for event in outcome.events if event.type == "traffic")
    crossed = [all(last.sent_bytes[f"leaf{pod}--spine0"]) for pod in range(3)]
    assert crossed == [False, True, True]


@pytest.mark.skipif(os.geteuid() != 0, reason="BPF needs root")
def test_jobs_share_hosts_under_a_misconfigured_queue_beside_the_kernel_detector(plan_of):
    queue = '{kind: queue, at: 100ms, link: "h0:rail0", depth: 12KiB, ecn: 3KiB, duration: 800ms}'
    plan = plan_of(
        topology="{kind: rail, hosts: 3, rails: 1, spines: 0, mtu: 1500, rate: 10Mbit}",
        workload="{kind: shared, jobs: {a: {size: 32KiB}, b: {size: 32KiB}}}",
        faults=f"[{queue}, {{kind: incast, at: 200ms, to: h0, flows: 4, duration: 600ms}}]",
        detectors="{kind: token, runtime: kernel}",
        duration="2.5s",  # TCP may still be backing off long after the queue is mended
    )
    outcome, tables = trial_of(plan)
    mended_ns = max(event.t_ns for event in outcome.events if event.type == "fault")
    steps = [event for event in outcome.events if event.type == "step"]
    assert {step.job for step in steps if step.t_ns > mended_ns} == {"a", "b"}
    assert not tables.trials[["wrong_steps", "false_alarms", "degraded_verdicts"]].any(axis=None)
    assert list(tables.faults["class"]) == ["degraded", "stress"] * 2
    assert (tables.faults[["queue_drops", "ecn_marks"]] > 0).all(axis=None)
    assert {"queue", "ecn"} <= outcome.mechanisms.keys()
