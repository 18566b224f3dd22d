"""What NCCL's settings mean in a plan, and the timeouts that the lab's own queues rule out."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.spec.campaign import Campaign
from testbed.spec.engines import ENGINES
from testbed.spec.retries import NEVER_NS, Retries

JOBS = [f"kind: allreduce, engine: {name}" for name in ENGINES]
JOBS += ["kind: train", "kind: command, run: x", "kind: command, run: x, launcher: mpirun"]


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(("timeout", "seconds"), [(14, 0.47), (18, 7.52), (20, 30.06)])
def test_nccls_settings_give_every_job_the_same_budget_and_pin_it(plan_of, job, timeout, seconds):
    plan = plan_of(workload=f"{{{job}, stall_limit: {{ib_timeout: {timeout}}}}}")
    settings = plan.jobs[0].settings
    assert settings.retries == Retries(4096 * 2**timeout, 7)
    assert plan.campaign.workload.stall_limit_ns / 1e9 == pytest.approx(seconds, abs=0.005)
    assert (settings.step_limit_ns, plan.fabric.pinned) == (600 * 10**9, set(plan.fabric.hosts))


def test_a_time_is_seven_timeouts_over_roce_and_a_limit_on_the_step_over_tcp(plan_of):
    roce, ring = (plan_of(workload=name).jobs[0].settings for name in ("allreduce", "ring"))
    assert (roce.engine, roce.retries, roce.pinned) == ("roce", Retries(714_285_715, 7), True)
    assert (ring.retries, ring.step_limit_ns, ring.pinned) == (None, 3 * 10**9, False)


@pytest.mark.parametrize(("timeout", "count"), [(0, 7), (32, 0), (99, 3)])
def test_zero_and_32_and_over_switch_the_timer_off(plan_of, timeout, count):
    limit = f"{{ib_timeout: {timeout}, ib_retry_cnt: {count}}}"
    plan = plan_of(workload="roce", workload__stall_limit=limit)
    assert plan.jobs[0].settings.retries == Retries(NEVER_NS, count)
    assert (
        plan.trials[0].schedule[0].classify(plan.campaign.workload.stall_limit_ns) == "disruptive"
    )


def test_random_flaps_have_a_length_even_for_a_job_that_survives_none(plan_of):
    changes = {"workload__stall_limit": "{ib_retry_cnt: 0}", "faults": "{kind: random, rate: 10/s}"}
    lengths = {
        fault.duration_ns for fault in plan_of(workload="roce", **changes).trials[0].schedule
    }
    assert lengths - {None} == {10**6}


@pytest.mark.parametrize(
    "workload",
    [
        "allreduce",
        "ring",
        "{kind: allreduce, qps: 2, stall_limit: {ib_timeout: 16}, pinned: false}",
        "{kind: train, stall_limit: {ib_retry_cnt: 0}, watchdog: 9s}",
        "{kind: shared, jobs: {a: {}, b: {engine: gloo}}, rto_min: 5ms}",
    ],
)
def test_a_campaign_is_written_with_only_the_keys_that_it_can_be_read_with(plan_of, workload):
    campaign = plan_of(workload=workload).campaign
    assert Campaign.model_validate(campaign.as_written()).as_written() == campaign.as_written()


def test_nccl_failover_is_refused_for_a_job_over_tcp(plan_of):
    with pytest.raises(InputError, match="nccl-failover moves RoCE connections"):
        plan_of(workload="gloo", responses="[reroute, nccl-failover]")


def test_a_rail_that_only_another_nic_can_reach_cannot_be_pinned(plan_of, write):
    cables = ["a:eth0,l0:1", "a:eth1,l1:1", "b:eth0,l0:2", "b:eth1,l1:2", "c:eth0,l1:3"]
    topology = write("\n".join(["From,To", *cables, "c:eth1,l0:3"]), "cabling.csv")
    with pytest.raises(InputError, match=r"on rail 0, .* another NIC; .* set pinned: false"):
        plan_of(topology=topology, workload="roce", faults="none")
    assert plan_of(topology=topology, workload="roce", workload__pinned="false", faults="none")


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(9, 12), st.sampled_from([256, 512, 4096]), st.sampled_from([2, 10, 20]))
def test_each_remedy_for_a_timeout_that_is_too_short_is_enough(plan_of, timeout, kib, mbit):
    usual = {"workload": "roce", "faults": "none", "workload__size": f"{kib}KiB"}
    usual |= {
        "topology__rate": f"{mbit}Mbit",
        "workload__stall_limit": f"{{ib_timeout: {timeout}}}",
    }
    with pytest.raises(InputError, match=r"stall_limit: a timeout of .* too short") as refusal:
        plan_of(**usual)
    remedies = {
        "workload__stall_limit__ib_timeout": r"ib_timeout of (\d+)",
        "workload__stall_limit": r"as a time, ([\w.]+)",
        "topology__rate": r"rate of at least ([\w.]+)",
        "workload__size": r"size of at most ([\w.]+)",
    }
    for key, pattern in remedies.items():
        assert plan_of(**usual | {key: re.search(pattern, str(refusal.value))[1]})


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ('{kind: slow, at: 0s, link: "h0:rail0", rate: 1Mbit}', "no less than 4Mbit"),
        ("{kind: elephant, at: 0s, from: h0, to: h1}", "the elephant fault fills the queues of h1"),
        ("{kind: saturate, at: 0s, duration: 1s}", "topology.queue of at most"),
    ],
)
def test_a_fault_that_would_kill_the_job_only_at_the_labs_rate_is_refused(plan_of, fault, message):
    assert plan_of(workload="roce", faults=fault)
    with pytest.raises(InputError, match=message):
        plan_of(workload="roce", workload__stall_limit="{ib_timeout: 14}", faults=fault)


@pytest.mark.parametrize("kind", ["allreduce", "alltoall"])
def test_an_adaptive_timer_starts_above_the_wait_on_a_link_that_carries_double(plan_of, kind):
    (job,) = plan_of(workload=f"{{kind: {kind}, retransmit: adaptive}}").jobs
    assert job.settings.roce.queue_pair.short_timeout_ns >= 4 * job.ack_wait.longest_ns
