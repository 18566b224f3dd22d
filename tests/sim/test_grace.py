"""For its `grace`, a link that is believed dead still carries traffic that has no other path."""

import pytest

from testbed.analysis.tables import analyse
from testbed.errors import InputError
from testbed.sim.nodes import Node
from tests.sim.campaigns import REAL, T_MS, flap, job, journals, plan_of

MS = 10**6
TWO_RACKS = REAL | {"hosts": 2, "rails": 1, "pods": 2, "spines": 1}
MOVING = ["reroute", "detour", "nccl-failover", "failover"]


def bfd(grace):
    return {"kind": "heartbeat", "interval": "5ms", "grace": grace}


def false_alarm(length):
    """A node's software stops, so its heartbeats do, while it goes on forwarding."""
    return {"kind": "pause", "at": "1s", "node": "spine0", "scope": "software", "duration": length}


def discards(events):
    return [event for event in events if event.type == "forwarding" and event.discards]


@pytest.mark.parametrize(
    ("response", "hosts"),
    [*((response, 2) for response in MOVING), ("reroute", 130)],  # the last writes no tables
)
def test_a_false_alarm_on_the_only_path_is_free_only_if_it_ends_within_the_grace(response, hosts):
    def lost_ms(length, grace):
        keys = {"topology": TWO_RACKS | {"hosts": hosts}, "responses": response, "duration": "3s"}
        found = analyse(journals(faults=false_alarm(length), detectors=bfd(grace), **keys))
        assert found.trials.false_alarms[0] > 0
        return found.faults.lost_ms[0]

    assert lost_ms("40ms", grace="50ms") == 0
    assert lost_ms("40ms", grace="0s") > 20
    assert lost_ms("200ms", grace="50ms") > 100


@pytest.mark.parametrize("response", ["reroute", "detour"])
def test_a_dead_last_path_is_discarded_after_the_grace_which_is_no_reroute(response):
    def run(grace):
        keys = {"faults": flap("300ms"), "detectors": bfd(grace), "responses": response}
        (events,) = journals(**keys)
        return events, analyse([events]).faults.iloc[0]

    (events, fault), (_, without) = run("50ms"), run("0s")
    believed_ns = {e.node: e.t_ns for e in events if e.type == "view" and e.state == "down"}
    assert {e.t_ns - believed_ns[e.node] for e in discards(events)} == {(50 + 10) * MS}
    assert {e.node for e in discards(events)} == set(believed_ns)
    assert fault.reroute_ms <= without.reroute_ms < 50
    assert fault.path_ghost_s == without.path_ghost_s
    assert fault.stall_ms == without.stall_ms == pytest.approx(2 * T_MS, abs=1)


@pytest.mark.parametrize("hosts", [4, 40], ids=["tables written", "unwritten"])
def test_where_all_traffic_has_another_path_a_grace_changes_nothing(hosts, monkeypatch):
    monkeypatch.setattr(Node, "_on_grace_end", lambda node: pytest.fail("it kept no route"))
    keys = {"topology": REAL | {"hosts": hosts}, "workload": job(pinned=False)}
    with_it, without = (
        journals(faults=flap("300ms"), detectors=bfd(it), **keys)[0][1:] for it in ("50ms", "0s")
    )
    assert with_it == without


def test_only_the_token_has_a_grace_by_default():
    plan = plan_of(detectors=["token", "heartbeat", {"kind": "token", "name": "t", "grace": "0s"}])
    assert [it.grace_ns for it in plan.detectors.values()] == [50 * MS, 0, 0]


def test_a_grace_is_refused_where_frr_owns_the_routes():
    with pytest.raises(InputError, match="grace: FRR withdraws a route at once"):
        plan_of(detectors={"kind": "frr-bgp", "owns_routes": True, "grace": "50ms"})
