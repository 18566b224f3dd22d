"""What the simulated nodes come to believe, and when."""

import heapq
import tomllib
from importlib.metadata import EntryPoint, EntryPoints
from itertools import count
from pathlib import Path

import pytest

from testbed import api
from testbed.detect.kinds import plugin
from testbed.node.agent import Agent
from testbed.node.response import Outcome, Response
from tests.sim.campaigns import REAL, TWO_PODS, flap, journals, plan_of, tables

EXAMPLE = Path(__file__).parents[2] / "examples/echo-detector"
PROJECT = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
ENTRY_POINT = PROJECT["entry-points"][plugin.GROUP]["echo"]
IDLE = {"workload": "none"}
BFD = {"kind": "heartbeat", "interval": "50ms"}
MANY = flap("400ms", repeat=60, every="1013ms")


def test_each_hardware_timing_adds_where_it_should():
    hardware = {"carrier": "3ms", "flooding": "2ms", "route": "40ms", "cable": "10us"}
    topology = REAL | {"debounce": "100ms", "training": "50ms"}
    faults = [flap("1s", mode="carrier"), flap("20ms", mode="carrier", at="3s")]
    keys = {"topology": topology, "hardware": hardware, "detectors": "carrier"}
    long, short = tables(faults=faults, **keys, **IDLE).faults.itertuples()
    assert (long.detect_ms, long.converge_ms, long.reroute_ms) == (103, 105.01, 145.01)
    assert (long.duration_s, short.duration_s, short.detected) == (1.05, 0.07, "missed")


@pytest.mark.parametrize(
    ("detector", "least_ms", "most_ms"),
    [
        (BFD, 100, 150.1),
        (BFD | {"interval": "3.3ms", "runtime": "hardware"}, 6.6, 10),
        ({"kind": "token", "runtime": "user"}, 4, 8.1),
        ({"kind": "token"}, 0.2, 1.4),
        ({"kind": "token", "runtime": "hardware"}, 0.019, 0.041),
    ],
)
def test_detection_falls_between_the_bounds_of_each_protocol(detector, least_ms, most_ms):
    found = tables(faults=MANY, detectors=detector, duration="63s", **IDLE)
    assert found.faults.detect_ms.between(least_ms, most_ms).all()
    assert found.faults.detect_ms.max() - found.faults.detect_ms.min() > (most_ms - least_ms) / 5
    assert found.trials.false_alarms[0] == 0


def test_a_pause_fools_every_detector_that_it_stops_and_no_other():
    detectors = [
        {"name": f"{kind} {runtime}", "kind": kind, "runtime": runtime, "interval": "5ms"}
        for kind in ("token", "heartbeat")
        for runtime in ("user", "hardware")
    ]
    pause = {"kind": "pause", "at": "1s", "node": "h1", "duration": "100ms"}
    scenarios = {scope: pause | {"scope": scope} for scope in ("software", "node")}
    alarms = tables(scenarios=scenarios, detectors=detectors, **IDLE).trials.false_alarms
    assert list(alarms > 0) == [True, False, True, False, True, True, True, True]


def test_a_policy_holds_a_link_down_by_its_own_nodes_clock():
    held = {"kind": "token", "policy": {"kind": "hold-down", "time": "2s"}}
    keys = {"faults": flap("100ms"), "detectors": held, "seeds": list(range(8)), **IDLE}
    exact, drifting = (
        tables(hardware={"drift": drift}, **keys).faults.ghost_down_s
        for drift in ("0ppm", "1000ppm")
    )
    assert exact.between(2, 2.004).all()
    assert (drifting - exact).abs().max() > 0.001


def test_a_node_that_was_cut_off_or_rebooted_catches_up():
    faults = [
        {"kind": "partition", "at": "1s", "nodes": ["spine0"], "duration": "1s"},
        {"kind": "reboot", "at": "1s", "node": "spine1", "duration": "2s"},
        {"kind": "fail", "at": "1.5s", "link": "h1:rail0", "mode": "silent"},
    ]
    (events,) = journals(faults=faults, detectors=BFD, **IDLE)
    beliefs = {(it.node, it.link): it.state for it in events if it.type == "view"}
    down = {key for key, state in beliefs.items() if state == "down"}
    assert down == {(node, "h1:rail0") for node in events[0].nodes}


def test_under_carrier_a_rebooted_switch_does_not_believe_in_a_port_that_has_none():
    faults = [
        {"kind": "fail", "at": "0.5s", "node": "h2"},
        {"kind": "reboot", "at": "1s", "node": "leaf0", "duration": "1s"},
    ]
    (events,) = journals(faults=faults, detectors="carrier", **IDLE)
    verdicts = [it for it in events if it.type == "verdict" and it.node == "leaf0" and it.t_ns > 0]
    assert {it.state for it in verdicts if it.link == "h2:rail0"} == {"down"}
    last = {it.link: it.state for it in verdicts}
    assert [link for link, state in last.items() if state == "down"] == ["h2:rail0"]


@pytest.mark.parametrize("link", ["h1:rail0", "leaf3--spine0"])
def test_news_reaches_each_node_when_the_live_agents_frames_would_bring_it(link):
    ports = {"leaf0--spine0": {"delay": "3ms"}, "h2:rail1": {"delay": "700us"}}
    keys = {"topology": TWO_PODS | {"ports": ports}, "detectors": "carrier", **IDLE}
    keys["faults"] = flap("1s", link, mode="carrier")
    fabric, (events,) = plan_of(**keys).fabric, journals(**keys)
    cut, now_ns, frames, order, journal = fabric.port(link).link, 1_001_000_000, [], count(), []

    def send(port, frame):
        if port.link is not cut:
            takes_ns = 10**6 + fabric.physical.delay_ns.get(port.link, 500)
            heapq.heappush(frames, (now_ns + takes_ns, next(order), fabric.peer(port), frame))

    wiring = Response(lambda *view: Outcome(False)), send, journal.append, lambda: now_ns
    agents = {node: Agent(node, fabric, *wiring) for node in fabric.nodes}
    for port in fabric.ends(cut):
        agents[port.node].on_verdict(port, False)
        agents[port.node].send_backlog()
    while frames:
        now_ns, _, port, frame = heapq.heappop(frames)
        agents[port.node].on_frame(port, frame)
        agents[port.node].send_backlog()
    live, simulated = (
        {it.node: it.t_ns for it in found if it.type == "view" and it.state == "down"}
        for found in (journal, events)
    )
    assert (simulated, len(live)) == (live, len(fabric.nodes))


def test_news_that_many_nodes_share_is_one_line_and_counts_as_many():
    keys = {"topology": REAL | {"hosts": 40}, "faults": flap("1s"), "detectors": "carrier", **IDLE}
    keys["faults"]["mode"] = "carrier"
    (events,), fault = journals(**keys), tables(**keys).faults.iloc[0]
    assert any(event.type == "wave" for event in events)
    assert (fault.converge_ms, fault.reroute_ms) == pytest.approx((2, 12), abs=0.002)
    assert (fault.ghost_up_s, fault.ghost_down_s) == pytest.approx((0.002, 0.003), abs=2e-6)


def test_the_price_of_a_flap_policy_shows_as_ghost_down():
    found = api.run("flap-policies", settings={"workload": "none"}, backend="sim")
    price_s = found.trials.set_index("detector").ghost_down_s
    assert price_s["no-policy"] < price_s["hold-down"] < price_s["dampening"] < price_s["disable"]
    held = found.faults.query("detector == 'hold-down'")
    assert list(held.detected) == ["yes"] + ["already-down"] * 9


def test_a_plugin_runs_frame_by_frame(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    entry = EntryPoint("echo", ENTRY_POINT, plugin.GROUP)
    monkeypatch.setattr(plugin, "entry_points", lambda group: EntryPoints([entry]))
    echo = {"kind": "plugin", "plugin": "echo", "options": {"interval_ms": 10}}
    found = tables(faults=flap("500ms"), detectors=echo, duration="2s", responses="failover")
    assert 10 < found.faults.detect_ms[0] < 60
    assert (found.faults.outcome[0], found.trials.false_alarms[0]) == ("absorbed", 0)
