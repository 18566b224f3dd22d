"""Detectors on a live fabric. These assert order and logic, never speed."""

import sys
from functools import partial

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial
from testbed.campaign.trial import run_in
from testbed.faults.fault import Fault
from testbed.lab.client import open_lab
from testbed.node.node import NodeSettings
from tests.lab.wires import ask, drop_flooded_frames, output, reaches
from tests.machine import eventually

pytestmark = pytest.mark.live


on_both_runtimes = pytest.mark.parametrize(
    "token",
    ["{kind: token, runtime: kernel}", "{kind: token, runtime: user}"],
    ids=["kernel", "user"],
)


def flap(link="h0:rail1", at="100ms", **settings):
    fields = {"kind": "flap", "at": at, "link": f'"{link}"', **settings}
    return "{" + ", ".join(f"{key}: {value}" for key, value in fields.items()) + "}"


def by_detector(run, **changes):
    return run(workload="none", **changes).faults.set_index("detector")


@pytest.mark.parametrize("mode", ["silent", "one-way"])
def test_on_a_silent_flap_only_active_detectors_end_the_ghost_and_token_first(run, mode):
    detectors = "[none, carrier, heartbeat, token, {kind: token, name: user, runtime: user}]"
    silence = flap(duration="1.3s", mode=mode)
    faults = by_detector(run, faults=silence, detectors=detectors, duration="1.9s")
    assert list(faults.detected) == ["missed", "missed", "yes", "yes", "yes"]
    ghost_s, length_s = faults.ghost_up_s, faults.duration_s
    assert (ghost_s["none"], ghost_s["carrier"]) == (length_s["none"], length_s["carrier"])
    assert max(ghost_s["token"], ghost_s["user"]) < ghost_s["heartbeat"] < length_s["heartbeat"]
    active = faults.loc[["heartbeat", "token", "user"]]
    assert active[["agree_ms", "converge_ms", "reroute_ms"]].notna().all(axis=None)
    assert active.censored.isna().all()  # both rejoined


def test_on_a_carrier_flap_all_but_none_react_without_waiting_for_their_timers(run):
    slow = "{{kind: token, name: {}, runtime: {}, interval: 1s, hurry: false, carrier: {}}}".format
    tokens = [slow("a", "kernel", "true"), slow("b", "user", "true"), slow("c", "kernel", "false")]
    detectors = f"[none, carrier, heartbeat, {', '.join(tokens)}]"
    faults = by_detector(run, faults=flap(duration="400ms"), detectors=detectors, duration="600ms")
    # The last ignores carrier, and the trial ends long before its rounds could have run out.
    assert list(faults.detected) == ["missed", "yes", "yes", "yes", "yes", None]
    assert faults.ghost_up_s["c"] == faults.duration_s["c"]


def test_ten_20_ms_flaps_50_ms_apart_are_each_seen_at_their_true_times(plan_of):
    plan = plan_of(faults="bouncing-link", detectors="carrier", workload="none", duration="1.5s")
    events = sorted(run_trial(plan, plan.trials[0]).events, key=lambda event: event.t_ns)
    injected = [event for event in events if event.type == "fault"]
    due_ms = [500 + 70 * repeat + offset for repeat in range(10) for offset in (0, 20)]
    assert [event.t_ns - event.late_ns for event in injected] == [ms * 10**6 for ms in due_ms]
    assert min(event.late_ns for event in injected) >= 0
    for end in ("h0", "leaf0"):
        seen = [e for e in events if e.type == "verdict" and e.node == end and e.t_ns > 0]
        assert [verdict.state for verdict in seen] == ["down", "up"] * 10
        assert all(cause.t_ns < verdict.t_ns for cause, verdict in zip(injected, seen, strict=True))


def test_with_flooded_frames_dropped_remote_views_stay_stale(plan_of):
    fault = '{kind: fail, at: 100ms, link: "h0:rail1", mode: silent}'
    plan = plan_of(faults=fault, detectors="token", workload="none", duration="1s")
    with open_lab(plan.fabric) as lab:
        drop_flooded_frames(lab, plan.fabric)
        events = run_in(lab, plan, plan.trials[0]).events
    assert {event.node for event in events if event.type in ("view", "route")} == {"h0", "leaf1"}
    (row,) = analyse([events]).faults.itertuples()
    assert (row.detected, row.censored) == ("yes", "ghost_up_s path_ghost_s")


@on_both_runtimes
def test_with_no_fault_the_token_has_no_ghost_even_on_saturated_links(run, token):
    """The job keeps every queue full, and the token goes round them."""
    changes = {"topology": "{kind: rail, hosts: 3, rails: 1}", "workload__size": "512KiB"}
    (trial,) = run(faults="none", detectors=token, duration="1s", **changes).trials.itertuples()
    assert (trial.ghost_up_s, trial.ghost_down_s, trial.split_s, trial.false_alarms) == (0, 0, 0, 0)
    assert trial.steps > 0


def start_agents(lab, plan):
    settings = NodeSettings(plan.detectors["token"], "reroute", seed=1)
    lab.launch("agents", "testbed.node.daemon", settings, acts_for_nodes=True)
    lab.wait_ready("agents")


@on_both_runtimes
def test_detector_frames_get_past_a_queue_that_is_overflowing(plan_of, token):
    plan = plan_of(
        topology="{kind: rail, hosts: 2, rails: 1, spines: 0, rate: 2Mbit}", detectors=token
    )
    flood = """if True:
        import socket, time
        for _ in range(1000):
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.sendto(bytes(8000), ("10.0.0.2", 9))
            time.sleep(0.001)
    """
    with open_lab(plan.fabric) as lab:
        start_agents(lab, plan)
        output(lab, "h0", sys.executable, "-c", flood)
        assert ask(lab, "h0", "tc qdisc show dev rail0")[0]["drops"] > 0
        assert {event.state for event in lab.events() if event.type == "verdict"} == {"up"}


def test_after_200_flaps_routes_next_hops_and_reachability_are_as_before(plan_of):
    plan = plan_of(topology="{kind: rail, hosts: 2, rails: 2, pods: 2}")
    names = [link.name for link in plan.fabric.links]

    def tables():
        shown = {n: output(lab, n, "sh", "-c", "ip route; ip neigh") for n in plan.fabric.nodes}
        return {node: sorted(text.splitlines()) for node, text in shown.items()}

    def routes_avoid(link):
        """Until they do, the next flap waits. Agents would merge flaps that came faster."""
        port = plan.fabric.port(link)
        routes = output(lab, port.node, "ip", "route", "show", "proto", "static")
        return f"dev {port.name} " not in routes

    with open_lab(plan.fabric) as lab:
        before = tables()
        start_agents(lab, plan)
        for number in range(200):
            lab.inject(Fault("flap", link := names[number * 5 % len(names)], id=number))
            if number:
                lab.heal(number - 1)
            eventually(partial(routes_avoid, link))
        assert sum(event.type == "route" for event in lab.events()) > 200
        assert tables() != before
        lab.heal(199)
        eventually(lambda: tables() == before)
        assert all(reaches(lab, "h0", address) for address in ("10.0.1.1", "10.1.1.1", "h1"))


@on_both_runtimes
def test_a_failed_node_falls_silent_and_the_others_carry_on(plan_of, token):
    faults = f"[{{kind: fail, at: 100ms, node: leaf0}}, {flap(at='400ms', duration='300ms')}]"
    plan = plan_of(faults=faults, detectors=token, workload="none", duration="1s")
    events = run_trial(plan, plan.trials[0]).events
    heard_of_it = {e.node for e in events if e.type == "view" and e.link == "h0:rail1"}
    assert heard_of_it == set(plan.fabric.nodes) - {"leaf0"}
    flapped_ns = min(e.t_ns for e in events if e.type == "fault" and e.kind == "flap")
    assert max(e.t_ns for e in events if e.type == "verdict" and e.node == "leaf0") < flapped_ns
    assert analyse([events]).faults.converge_ms.notna().all()


def test_the_stream_measures_an_outage_that_a_reroute_shortens(run):
    fault = flap("leaf0--spine1", duration="700ms", mode="one-way")
    changes = {"topology": "two-pods", "detectors": "[none, token]", "stream": "1ms"}
    faults = by_detector(run, faults=fault, duration="1s", **changes)
    assert faults.outage_ms["none"] > 0.99 * 1000 * faults.duration_s["none"]
    assert faults.detect_ms["token"] < faults.outage_ms["token"] < faults.outage_ms["none"]
    assert list(faults.carried_bytes) == [0, 0]  # the stream is no job


@on_both_runtimes
@pytest.mark.parametrize("rails", [1, 3])
def test_a_node_that_loses_every_port_it_has_still_reaches_its_verdicts(run, token, rails):
    cuts = ", ".join(flap(f"h0:rail{n}", duration="300ms", mode="silent") for n in range(rails))
    changes = {
        "topology": f"{{kind: rail, hosts: {30 // rails}, rails: {rails}}}",
        "duration": "800ms",
    }
    faults = by_detector(run, faults=f"[{cuts}]", detectors=token, **changes)
    assert list(faults.detected) == ["yes"] * rails
    assert faults.agree_ms.notna().all()
    assert faults.censored.isna().all()


@pytest.mark.parametrize("mode", ["silent", "one-way", "carrier"])
def test_phi_and_the_kernels_heartbeat_agree_on_a_fault_and_rejoin(run, mode):
    control = "{{kind: heartbeat, name: {}, runtime: kernel, interval: 50ms, echo: {}}}".format
    detectors = f"[{{kind: phi, interval: 100ms}}, {control('a', False)}, {control('b', True)}]"
    fault = flap(duration="700ms", mode=mode)
    tables = run(workload="none", faults=fault, detectors=detectors, duration="1.3s")
    faults = tables.faults
    assert list(faults.detected) == ["yes"] * 3
    assert faults.agree_ms.notna().all()
    assert faults.censored.isna().all()
    assert mode == "carrier" or faults.detect_ms[1:].min() > 50  # never before its timeout
    _, plain_fps, echo_fps = tables.trials.detector_fps
    assert echo_fps > 1.5 * plain_fps


def test_a_flap_policy_holds_a_live_link_down(run):
    held = "{kind: token, policy: {kind: hold-down, time: 300ms}}"
    bounces = flap(duration="50ms", repeat=2, every="150ms")
    faults = run(workload="none", faults=bounces, detectors=held, duration="900ms").faults
    assert list(faults.detected) == ["yes", "already-down"]
    assert faults.ghost_down_s[1] >= 0.3
    assert faults.censored.isna().all()
