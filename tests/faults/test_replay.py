"""From a record to a schedule, and to a fitted source."""

import json
import os
from itertools import combinations
from pathlib import Path
from statistics import geometric_mean
from textwrap import dedent

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.fabric.generators import generate
from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.fabric.spellings import port_key
from testbed.faults.kinds.random import Random
from testbed.faults.kinds.replay import Replay
from testbed.faults.schedule import Scheduler
from testbed.faults.traces.fit import fit
from testbed.faults.traces.pacing import best_gap, onsets
from testbed.faults.traces.read import read_record
from testbed.spec.load import load_topology
from testbed.spec.topology import Rail
from testbed.spec.units import MS, TIME, S
from tests.samples import sample

RECORDS = Path(__file__).with_name("records")
RAIL = generate(Rail())
IMPORTED = Fabric(
    [Node("gpu1.dc.example", "host"), Node("Leaf1", "leaf"), Node("spine1", "spine")],
    [
        Cabling(End("gpu1.dc.example", "eth0"), End("Leaf1", "Ethernet0"), 10**7),
        Cabling(End("Leaf1", "Ethernet1/49/1"), End("spine1", "et-0/0/1"), 10**7),
    ],
)


def schedule(file, fabric=RAIL, seed=1, seconds=60, **settings):
    source = Replay(file=str(file), **settings)
    return Scheduler(fabric, seconds * S, 3 * S).schedule([source], seed)


def brief(faults):
    return [(f.target, f.at_ns / S, f.duration_ns and f.duration_ns / S) for f in faults]


@pytest.fixture
def table(write):
    return lambda *rows: write("\n".join(["node,port,start,duration", *rows]), "flaps.csv")


def test_days_of_quiet_become_seconds_and_the_flaps_keep_their_lengths(caplog):
    faults = schedule(RECORDS / "faults.csv", at="1s", gap="2s", mode="silent")
    assert brief(faults) == [
        ("leaf0:swp1", 1, 0.25),
        ("h1:rail1", 3.25, 12.5),
        ("leaf0:swp1", 17.75, 1.5),
        ("spine0", 21.25, None),
    ]
    assert [(f.kind, f.mode, f.whole_node) for f in faults[2:]] == [
        ("flap", "silent", False),
        ("fail", "silent", True),
    ]
    assert caplog.messages == ["faults.csv: quiet gaps are shortened to 2s"]


def test_gaps_are_shortened_no_more_than_the_trial_needs(table):
    file = table("h0,rail0,0,1", "h1,rail0,30,1")
    second_s = [schedule(file, seconds=seconds)[1].at_ns / S for seconds in (40, 20, 5, 2)]
    assert second_s == [30, 11, 3, 1.5]


@given(
    st.lists(st.tuples(st.integers(0, 10**11), st.integers(1, 10**10)), min_size=1, max_size=12),
    st.integers(1, 10**11),
)
def test_pacing_keeps_order_and_overlaps_and_makes_no_new_ones(spans, room_ns):
    spans.sort()
    gap_ns = best_gap(spans, room_ns)
    placed = list(zip(onsets(spans, gap_ns, room_ns), spans, strict=False))
    assert placed[0][0] == 0
    assert placed[-1][0] < room_ns
    for (at_ns, (start_ns, length_ns)), (later_ns, (next_ns, _)) in combinations(placed, 2):
        if next_ns <= start_ns + length_ns:
            assert later_ns - at_ns == next_ns - start_ns
        else:
            assert length_ns < later_ns - at_ns <= next_ns - start_ns


def test_names_match_whatever_their_case_domain_or_abbreviation(table, caplog):
    file = table(
        "leaf1.dc.example,Et1/49/1,0,1",
        "gpu1,eth0,5,1",
        "gpu1.elsewhere.example,eth0,10,1",
        "leaf1,eth0,15,1",
    )
    assert brief(schedule(file, IMPORTED)) == [
        ("Leaf1:Ethernet1/49/1", 0, 1),
        ("gpu1.dc.example:eth0", 5, 1),
    ]
    assert caplog.messages == [
        "flaps.csv: left out 2 with no place in the fabric: gpu1.elsewhere.example:eth0, leaf1:eth0"
    ]


def test_spellings_of_one_port_match_and_different_ports_do_not():
    ports = [
        ("Et1/1", "Eth1/1", "ethernet 1/1", "e1-1", "ethernet-1/1"),
        ("Ethernet11",),
        ("Gi1/1", "GE1/1", "GigabitEthernet1/1"),
        ("Te1/1", "TenGigE1/1", "TenGigabitEthernet1/1"),
        ("Twe1/1", "TwentyFiveGigE1/1"),
        ("Tw1/1", "TwoGigabitEthernet1/1"),
        ("Hu1/1", "HundredGigE1/1"),
        ("Fo1/1", "FortyGigE1/1"),
        ("xe-1/1",),
        ("eth11",),
    ]
    keys = [set(map(port_key, spellings)) for spellings in ports]
    assert [len(of_port) for of_port in keys] == [1] * len(ports)
    assert len(set.union(*keys)) == len(ports)


def test_the_names_key_maps_ports_that_do_not_match(table):
    file = table("tor-a.dc,swp2,0,1", "tor-b,Ethernet9,5,1")
    names = {"tor-a": "leaf0", "tor-b:Et9": "leaf1--spine0"}
    assert [f.target for f in schedule(file, names=names)] == ["leaf0:swp2", "leaf1:swp5"]


def test_a_fault_that_both_ends_report_is_played_once(table, caplog):
    file = table("h0,rail0,0,0.1", "h0,rail0,0.3,", "leaf0,swp1,0.5,0.1", "leaf0,swp1,0.8,0.2")
    assert brief(schedule(file)) == [("h0:rail0", 0, 0.1), ("h0:rail0", 0.3, 0.2)]
    assert "left out 2 already reported by the link's other end" in caplog.text


def test_a_seed_gives_each_port_a_link_of_its_own_and_keeps_repeat_offenders(table):
    file = table(*(f"tor,Et{n % 8},{n},0.5" for n in range(16)))
    targets = [fault.target for fault in schedule(file, links="fabric")]
    assert targets[:8] == targets[8:]
    assert len({RAIL.port(target).link for target in targets}) == 8
    assert not any(RAIL.is_access(RAIL.port(target).link) for target in targets)
    assert schedule(file) == schedule(file) != schedule(file, seed=2)


def test_a_servers_fault_takes_a_host_and_its_cables_takes_one_link(caplog):
    faults = schedule(RECORDS / "servers.json", longest="2s", gap="1s")
    assert [(f.whole_node, f.at_ns / S, f.duration_ns) for f in faults] == [
        (True, 0, 2 * S),
        (False, 3, 2 * S),
        (True, 6, None),
    ]
    assert {faults[0].target, faults[2].target} < set(RAIL.hosts)
    assert "2 cut short, to 2s" in caplog.text


def test_the_infinitehbd_samples_cable_faults_all_fit_a_trial_when_cut_short():
    file = sample("traces/fault_trace.json")
    faults = schedule(file, causes="plane cable", longest="500ms")
    assert len(faults) == 40
    assert all(RAIL.is_access(RAIL.port(fault.target).link) for fault in faults)


def test_what_is_left_out_or_changed_is_said_once_for_all_seeds(plan_of, caplog):
    faults = f"{{kind: replay, file: {RECORDS / 'huawei.log'}}}"
    plan_of(scenarios="null", faults=faults, duration="5s", seeds="[1, 2]")
    assert [message.removeprefix("huawei.log: ") for message in caplog.messages] == [
        "the fabric has none of its nodes, so the seed places its faults",
        "left out 1 shut on purpose: ce1:100GE1/0/2",
        "left out 1 past the trial's end (see duration, since and longest): ce1:100GE1/0/1",
    ]


def test_a_flap_within_one_tick_of_the_logs_clock_gets_an_assumed_length():
    faults = schedule(RECORDS / "huawei.log", since="Mar 4 10:01", instant="40ms")
    assert [(fault.at_ns, fault.duration_ns) for fault in faults] == [(0, 40 * MS)]


def test_link_training_does_not_lengthen_a_recorded_flap(table):
    fabric = generate(Rail(training="300ms"))
    assert brief(schedule(table("h0,rail0,0,1"), fabric)) == [("h0:rail0", 0, 1)]


@pytest.mark.parametrize(
    ("settings", "field", "says"),
    [
        ({"file": "/nowhere.log"}, "file", "there is no file"),
        ({"map": "name"}, "file", 'none of its ports, such as "leaf1:Ethernet1/49/1"'),
        ({"names": {"leaf2": "leaf0"}}, "names", 'no fault on "leaf2"; did you mean "leaf1"'),
        ({"names": {"leaf1": "lef0"}}, "names", 'no node "lef0"'),
        ({"names": {"leaf1": "h0:rail0"}}, "names", "map a node to a node"),
        ({"map": "seeded", "links": "acess"}, "links", 'did you mean "access"'),
        ({"zone": "Mars/Olympus"}, "zone", "is not a time zone"),
        ({"since": "Tuesday"}, "since", "is not a time"),
        ({"since": "2h", "until": "1h"}, "until", "is not later"),
        ({"since": "Mar 5"}, "file", "has no fault among those selected"),
        ({"causes": ["optic"]}, "causes", "link-flap error"),
    ],
)
def test_a_replay_that_cannot_be_is_refused_at_its_key(settings, field, says):
    with pytest.raises(InputError, match=says) as refusal:
        schedule(**{"file": RECORDS / "eos.log"} | settings)
    assert refusal.value.path[:2] == (0, field)


def test_a_fit_finds_the_source_that_made_the_record(table):
    lengths = {"self-healing": ["20ms", "900ms"], "disruptive": ["4s", "40s"]}
    mix = {"self-healing": 0.7, "disruptive": 0.25, "hard": 0.05}
    scheduler = Scheduler(RAIL, 2000 * S, 3 * S)
    faults = scheduler.schedule([Random(rate="1/s", mix=mix, durations=lengths)], 1)
    rows = (f"a,b,{at_s},{lasts_s or ''}" for _, at_s, lasts_s in brief(faults))
    source = Random(**fit(read_record(table(*rows)), 3 * S))
    assert source.rate == pytest.approx(86_400, rel=0.08)
    assert source.mix == pytest.approx(mix, abs=0.03)
    for name, bounds in lengths.items():
        assert source.durations[name] == pytest.approx(list(map(TIME.parse, bounds)), rel=0.15)
    again = scheduler.schedule([source], 2)
    means = [geometric_mean(f.duration_ns for f in run if f.duration_ns) for run in (faults, again)]
    assert means[1] == pytest.approx(means[0], rel=0.2)


def test_show_gives_the_same_json_in_any_time_zone(testbed):
    shown = [
        testbed(
            "trace", "show", RECORDS / "ios.log", "--json", env=os.environ | {"TZ": zone}
        ).stdout
        for zone in ("UTC", "Asia/Tokyo")
    ]
    assert shown[0] == shown[1]
    assert json.loads(shown[0])["faults"][1] == {
        "node": "access-3",
        "port": "Te1/1/1",
        "start_s": 600,
        "duration_s": 300,
        "cause": "link-flap error",
        "category": None,
        "line": 13,
        "also_on": [],
        "seen_by": "carrier",
        "ended_by": "carrier",
        "up_unlogged": False,
    }


def test_show_gives_rates_and_offenders_and_a_fit_that_a_campaign_takes(testbed, write, plan_of):
    file = RECORDS / "faults.csv"
    shown = " ".join(testbed("trace", "show", file).stdout.split())
    assert shown.startswith("4 faults on 3 places in 2 days")
    assert "rate 2.00 a day durations min 250 ms, median 1.50 s" in shown
    assert "repeat offender faults down leaf0:swp1 2 1.75 s" in shown
    fitted = testbed("trace", "show", file, "--fit", "--speedup=43200", "--stall-limit=3s").stdout
    assert yaml.safe_load(fitted)[0]["rate"] == "1/s"
    assert plan_of(scenarios="null", faults=write(fitted), duration="20s").trials[0].schedule


def test_unused_lines_are_printed_as_text(testbed, write):
    file = write("Mar  4 10:00:00 sw1 sshd: \x1bPtitle\x07\n", "sw1.log")
    assert testbed("trace", "show", file, "--unused").stdout == (
        "1: not a link event: Mar  4 10:00:00 sw1 sshd: \\x1bPtitle\\x07\n"
    )


def test_trace_plan_says_whether_and_how_each_fault_is_played(testbed, table, write):
    table("h0,rail0,0,1", "h9,rail0,1,1", "h1,rail0,1.5,9", "h2,rail0,20,1")
    faults = "faults: {kind: replay, file: flaps.csv}"
    campaign = write(f"topology: rail\ndetectors: none\nduration: 5s\n{faults}")
    (replay,) = json.loads(testbed("trace", "plan", campaign, "--json").stdout)["replays"]
    fates = [fault["left_out"] or fault["played"]["onset_s"] for fault in replay["faults"]]
    assert fates[:3] == [0, "with no place in the fabric", 1.5]
    assert fates[3].startswith("past the trial's end")
    assert "flaps.csv: left out 1 with no place" in testbed("plan", campaign).stderr


def test_a_log_replays_on_its_own_containerlab_file_without_what_was_shut(write):
    lab = """
    topology:
      nodes: {leaf1: {kind: ceos}, h1: {kind: linux}, h2: {kind: linux}}
      links: [{endpoints: ["h1:eth1", "leaf1:eth1"]}, {endpoints: ["h2:eth1", "leaf1:eth2"]}]
    """
    log = """
    Mar  4 09:00:00 leaf1 %LINK-3-UPDOWN: Interface Ethernet2, changed state to down
    Mar  4 09:00:01 leaf1 %LINK-3-UPDOWN: Interface Ethernet2, changed state to up
    Mar  4 09:00:10 leaf1 %LINK-5-CHANGED: Interface Et1, changed state to administratively down
    Mar  4 09:00:10 h1 kernel: mlx5_core 0000:18:00.0 eth1: Link down
    """
    fabric = generate(load_topology(str(write(dedent(lab), "lab.clab.yml"))))
    assert brief(schedule(write(dedent(log), "a.log"), fabric)) == [("leaf1:eth2", 0, 1)]


def test_ports_that_an_import_numbered_never_match_a_logs(write, table):
    fabric = generate(load_topology(str(write("SwitchName=leaf1 Nodes=gpu[1-4]", "topology.conf"))))
    file = table("leaf1,swp3,0,1")
    for settings in ({}, {"map": "name"}, {"names": {"leaf1": "leaf1"}}):
        with pytest.raises(InputError, match='does not name the ports of "leaf1"'):
            schedule(file, fabric, **settings)
    (fault,) = schedule(file, fabric, names={"leaf1:swp3": "leaf1--gpu1"})
    assert fabric.port(fault.target).neighbour == "gpu1"
    assert schedule(file, fabric, map="seeded")


def test_a_log_does_not_land_by_line_order_on_a_cabling_that_names_no_ports(plan_of):
    faults = f"{{kind: replay, file: {RECORDS / 'num.log'}}}"
    with pytest.raises(InputError, match="give names, or set map: seeded"):
        plan_of(scenarios="null", topology=RECORDS / "num.dot", faults=faults)


def test_two_sites_devices_of_one_short_name_do_not_land_on_one_node(table):
    with pytest.raises(InputError, match="none of its ports"):
        schedule(table("leaf0.dc1,swp1,0,1", "leaf0.dc2,swp1,9,1"))


def test_a_link_that_the_seed_picks_is_said(caplog):
    assert schedule(RECORDS / "servers.json", names={"a": "h0"}, longest="1s")
    assert "1 name no port, so the seed picks" in caplog.text


def test_a_flap_of_unknown_length_is_given_one_aloud_and_is_never_permanent(write, caplog):
    file = RECORDS / "junos-notice.log"
    assert [(f.kind, f.duration_ns) for f in schedule(file)] == [("flap", 100 * MS)] * 4
    assert "4 of unknown length, and given 100ms (see unknown)" in caplog.text
    lengths_s = [fault.duration_ns / S for fault in schedule(file, seconds=2000, unknown="250s")]
    assert lengths_s == [250, 216, 250, 250]
