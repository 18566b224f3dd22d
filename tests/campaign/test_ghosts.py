"""Which detector notices which fault beyond one link. These assert order and logic, never speed."""

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial

pytestmark = pytest.mark.live

FABRIC = "{kind: rail, hosts: 3, rails: 2, spines: 1}"
PROBE = "{kind: probe, interval: 50ms}"
TOKENS = "token, {kind: token, name: user, runtime: user}"


def test_only_the_probe_mesh_finds_what_link_detectors_cannot_and_it_blames_nothing_else(run):
    hidden = [
        "kind: blackhole, node: leaf1",
        'kind: blackhole, link: "h1:rail0", flows: 12.5%, direction: rx',
        'kind: mtu, link: "h2:rail1"',
    ]
    faults = ", ".join(f"{{at: {n}s, duration: 600ms, {kind}}}" for n, kind in enumerate(hidden))
    changes = {"topology": FABRIC, "workload": "none", "duration": "3s"}
    tables = run(faults=f"[{faults}]", detectors=f"[token, {PROBE}]", **changes)
    token, probe = (tables.faults.query(f"detector == '{name}'") for name in ("token", "probe"))
    assert list(token.detected) == ["missed"] * 3
    assert list(token.path_ghost_s) == pytest.approx(list(token.duration_s), abs=1e-5)
    assert list(probe.detected) == ["yes"] * 3
    assert probe.agree_ms.notna().all()
    assert (probe.path_ghost_s < probe.duration_s).all()
    assert probe.censored.isna().all()
    assert list(tables.trials.false_alarms) == [0, 0]


def test_the_token_names_swapped_cables_where_a_heartbeat_accepts_the_wrong_peer(run):
    swap = '{kind: swap, at: 100ms, link: "h1:rail0", with: "h1:rail1", duration: 700ms}'
    detectors = f"[{TOKENS}, {{kind: heartbeat, interval: 50ms}}]"
    changes = {"topology": FABRIC, "workload": "none", "duration": "1.3s"}
    faults = run(faults=swap, detectors=detectors, **changes).faults.set_index("detector")
    for name in ("token", "user"):
        assert "h1:rail0 hears leaf1:swp2" in faults.miswired[name].split("; ")
        assert faults.ghost_up_s[name] < faults.ghost_up_s["heartbeat"]
    assert faults.miswired["heartbeat"] is None
    assert faults.ghost_up_s["heartbeat"] > faults.duration_s["heartbeat"]  # over its two links
    assert faults.censored[:2].isna().all()


@pytest.mark.parametrize(
    "detector", ["token", "{kind: token, runtime: user}", "{kind: bird-bfd, interval: 50ms}", PROBE]
)
def test_a_rebooted_switch_rejoins_and_learns_what_it_missed(plan_of, detector):
    faults = """[{kind: fail, at: 0s, link: "h0:rail1", mode: silent},
                 {kind: reboot, at: 400ms, node: leaf0, duration: 200ms}]"""
    plan = plan_of(
        topology=FABRIC, workload="none", faults=faults, detectors=detector, duration="1.6s"
    )
    events = sorted(run_trial(plan, plan.trials[0]).events, key=lambda event: event.t_ns)
    views = [event for event in events if event.type == "view"]
    of_the_dead = [view.state for view in views if (view.node, view.link) == ("leaf0", "h0:rail1")]
    assert of_the_dead == ["down", "up", "down"]
    last = {(view.node, view.link): view.state for view in views}
    assert {link for (_, link), state in last.items() if state == "down"} == {"h0:rail1"}
    assert list(analyse([events]).trials.status) != ["error"]


def test_under_carrier_a_rebooted_switch_does_not_believe_in_a_port_that_has_none(plan_of):
    faults = """[{kind: fail, at: 0s, node: h2},
                 {kind: reboot, at: 400ms, node: leaf0, duration: 200ms}]"""
    plan = plan_of(
        topology=FABRIC, workload="none", faults=faults, detectors="carrier", duration="1.2s"
    )
    events = sorted(run_trial(plan, plan.trials[0]).events, key=lambda event: event.t_ns)
    verdicts = [it for it in events if it.type == "verdict" and it.node == "leaf0" and it.t_ns > 0]
    assert {it.state for it in verdicts if it.link == "h2:rail0"} == {"down"}
    last = {it.link: it.state for it in verdicts}
    assert [link for link, state in last.items() if state == "down"] == ["h2:rail0"]


def test_routes_that_bgp_owns_are_traced_too(run):
    tables = run(
        topology="{kind: rail, hosts: 2, rails: 2, spines: 1}",
        workload="none",
        detectors="{kind: frr-bgp, owns_routes: true}",
        faults='{kind: fail, at: 100ms, link: "h1:rail0"}',
        duration="2s",
    )
    (fault,) = tables.faults.itertuples()
    assert 0 < fault.path_ghost_s <= round(fault.reroute_ms / 1000, 6)
