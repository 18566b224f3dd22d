"""A session that timed out while carrier stayed up is a silent fault."""

import json
from collections import Counter

import pytest
import yaml

from testbed.fabric.generators import generate
from testbed.faults.kinds.random import Random
from testbed.faults.traces.lengths import allowances, when_dead
from testbed.faults.traces.link_ends import one_fault_each
from testbed.faults.traces.read import read_record
from testbed.spec.load import load_topology
from testbed.spec.units import S
from tests.faults.test_events import RAIL, RECORDS, ios, junos, show, timed
from tests.faults.test_replay import brief, schedule

TUESDAY, CABLING = RECORDS / "tuesday.log", RECORDS / "cabling.csv"


def bfd(at_s, node, port, diag="DetectTimeout", peer="fe80::1", kind="normal"):
    states = "Down to Up" if diag == "None" else "Up to Down"
    session = f"(vrf:default, ip:{peer}, intf:{port}, srcIp:::, type:{kind})"
    change = f"changed state from {states} diag {diag}"
    return f"{at_s} {node} Bfd: %BFD-5-STATE_CHANGE: peer {session} {change}"


def bgp(at_s, node, peer, what="Down Hold Timer Expired"):
    return f"{at_s} {node} bgpd[5]: %ADJCHANGE: neighbor {peer} in vrf default {what}"


def lost(node, port, down_s=10, up_s=13, **more):
    diag = more.pop("diag", "DetectTimeout")
    return [bfd(down_s, node, port, diag, **more), bfd(up_s, node, port, "None", **more)]


def held(node, peer, down_s=10, up_s=40, **more):
    return [bgp(down_s, node, peer, **more), bgp(up_s, node, peer, "Up")]


def flap(node, port, down_s=10, up_s=12, state="down"):
    return [ios(down_s, node, port, state), ios(up_s, node, port, "up")]


@pytest.fixture
def faults(write):
    def find(lines, fabric=None):
        merged = one_fault_each(read_record(write(timed(lines), "a.log")), fabric)
        return [
            (it.location, it.seen_by, it.duration_ns and it.duration_ns / S)
            for it in merged.record.faults
        ]

    return find


@pytest.mark.parametrize("options", [[], ["--topology", CABLING]])
def test_tuesday_had_three_flaps_and_one_outage_that_only_bfd_saw(options):
    shown = json.loads(show(TUESDAY, "--json", *options))
    assert [(f["node"], f["seen_by"], round(f["duration_s"], 1)) for f in shown["faults"]] == [
        ("sjc1-lf01", "carrier", 2.3),
        ("sjc1-lf01", "carrier", 9.2),
        ("sjc1-lf02", "bfd", 1.8),
        ("sjc1-sp02", "carrier", 1.6),
    ]
    assert shown["merged_by"]["cabling" if options else "coincidence"] == shown["merged"] == 2
    assert "3 that lost carrier and 1 that only BFD saw" in show(TUESDAY, *options)
    flaps, silent = (Random(**it) for it in yaml.safe_load(show(TUESDAY, "--fit", *options)))
    assert (flaps.mode, silent.mode) == ("carrier", "silent")
    assert flaps.rate == pytest.approx(3 * silent.rate, rel=0.001)


BFD_DOWN = {"what": "Down BFD down received"}


@pytest.mark.parametrize(
    ("bgp_up_s", "bfd_up_s", "dead_s", "repaired"),
    [
        (30, 31, 20.4, "up to 500ms before BFD came back"),
        (31, 30, 20.4, "up to 500ms before BFD came back"),
        (30, 60, 15.9, "up to 5s before BGP came back"),
    ],
)
def test_a_silent_faults_length_does_not_turn_on_which_session_logs_its_up_first(
    write, bgp_up_s, bfd_up_s, dead_s, repaired
):
    lines = lost("a", "Et1", 10, bfd_up_s) + held("a", "fe80::1", 10, bgp_up_s, **BFD_DOWN)
    (fault,) = one_fault_each(read_record(write(timed(lines), "a.log")), None).record.faults
    assert when_dead(fault)[1] == pytest.approx(dead_s * S)
    assert allowances([fault]).endswith(repaired)


ONE = [("a:Et1", "bfd", 3)]
CASES = {
    "one end": (lost("a", "Et1"), ONE),
    "both ends": (lost("a", "Et1") + lost("b", "Et9", 10.1, 13.2, diag="NeighborDown"), ONE),
    "a subinterface": (lost("a", "Et1.100") + lost("a", "Et1.200"), ONE),
    "with BGP, which is slower to return": (
        lost("a", "Et1", peer="10.0.0.1") + held("a", "10.0.0.1", **BFD_DOWN),
        ONE,
    ),
    "with a BGP session that names no port": (
        lost("a", "Et1") + held("a", "10.0.0.1", **BFD_DOWN),
        ONE,
    ),
    "twice while BGP is down once": (
        lost("a", "Et1") + lost("a", "Et1", 20, 21) + held("a", "Et1", **BFD_DOWN),
        [*ONE, ("a:Et1", "bfd", 1)],
    ),
    "two address families": (
        held("a", "10.0.0.1") + held("a", "2001:db8::1", 12, 45),
        [("a:10.0.0.1", "bgp", 30)],
    ),
    "hold timers that expire apart": (
        held("a", "10.0.0.1", 10, 200) + held("b", "10.0.0.0", 55, 200),
        [("a:10.0.0.1", "bgp", 145)],
    ),
    "two peers": (
        held("a", "10.0.0.1") + held("a", "10.0.0.5"),
        [("a:10.0.0.1", "bgp", 30), ("a:10.0.0.5", "bgp", 30)],
    ),
    "two links whose peers are named": (
        held("a", "swp1(c)") + held("b", "swp1(d)") + held("c", "swp7(a)") + held("d", "swp7(b)"),
        [("a:swp1", "bgp", 30), ("b:swp1", "bgp", 30)],
    ),
    "never back": (lost("a", "Et1")[:1], [("a:Et1", "bfd", None)]),
    "beside another port's flap": (
        lost("a", "Et1") + flap("a", "Et2"),
        [("a:Et2", "carrier", 2), *ONE],
    ),
    "long after a flap": (
        flap("a", "Et1", 1, 2) + lost("a", "Et1"),
        [("a:Et1", "carrier", 1), *ONE],
    ),
    "until it is shut": (
        lost("a", "Et1", up_s=99) + flap("a", "Et1", 13, 98, "administratively down"),
        ONE,
    ),
    "carrier was lost": (flap("a", "Et1") + lost("a", "Et1", 10.9), [("a:Et1", "carrier", 2)]),
    "carrier was lost after a debounce": (
        lost("a", "Et1", up_s=20) + flap("a", "Et1", 14, 19),
        [("a:Et1", "carrier", 5)],
    ),
    "the peer lost carrier": (
        flap("b", "Et9", 10, 30) + held("a", "swp1(b)", 19),
        [("b:Et9", "carrier", 20)],
    ),
    "a stranger lost carrier in step": (
        flap("b", "Et9") + lost("a", "Et1", 10.9),
        [("b:Et9", "carrier", 2)],
    ),
    "no port is named, and one was down": (
        flap("a", "Et1", 1, 30) + held("a", "10.0.0.1"),
        [("a:Et1", "carrier", 29)],
    ),
    "no port is named, and it came back first": (
        flap("a", "Et1", 1, 300) + held("a", "10.0.0.1"),
        [("a:Et1", "carrier", 299), ("a:10.0.0.1", "bgp", 30)],
    ),
    "no port is named, and one had failed for good": (
        flap("a", "Et1", 1)[:1] + held("a", "10.0.0.1", 100, 130),
        [("a:Et1", "carrier", None)],
    ),
    "a bundle's member was down": (
        flap("a", "Et1") + lost("a", "Port-Channel1"),
        [("a:Et1", "carrier", 2)],
    ),
    "the port was shut": (flap("a", "Et1", state="administratively down") + lost("a", "Et1"), []),
    "the session was shut": (
        held("a", "swp1(b)", what="Down Admin. shutdown") + lost("b", "Et9"),
        [],
    ),
    "the peer closed it": (held("a", "swp1", what="Down Peer closed the session"), []),
    "multi-hop": (
        lost("a", "", peer="10.9.9.9", kind="multihop") + held("a", "10.9.9.9", **BFD_DOWN),
        [],
    ),
    "over a tunnel": (lost("a", "Tunnel1"), []),
    "it times a down with no up": (
        [junos(10, "et-0/0/1"), *held("qfx", "10.0.0.1", 10, 25, what="Down Interface down")],
        [("qfx:et-0/0/1", "carrier", 15)],
    ),
    "but not one that came up in between": (
        [junos(10, "et-0/0/1"), junos(20, "et-0/0/1"), *held("qfx", "10.0.0.1", 10, 25)],
        [("qfx:et-0/0/1", "carrier", None), ("qfx:et-0/0/1", "carrier", 5)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_sessions_give_one_silent_fault_unless_something_else_explains_them(faults, case):
    lines, expected = CASES[case]
    assert Counter(faults(lines)) == Counter(expected)


def test_the_cabling_places_sessions_and_keeps_links_apart(faults):
    assert faults(held("leaf0", "10.0.0.1(spine1)"), RAIL) == [("leaf0:swp6", "bgp", 30)]
    ends = held("leaf0", "10.0.0.1") + held("spine1", "10.0.0.0")
    assert faults(ends, RAIL) == [("leaf0:swp6", "bgp", 30)]
    assert not faults(held("leaf0", "10.9.9.9(leaf1)"), RAIL)
    assert len(faults(lost("leaf0", "swp5") + lost("spine0", "swp2"), RAIL)) == 2
    assert len(faults(lost("leaf0", "swp5") + flap("spine0", "swp2"), RAIL)) == 2
    assert faults(lost("leaf0", "swp5") + flap("spine0", "swp1"), RAIL) == [
        ("spine0:swp1", "carrier", 2)
    ]


def test_times_count_from_a_silent_fault_that_comes_first(write):
    file = write(timed(lost("a", "Et1") + flap("a", "Et2", 70, 71)), "a.log")
    shown = json.loads(show(file, "--json"))
    assert [fault["start_s"] for fault in shown["faults"]] == [0, 60]
    assert shown["first_fault"].endswith("10:00:10")


def test_a_replay_plays_it_as_silent_from_before_its_timeout(caplog):
    fabric = generate(load_topology(CABLING))
    played = schedule(TUESDAY, fabric, gap="1s")
    assert [fault.mode for fault in played] == ["carrier", "carrier", "silent", "carrier"]
    assert fabric.port(played[2].target).link.name == "sjc1-lf02--sjc1-sp01"
    assert played[2].duration_ns / S == pytest.approx(0.9 + 1.8 - 0.5)
    assert "1 played as silent, as if a link died 900ms before BFD said so" in caplog.text
    silent = schedule(TUESDAY, fabric, gap="1s", detection="150ms", recovery="0s")[2]
    assert silent.duration_ns / S == pytest.approx(0.15 + 1.8)


def test_a_replay_starts_it_earlier_and_never_guesses_a_sessions_link(write, caplog):
    lines = flap("leaf0", "swp1", 5, 6) + lost("leaf1", "swp5") + held("leaf2", "10.0.0.1", 90, 99)
    file = write(timed(lines), "a.log")
    assert brief(schedule(file)) == [("leaf0:swp1", 0, 1), ("leaf1:swp5", 4.1, 3.4)]
    assert "left out 1 with no place in the fabric: leaf2:10.0.0.1" in caplog.text
    assert schedule(file, names={"leaf2:10.0.0.1": "leaf2--spine0"})[2].target == "leaf2:swp5"
