"""What the simulator makes of a job, against figures that can be worked out by hand."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.sim.traffic.run_ahead import RunAhead
from testbed.spec.collectives import COLLECTIVES
from tests.sim.campaigns import REAL, T_MS, TWO_PODS, flap, job, journals, tables

NIC_DIES = {"kind": "fail", "at": "1s", "link": "h1:rail0", "mode": "silent"}


@pytest.mark.parametrize("kind", COLLECTIVES)
def test_a_healthy_step_is_its_bytes_at_the_links_rate_and_its_compute(kind):
    trial = tables(workload=job(kind=kind, compute="5ms")).trials.iloc[0]
    wire_bytes = COLLECTIVES[kind].passes * 3 / 4 * 2**30 / 4 * 4154 / 4096
    assert trial.baseline_step_ms == pytest.approx(5 + 8 * wire_bytes / 400e6, abs=0.002)
    assert (trial.baseline_step_ms, trial.goodput) == (pytest.approx(trial.ideal_step_ms, 1e-3), 1)


def test_two_jobs_on_the_same_links_get_half_each_and_two_apart_get_all():
    def steps_ms(hosts):
        jobs = {"a": job(hosts=["h0", "h1"]), "b": job(hosts=hosts)}
        return list(tables(workload={"kind": "shared", "jobs": jobs}).trials.baseline_step_ms)

    apart = steps_ms(["h2", "h3"])
    assert steps_ms(["h1", "h0"]) == pytest.approx([2 * step_ms for step_ms in apart], rel=0.01)


@pytest.mark.parametrize("mode", ["carrier", "silent", "one-way", "one-end"])
@pytest.mark.parametrize("outage_ms", [1, 260, 270, 1870])
def test_a_fixed_timer_rounds_an_outage_up_to_whole_timeouts(mode, outage_ms):
    fault = tables(faults=flap(f"{outage_ms}ms", mode=mode), responses="none").faults.iloc[0]
    timeouts = math.ceil(outage_ms / T_MS)
    assert fault.stall_ms == pytest.approx(timeouts * T_MS, abs=1)
    assert (fault.outcome, fault.timeouts, fault.censored) == ("absorbed", 2 * timeouts, None)


def test_the_error_comes_a_timeout_after_the_last_retry():
    (events,) = journals(faults=flap("1880ms"), responses="reroute")
    (death,) = (event for event in events if event.type == "job" and event.state == "died")
    assert (death.t_ns / 1e6, death.ending) == (pytest.approx(1000 + 8 * T_MS), "retry-exceeded")


def test_a_job_that_is_still_waiting_at_the_end_is_shown_as_stalled():
    fault = tables(faults=NIC_DIES, workload=job(stall_limit={"ib_timeout": 20})).faults.iloc[0]
    assert {"stall_ms", "outcome"} <= set(fault.censored.split())
    assert fault.lost_ms == pytest.approx(4000, abs=9)


def test_a_quick_reroute_draws_a_nak_at_a_labs_rate_and_leaves_line_rate_to_its_timer():
    keys = {"faults": flap("1s", "leaf0--spine0"), "hardware": {"route": "1ms"}}
    topology = TWO_PODS | {"spines": 2}
    slow = tables(
        topology=topology | {"rate": "5Mbit"},
        workload=job(size="256KiB", qps=4, stall_limit="7s"),
        **keys,
    )
    fast = tables(topology=topology, workload=job(qps=4), **keys).faults.iloc[0]
    assert (slow.faults.naks[0] > 0, slow.faults.timeouts[0]) == (True, 0)
    assert "stall_ms" in slow.faults.censored[0]
    assert (fast.naks, fast.stall_ms) == (0, pytest.approx(T_MS, abs=1))


def test_an_outage_that_the_window_outlasts_draws_a_nak_at_line_rate():
    keys = {"faults": flap("1ms"), "responses": "none", "workload": job(size="8GiB")}
    small, large = (tables(hardware={"window": size}, **keys).faults for size in ("4MiB", "128MiB"))
    assert (small.naks[0], small.timeouts[0]) == (0, 2)
    assert (large.naks[0], large.timeouts[0], large.stall_ms[0]) == (2, 0, pytest.approx(1, 0.01))


def test_an_adaptive_timer_starts_at_2_ms_and_doubles():
    keys = {"faults": flap("20ms"), "detectors": {"kind": "token", "grace": "0s"}}
    fault = tables(workload=job(retransmit="adaptive"), **keys).faults.iloc[0]
    assert fault.stall_ms == pytest.approx(4096 * 2**9 * (1 + 2 + 4 + 8 + 16) / 1e6, abs=1)


def test_an_outage_while_the_ranks_compute_costs_nothing():
    keys = {"workload": job(compute="20s"), "duration": "60s", "detectors": "none"}
    (healthy,) = journals(**keys)
    (run,) = (event for event in healthy if event.type == "steps")
    step_ns = (run.t_ns - run.start_ns) // run.count
    faults = tables(faults=flap("10s", at=f"{run.start_ns % step_ns + 10**9}ns"), **keys).faults
    assert (faults.outcome[0], faults.timeouts[0]) == ("unaffected", 0)


def test_only_the_two_failovers_take_a_pinned_job_off_a_dead_nic():
    found = tables(faults=NIC_DIES, responses=["reroute", "detour", "nccl-failover", "failover"])
    assert list(found.trials.ending) == ["retry-exceeded"] * 2 + [None] * 2
    assert list(found.faults.degraded_ratio[2:]) == pytest.approx([1 / 2, 3 / 4], abs=0.001)
    assert found.faults.stall_ms[2] == pytest.approx(8 * T_MS, abs=10)
    assert found.faults.stall_ms[3] < 30


@pytest.mark.parametrize(("tors", "kept"), [(1, 7 / 8), (2, 15 / 16)])
def test_failover_loses_one_links_share_as_published_fabrics_do(tors, kept):
    fault = NIC_DIES | {"link": "h1:rail0" + "a" * (tors - 1)}
    found = tables(topology=REAL | {"rails": 8, "tors": tors}, faults=fault, responses="failover")
    assert found.faults.degraded_ratio[0] == pytest.approx(kept, abs=0.001)


@pytest.mark.parametrize(
    ("topology", "fault", "endings"),
    [
        (TWO_PODS | {"spines": 2}, {"node": "spine0"}, ["retry-exceeded", None, None]),
        (REAL | {"tors": 2}, {"link": "h1:rail0a"}, ["retry-exceeded", None, None]),
        (REAL, {"node": "h3"}, ["retry-exceeded"] * 3),
    ],
)
def test_rerouting_saves_a_pinned_job_wherever_its_nics_have_a_path(topology, fault, endings):
    keys = {
        "topology": topology,
        "workload": job(qps=4),
        "responses": ["none", "reroute", "detour"],
    }
    fault = {"kind": "fail", "at": "1s", "mode": "silent"} | fault
    assert list(tables(faults=fault, **keys).trials.ending) == endings


def test_an_unpinned_job_is_rerouted_over_another_nic_at_half_speed():
    found = tables(workload=job(pinned=False), faults=NIC_DIES)
    assert (found.trials.outcome[0], found.faults.degraded_ratio[0]) == ("absorbed", 0.5)


def test_rerouting_saves_an_unpinned_job_that_loses_a_whole_leaf():
    dies = {"kind": "fail", "at": "1s", "node": "leaf3", "mode": "silent"}
    found = tables(workload=job(pinned=False), faults=dies, responses=["none", "reroute"])
    assert list(found.trials.ending) == ["retry-exceeded", None]


def test_a_slow_link_sets_the_pace_unless_the_ranks_steer():
    slow = {"kind": "slow", "at": "1s", "link": "h1:rail0", "rate": "200Gbit"}
    rerouted, steered = tables(faults=slow, responses=["reroute", "failover"]).faults.degraded_ratio
    assert (rerouted, steered) == (0.5, pytest.approx(3.5 / 4, abs=0.02))


def test_a_paused_host_keeps_acknowledging_and_only_the_watchdog_ends_the_job():
    pause = {"kind": "pause", "at": "1s", "node": "h1"}
    scenarios = {length: pause | {"duration": length} for length in ("2500ms", "3500ms")}
    found = tables(scenarios=scenarios, workload=job(watchdog="3s"))
    assert (list(found.trials.ending), list(found.faults.timeouts)) == ([None, "watchdog"], [0, 0])
    assert found.faults.stall_ms[0] == pytest.approx(2500, abs=9)


def test_loss_draws_naks_in_proportion_and_a_timeout_when_a_resent_packet_is_lost_too():
    loss = {"kind": "loss", "at": "0s", "link": "h1:rail0", "ratio": "0.1%", "direction": "tx"}
    keys = {"workload": job(retransmit="adaptive"), "detectors": "none", "duration": "20s"}
    found = tables(faults=loss, **keys)
    packets = found.trials.steps[0] * 6 * 2**30 / 16 / 4096
    assert found.faults.naks[0] == pytest.approx(packets * 1e-3, rel=0.02)
    assert found.faults.timeouts[0] == pytest.approx(packets * 1e-6, rel=0.3)


def test_a_burst_that_the_window_outlasts_is_mended_by_one_nak():
    loss = {"kind": "loss", "at": "0s", "link": "h1:rail0", "direction": "tx"}
    short, long = (
        tables(faults=loss | {"burst": burst, "ratio": ratio}, detectors="none", duration="60s")
        for burst, ratio in ((100, "0.001%"), (10_000, "0.1%"))
    )
    packets = short.trials.steps[0] * 6 * 2**30 / 16 / 4096
    assert short.faults.naks[0] == pytest.approx(packets * 1e-5 / 100, rel=0.05)
    assert (short.faults.timeouts[0], short.trials.goodput[0] > 0.999) == (0, True)
    assert long.faults.timeouts[0] > 0


@pytest.mark.parametrize("detector", ["carrier", "token"])
def test_a_host_that_hears_of_several_links_at_once_resends_on_every_rail(detector):
    keys = {"topology": TWO_PODS | {"spines": 2}, "workload": job(qps=4), "detectors": detector}
    spine_dies = {"kind": "fail", "at": "1s", "node": "spine0"}
    fault = tables(faults=spine_dies, responses="failover", **keys).faults.iloc[0]
    assert (fault.timeouts, fault.stall_ms < 40) == (0, True)


def test_a_stall_counts_however_long_the_step_around_it():
    workload = job(compute="12s", size="16GiB")
    keys = {"workload": workload, "duration": "2min", "responses": "none", "detectors": "none"}
    found = tables(faults=flap("1ms", repeat=150, every="100ms"), **keys)
    assert found.faults.timeouts.sum() > 0
    assert found.faults.lost_ms.sum() >= T_MS - 1
    assert found.trials.unexplained_ms[0] == pytest.approx(0, abs=1)


def test_a_switch_that_is_up_before_it_forwards_is_charged_for_that():
    reboot = {"kind": "reboot", "at": "1s", "node": "spine0", "duration": "2s", "programming": "1s"}
    keys = {"topology": TWO_PODS | {"spines": 2, "spine_rate": "800Gbit"}, "workload": job(qps=4)}
    reboot, black_hole = tables(faults=reboot, duration="6s", **keys).faults.itertuples()
    assert (reboot.lost_ms, black_hole.lost_ms) == pytest.approx((T_MS, 4 * T_MS), abs=20)
    assert (black_hole.in_use, black_hole.outcome) == ("yes", "absorbed")


def test_with_no_retries_the_first_loss_kills_the_job():
    loss = {"kind": "loss", "at": "0s", "link": "h1:rail0", "ratio": "0.001%"}
    workload = job(stall_limit={"ib_timeout": 16, "ib_retry_cnt": 0})
    assert tables(faults=loss, workload=workload).trials.ending[0] == "retry-exceeded"


@given(st.integers(2, 7), st.booleans(), st.data())
def test_ranks_run_ahead_exactly_as_far_as_the_rows_that_they_have_received_allow(n, ring, data):
    phases = 2 * (n - 1) if ring else n - 1
    held = data.draw(st.sets(st.tuples(st.integers(0, n - 1), st.integers(0, phases - 1))))

    def distance(phase):
        return 1 if ring else phase + 1

    posted = [1] * n
    for phase in range(phases - 1):
        arrives = [posted[rank] > phase and (rank, phase) not in held for rank in range(n)]
        for rank in range(n):
            posted[rank] += posted[rank] > phase and arrives[rank - distance(phase)]
    assert list(map(RunAhead(n, phases, distance, held).phases_posted, range(n))) == posted
