"""Jobs over RoCE in a live lab. These assert order and logic, and times that a timer sets."""

import json
import subprocess
from collections import Counter

import pytest
import yaml
from scapy.contrib.roce import BTH
from scapy.layers.inet import ICMP
from scapy.utils import rdpcap

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial
from testbed.faults.families import Family
from testbed.faults.registry import fault_kinds
from testbed.spec.collectives import COLLECTIVES

pytestmark = pytest.mark.live

T_MS = 4096 * 2**15 / 1e6
SMALL = "{kind: rail, hosts: 3, rails: 2, spines: 2, rate: 10Mbit}"
TWO_PODS = "{kind: rail, hosts: 2, rails: 2, pods: 2, spines: 2, rate: 10Mbit}"
NIC_DIES = '{kind: fail, at: 100ms, link: "h1:rail0", mode: silent}'


def job(retries=3, **more):
    limit = {"ib_timeout": 15, "ib_retry_cnt": retries}
    return json.dumps({"kind": "allreduce", "size": "96KiB", "stall_limit": limit} | more)


def flap(duration, link="h1:rail0", **more):
    return json.dumps({"kind": "flap", "at": "100ms", "link": link, "duration": duration} | more)


@pytest.fixture
def journals(plan_of):
    def journals(**changes):
        usual = {"topology": SMALL, "workload": job(), "detectors": "token", "duration": "1.1s"}
        plan = plan_of(**usual | changes)
        found = [run_trial(plan, trial).events for trial in plan.trials]
        assert [events[-1].error for events in found] == [None] * len(found)
        assert all(event.ok for events in found for event in events if event.type == "step")
        return found

    return journals


def retries(events):
    return [event for event in events if event.type == "retry" and event.t_ns > 0]


def test_rerouting_cannot_save_a_pinned_job_whose_nic_dies_and_both_failovers_can(journals):
    found = journals(
        faults=NIC_DIES, responses="[reroute, nccl-failover, failover]", duration="1.5s"
    )
    tables, (rerouted, after_error, told) = analyse(found), map(retries, found)
    assert list(tables.trials.ending) == ["retry-exceeded", None, None]
    last = rerouted[-1]
    own = [it for it in rerouted if (it.host, it.rail) == (last.host, last.rail)]
    assert [it.exceeded for it in own] == [False, False, False, True]
    assert {(it.rail, it.moved_to) for it in after_error if it.exceeded} == {(0, 1)}
    assert tables.faults.stall_ms[1] > 3.5 * T_MS
    assert "told" in {it.cause for it in told}
    assert not any(it.exceeded for it in told)
    assert tables.faults.degraded_ratio[1:].notna().all()


def test_a_fixed_timer_rounds_the_outage_up_and_a_bouncing_link_does_not_add_up(journals):
    bounces = flap("170ms", mode="silent", repeat=3, every="500ms")
    found = journals(faults=bounces, responses="none", detectors="none", duration="1.8s")
    faults = analyse(found).faults
    assert list(faults.outcome) == ["absorbed"] * 3
    assert (faults.timeouts >= 2).all()
    assert 1.7 * T_MS < faults.stall_ms.median() < 3 * T_MS


def test_four_collectives_share_hosts_and_get_every_sum_right_under_loss(journals):
    """A lost last packet costs a timeout of 268 ms here, and each lost resend doubles it up to 1 s.

    The trial is long enough for a job to lose the same packet six times running and still go on.
    """
    limits = {"size": "48KiB", "retransmit": "adaptive", "stall_limit": "7s"}
    jobs = {kind: {"kind": kind, "qps": n, **limits} for n, kind in enumerate(COLLECTIVES, 1)}
    faults = [
        {"kind": kind, "at": "0s", "link": f"h{n}:rail0", "ratio": "3%"}
        for n, kind in enumerate(("loss", "duplicate", "reorder"))
    ]
    workload = json.dumps({"kind": "shared", "jobs": jobs})
    changes = {"faults": json.dumps(faults), "detectors": "none", "duration": "5.5s"}
    (events,) = journals(workload=workload, **changes)
    trials = analyse([events]).trials
    assert (trials.steps > 1).all()
    assert {retry.job for retry in retries(events)} == jobs.keys()
    assert trials.ending.isna().all()
    assert {"nak", "timeout"} == {retry.cause for retry in retries(events)}
    assert trials.bad_packets.sum() > 0


@pytest.mark.system
def test_a_paused_host_keeps_acknowledging_and_only_the_watchdog_ends_the_job(journals):
    pause = "{{kind: pause, at: 100ms, node: h1, duration: {}}}".format
    scenarios = f"{{short: {pause('700ms')}, long: {pause('1.4s')}}}"
    workload = job(retries=1, watchdog="1.1s")
    found = journals(scenarios=scenarios, workload=workload, detectors="none", duration="1.6s")
    assert list(analyse(found).trials.ending) == [None, "watchdog"]
    assert list(map(retries, found)) == [[], []]


@pytest.mark.system
@pytest.mark.parametrize(
    ("topology", "fault"),
    [
        (TWO_PODS, "{kind: fail, at: 100ms, node: spine0, mode: silent}"),
        ("{kind: rail, hosts: 2, rails: 1, tors: 2, rate: 10Mbit}", NIC_DIES.replace('0"', '0a"')),
    ],
)
def test_rerouting_saves_a_pinned_job_between_switches_and_over_a_second_port(
    journals, topology, fault
):
    found = journals(topology=topology, faults=fault, responses="[none, reroute, detour]")
    assert list(analyse(found).trials.ending) == ["retry-exceeded", None, None]


@pytest.mark.system
def test_an_unpinned_job_is_rerouted_over_another_nic(journals):
    trials = analyse(journals(workload=job(pinned=False), faults=NIC_DIES)).trials
    assert (trials.outcome[0], trials.pinned[0]) == ("absorbed", "no")


@pytest.mark.system
def test_a_nic_pins_its_own_traffic_beside_a_job_that_the_routes_move(journals):
    jobs = {"roce": json.loads(job()), "ring": {"engine": "ring", "size": "24KiB"}}
    jobs["roce"]["size"] = "48KiB"
    (events,) = journals(workload=json.dumps({"kind": "shared", "jobs": jobs}), faults=NIC_DIES)
    assert list(analyse([events]).trials.ending) == ["retry-exceeded", None]
    assert any(event.foreign for event in events if event.type == "dropped")


@pytest.mark.system
def test_bgp_does_not_move_a_pinned_job_to_another_nic(journals):
    bgp = "{kind: frr-bgp, owns_routes: true}"
    fault = NIC_DIES.replace("silent", "carrier")
    found = [
        journals(workload=job(7, pinned=pinned), faults=fault, detectors=bgp, duration="1.5s")[0]
        for pinned in (True, False)
    ]
    assert [analyse([events]).trials.ending[0] for events in found] == ["retry-exceeded", None]


@pytest.mark.system
def test_data_whose_acks_were_lost_is_not_taken_twice_after_a_failover(journals):
    """The ACKs from h1 are lost and the data to it is not, until the connections move."""
    one_way = '{kind: fail, at: 100ms, link: "h1:rail0", mode: one-way}'
    changes = {"faults": one_way, "detectors": "none", "responses": "nccl-failover"}
    (events,) = journals(workload=job(1, qps=2), duration="1.5s", **changes)
    moved_ns = [it.t_ns for it in retries(events) if it.moved_to is not None and it.peer == "h1"]
    assert len(moved_ns) == 1
    assert any(event.stale for event in events if event.type == "dropped" and event.host == "h1")
    assert sum(event.type == "step" and event.t_ns > moved_ns[0] for event in events) > 9


@pytest.mark.system
def test_failover_leaves_a_dead_rail_and_moves_back(journals):
    (events,) = journals(faults=flap("600ms"), responses="failover", duration="1.5s")
    shares = [event.shares for event in events if event.type == "shares" and event.t_ns > 0]
    assert [0, 1] in shares
    assert any(all(later) for later in shares[shares.index([0, 1]) :])


@pytest.mark.system
def test_a_job_outlives_a_short_spell_of_every_kind_of_network_fault(journals):
    skipped = (Family.HOST, Family.GENERATOR)  # they need training, or make other kinds
    kinds = [kind for kind in fault_kinds().values() if kind.family not in skipped]
    faults = [yaml.safe_load(kind.example) for kind in kinds if "duration" in kind.model_fields]
    for number, fault in enumerate(faults):
        fault |= {"at": f"{300 * number}ms", "duration": "150ms"}
        fault |= {key: "100ms" for key in ("programming", "over") if key in fault}
    end_ms = 300 * len(faults)
    workload = job(7, retransmit="adaptive", size="128KiB", stall_limit="7s")
    changes = {"topology": "rail-4x4", "workload": workload, "responses": "failover"}
    (events,) = journals(faults=json.dumps(faults), duration=f"{end_ms + 2500}ms", **changes)
    assert set(analyse([events]).faults.kind) == {fault["kind"] for fault in faults}
    assert any(event.type == "step" and event.t_ns > (end_ms + 1500) * 10**6 for event in events)


@pytest.mark.system
def test_scapy_and_tshark_decode_a_captured_job_and_every_icrc_is_right(plan_of, tmp_path):
    loss = '{kind: loss, at: 0s, link: "h1:rail0", ratio: 10%}'
    changes = {"workload": job(7, qps=2, retransmit="adaptive"), "faults": loss, "duration": "1s"}
    plan = plan_of(topology=SMALL, detectors="none", capture='["h1:rail0"]', **changes)
    assert run_trial(plan, plan.trials[0], folder=tmp_path).events[-1].error is None
    (capture,) = tmp_path.glob("*.pcap")
    # Packets that are in flight when the job ends draw ICMP errors, which quote them.
    frames = [frame for frame in rdpcap(str(capture)) if BTH in frame and ICMP not in frame]
    assert all(frame[BTH].compute_icrc(None) == frame.original[-4:] for frame in frames)
    flows = {(frame["IP"].src, frame.sport, frame[BTH].dqpn) for frame in frames}
    assert len(flows) == len({flow[:2] for flow in flows}) == 8  # a source port for each
    fields = [f"-einfiniband.{name}" for name in ("bth.opcode", "bth.psn", "aeth.syndrome")]
    command = ["tshark", "-nr", capture, "-Yinfiniband && !icmp", "-Tfields", *fields]
    shown = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
    assert [(int(it[0]), int(it[1])) for it in shown] == [
        (f[BTH].opcode, f[BTH].psn) for f in frames
    ]
    assert Counter(it[2] for it in shown if it[0] == "17").keys() == {"31", "96"}
    assert {0, 2**24 - 1} <= {frame[BTH].psn for frame in frames}
