"""One physical event is one fault: by the cabling, across a NIC's names, and with no up logged."""

import json
from collections import Counter
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.cli import trace
from testbed.fabric.generators import generate
from testbed.fabric.graph import Cabling, End, Fabric, Network, Node
from testbed.faults.kinds.random import Random
from testbed.faults.traces.link_ends import one_fault_each
from testbed.faults.traces.names import why_ignored
from testbed.faults.traces.read import read_record
from testbed.faults.traces.record import Outage, RecordBuilder
from testbed.spec.topology import Rail
from testbed.spec.units import MS, S

RECORDS = Path(__file__).with_name("records")
RAIL = generate(Rail())


def show(*arguments):
    result = CliRunner().invoke(trace.show, list(map(str, arguments)), catch_exceptions=False)
    return result.stdout


def brief(merged):
    return [
        (it.location, "unknown" if it.up_unlogged else it.duration_ns and it.duration_ns / S)
        for it in merged.record.faults
    ]


@pytest.fixture
def table(write):
    def merge(*rows, fabric=RAIL):
        file = write("\n".join(["node,port,start,duration_s", *rows]), "f.csv")
        return one_fault_each(read_record(file), fabric)

    return merge


@pytest.fixture
def log(write):
    def merge(*lines, fabric=None):
        return one_fault_each(read_record(write(timed(lines), "a.log")), fabric)

    return merge


def timed(lines):
    """A log of lines that each begin with their seconds after ten o'clock."""
    parts = ((divmod(float(s), 60), rest) for s, rest in (line.split(" ", 1) for line in lines))
    return "\n".join(f"Mar  4 10:{m:02.0f}:{s:06.3f} {rest}" for (m, s), rest in sorted(parts))


def ios(at_s, node, port, state):
    return f"{at_s} {node} %LINK-3-UPDOWN: Interface {port}, changed state to {state}"


def junos(at_s, port, state="DOWN", admin="up(1)"):
    status = f"ifAdminStatus {admin}, ifOperStatus {state.lower()}"
    return f"{at_s} qfx mib2d[1]: SNMP_TRAP_LINK_{state}: ifIndex 5, {status}, ifName {port}"


def nic(name, bus="", down_s=1, up_s=5):
    words = (
        ("Port: 1 Link DOWN", "Port: 1 Link ACTIVE")
        if name[0] in "mr"
        else ("Link down", "Link up")
    )
    head = f"h0 kernel: mlx5_core {bus and f'0000:{bus} '}{name}:"
    return [f"{down_s} {head} {words[0]}", f"{up_s} {head} {words[1]}"]


@pytest.mark.parametrize(
    ("name", "lengths_s"),
    [
        ("virtual-functions.log", [4]),
        ("dual-port.log", [100, 5]),
        ("logical-and-management.log", []),
        ("nxos-channel-shut.log", []),
        ("boot-uncabled.log", []),
        ("os10-flap.log", [2.5]),
        ("nccl-port-error.log", [8]),
        ("cumulus.log", [1]),
        ("huawei-80col.log", [3]),
    ],
)
def test_show_gives_each_physical_event_once(name, lengths_s):
    shown = json.loads(show(RECORDS / name, "--json"))
    assert [fault["duration_s"] for fault in shown["faults"]] == lengths_s


CABLED = {
    "both ends": (["h0,rail0,0,3", "leaf0,swp1,0.1,3.1"], [3.1]),
    "two links that flap alike": (["h0,rail0,0,3", "leaf1,swp2,0,3"], [3, 3]),
    "two switches' links that flap alike": (["leaf0,swp5,0,3", "spine0,swp2,0,3"], [3, 3]),
    "unlike lengths": (["leaf0,swp1,0,0.5", "h0,rail0,0,4"], [4]),
    "two flaps within one": (["h0,rail0,0,4", "h0,rail0,6,4", "leaf0,swp1,0,10"], [10]),
    "a flap that one end missed": (["h0,rail0,0,1", "h0,rail0,9,2", "leaf0,swp1,9,2"], [1, 2]),
    "an up that one end lost": (["h0,rail0,0,2", "leaf0,swp1,0,"], [2]),
    "a link that never returns": (["h0,rail0,0,", "leaf0,swp1,1,"], [None]),
    "a later flap shows an up": (["leaf0,swp1,0,", "h0,rail0,90,1"], ["unknown", 1]),
    "a clock 7 s off": (["h0,rail0,7,3", "leaf0,swp1,0,3"], [3]),
    "a like flap much later": (["h0,rail0,70,3", "leaf0,swp1,0,3"], [3, 3]),
    "a burst on a clock that is off": (
        ["leaf0,swp1,0,1", "leaf0,swp1,4,6", "h0,rail0,4,1", "h0,rail0,8,6"],
        [1, 6],
    ),
    "hosts in another time zone": (
        [f"h{n},rail0,{3600 + 50 * n},{n + 1}" for n in range(3)]
        + [f"leaf0,swp{n + 1},{50 * n},{n + 1}" for n in range(3)],
        [1, 2, 3],
    ),
    "a dead switch": (
        [f"h{n},rail0,0,60" for n in range(4)] + [f"leaf0,swp{n},0,61" for n in (1, 2)],
        [60, 60, 61, 61],
    ),
    "a name that the cabling lacks": (["h0,ens9,0,3", "leaf0,swp1,0,3"], [3]),
    "such a name on another host": (["h1,ens9,0,3", "leaf0,swp1,0,3"], [3, 3]),
    "such names in a crowd": (
        ["h0,ens9,0,3", "h1,ens9,0,3", "leaf0,swp1,0,3", "leaf1,swp2,0,3", "leaf2,swp3,0,3"],
        [3, 3, 3],
    ),
}


@pytest.mark.parametrize("case", CABLED)
def test_the_cabling_says_which_reports_are_one(table, case):
    rows, lengths_s = CABLED[case]
    assert Counter(length for _, length in brief(table(*rows))) == Counter(lengths_s)


def test_what_the_cabling_lacks_and_clocks_that_differ_are_said(table):
    merged = table("h0,rail0,7,3", "leaf0,swp1,0,3", "tor9,Et1,50,1", "h7,ens1,50,1")
    assert (merged.merged_by["cabling"], merged.merged_by["coincidence"]) == (1, 1)
    assert merged.uncabled == ["tor9:Et1"]
    assert "h0 is 7.00 s ahead of leaf0" in " ".join(merged.notes())
    assert merged.resolver.port_of(merged.record.faults[0]) == RAIL.port("leaf0:swp1")


def test_without_cabling_clocks_that_seem_to_differ_are_owned_up_to(table):
    rows = [f"leaf0,swp{n},{100 * n},{n}" for n in (1, 2, 3)]
    rows += [f"h{n},ens1,{100 * n + 30},{n}" for n in (1, 2, 3)]
    (note,) = table(*rows, fabric=None).notes()
    assert note.startswith("3 flaps each follow a like one on another device by 30.0 s")


def test_ports_that_coincidence_has_paired_merge_their_unlike_reports_too(table):
    rows = ["a,Et1,0,1", "b,Et7,0,1", "a,Et1,50,10", "b,Et7,50,4", "b,Et7,56,4"]
    assert brief(table(*rows, fabric=None)) == [("a:Et1", 1), ("a:Et1", 10)]


def test_a_description_that_names_the_far_end_keeps_other_devices_apart(log):
    ports = {"sp1": "Et1 (to lf1:Et9)", "sp2": "Et1 (lf2_Et9)", "lf1": "Et9", "lf2": "Et9"}
    lines = [ios(s, *end, to) for end in ports.items() for s, to in ((1, "down"), (4, "up"))]
    assert brief(log(*lines)) == [("lf1:Et9", 3), ("lf2:Et9", 3)]
    assert len(brief(log(*lines[:2], *lines[6:], ios(90, "lf1", "Et2", "down")))) == 3


def test_a_fault_on_the_management_network_is_none_and_one_on_the_front_end_is_marked(table):
    fabric = Fabric(
        [Node("h0", "host"), Node("leaf0", "leaf")],
        [Cabling(End("h0", "ens1"), End("leaf0", "swp1"), 10**7)],
    )
    fabric.other_networks = tuple(
        Network(name, (), (switch,), (Cabling(End("h0", port), End(switch, "Et1"), 0),))
        for name, port, switch in (("management", "eno1", "oob"), ("front-end", "ens2", "fe"))
    )
    merged = table("h0,eno1,0,1", "oob,Et1,0,1", "h0,ens2,9,1", "fe,Et1,9,1", fabric=fabric)
    (fault,) = merged.record.faults
    assert merged.other_networks[fault.line] == "front-end"


NICS = {
    "by address": (nic("ens1", "18:00.0") + nic("mlx5_0", "18:00.0", up_s=9), 1),
    "by name": (nic("enp24s0f1np1") + nic("rocep24s0f1", up_s=9), 1),
    "by coincidence": (nic("ens1", "18:00.0") + nic("mlx5_3"), 1),
    "a virtual function by name": (nic("ens1f0np0") + nic("ens1f0v3") + nic("ens1f0v4"), 1),
    "its RDMA device": (
        nic("ib0", "4b:00.0") + nic("ibp75s0v0", "4b:00.1") + nic("mlx5_13", "4b:00.1"),
        1,
    ),
    "virtual functions alone": (nic("eth4", "18:01.0") + nic("eth5", "18:01.1"), 1),
    "a pod's function": (
        nic("ens1", "18:00.0") + nic("net1", "18:00.3") + nic("mlx5_9", "18:00.3"),
        1,
    ),
    "two NICs, each by two names": (nic("ens1") + nic("ens2") + nic("mlx5_0") + nic("mlx5_1"), 2),
    "two ports of one card": (nic("ens1f0", "18:00.0") + nic("ens1f1", "18:00.1"), 2),
    "four ports of one card": ([it for n in range(4) for it in nic(f"eth{n}", f"18:00.{n}")], 4),
    "two RDMA devices": (nic("mlx5_0") + nic("mlx5_1"), 2),
    "another card's RDMA device": (nic("ens1", "18:00.0") + nic("mlx5_1", "9a:00.0"), 2),
    "another slot's RDMA device": (nic("enp24s0np0") + nic("rocep154s0"), 2),
    "a guest's NICs": (nic("ens5", "00:05.0") + nic("ens6", "00:06.0"), 2),
    "at another time": (nic("ens1") + nic("mlx5_0", down_s=20, up_s=24), 2),
}


@pytest.mark.parametrize("case", NICS)
def test_a_ports_several_names_are_one_fault_and_two_ports_are_two(log, case):
    lines, faults = NICS[case]
    assert len(log(*lines).record.faults) == faults


def test_nccls_port_event_is_the_same_fault_as_the_kernels_and_the_switchs(write):
    kernel = [
        f"2025-02-03T08:00:0{s}.5Z {text}"
        for s, to in ((1, "down"), (9, "up"))
        for text in (
            f"gpu-a.dc kernel: mlx5_core 0000:18:00.0 ens4: Link {to}",
            f"lf1 %LINK-3-UPDOWN: Interface Et3, changed state to {to}",
        )
    ]
    files = write("\n".join(kernel), "syslog"), RECORDS / "nccl-port-error.log"
    (fault,) = json.loads(show(*files, "--json"))["faults"]
    assert (fault["port"], fault["duration_s"], fault["also_on"]) == ("Et3", 8, [1, 5])
    assert f"{files[1]}:1: a down that coincides" in show(*files, "--unused")


@pytest.mark.parametrize("fabric", [RAIL, None])
def test_a_shut_at_either_end_is_no_fault(log, fabric):
    shut = [ios(1, "leaf0", "swp1", "administratively down"), ios(90, "leaf0", "swp1", "up")]
    merged = log(*shut, *nic("rail0", down_s=1.2, up_s=90), fabric=fabric)
    assert (merged.record.faults, len(merged.record.admin_downs)) == ((), 1)
    by_host = ["1 h0 systemd-networkd[7]: rail0: Link DOWN", ios(1.1, "leaf0", "swp1", "down")]
    assert not log(*by_host, fabric=fabric).record.faults
    assert brief(log(*shut, *nic("rail0", down_s=95, up_s=96), fabric=fabric))[0][1] == 1


def test_a_shut_bundle_takes_its_members_and_their_far_ends_with_it(log):
    lines = [junos(1, "ae0", admin="down(2)"), junos(200, "et-0/0/7"), junos(203, "et-0/0/7", "UP")]
    for n in (1, 2):
        lines += junos(1.5, f"et-0/0/{n}"), junos(60, f"et-0/0/{n}", "UP")
        lines += ios(1.6, "sw2", f"Et{n}", "down"), ios(60, "sw2", f"Et{n}", "up")
    assert brief(log(*lines)) == [("qfx:et-0/0/7", 3)]


def test_logical_and_management_ports_are_told_from_those_with_a_cable():
    without = """Vlan10 Po7 Bundle-Ether1 ae0 Eth-Trunk1 BAGG1 bond0 bond-storage peerlink irb.10
        Lo0 Tunnel1 gr-0/0/0 Vx1 nve1 swp1.100 et-0/0/1.0 Virtual-PPP7 Virtual-Access2 Ethernet-BP0
        veth1a2b cali12ab docker0 br-1a2b cni0 flannel.1 cilium_host tap100i0 vnet3 wg0 pf0vf1
        pf0hpf en3f0pf0sf0 enp59s0f0_3 ens1f0r1 Management1 Ma1 mgmt0 MgmtEth0/RP0/CPU0/0 fxp0
        re0:mgmt-0 MEth0/0/0 M-GigabitEthernet0/0/0 mgmt1/1/1 oob_net0"""
    cabled = """Ethernet0 Et1/1 eth0 eno1 enp24s0np0 enP22s22f0np0 ens1f0v1 swp1s0 et-0/0/1:2
        mge-0/0/1 100GE1/0/1 HGE1/0/1 Te1/1 Twe1/1 Fo1/1 ib0 ibp24s0 mlx5_0 p0 p2p1 em1 rail0
        ethernet-1/1 1/1/1"""
    assert [port for port in without.split() if not why_ignored(port)] == []
    assert [port for port in cabled.split() if why_ignored(port)] == []


def test_a_link_that_comes_up_at_boot_or_with_its_driver_is_no_fault(log, write):
    states = ((14.2, "down"), (17, "up"), (40, "down"), (42, "up"))
    dmesg = "\n".join(f"[{s:12.6f}] mlx5_core 0000:18:00.0 ens1: Link {to}" for s, to in states)
    assert [it.duration_ns for it in read_record(write(dmesg, "h0.log")).faults] == [2 * S]
    loaded = "0 h0 kernel: mlx5_core 0000:18:00.0 ens1: renamed from eth0"
    assert not log(loaded, *nic("ens1")).record.faults
    assert not log(loaded, nic("ens1")[0], nic("ens1", down_s=900)[0]).record.faults
    assert brief(log(loaded, *nic("ens2"))) == [("h0:ens2", 4)]
    assert brief(log(loaded, *nic("ens1", down_s=900, up_s=901))) == [("h0:ens1", 1)]
    restarted = "9 sw1 %SYS-5-RESTART: System restarted --"
    assert not log(ios(1, "sw1", "Gi0/1", "down"), restarted).record.faults


def test_downs_with_no_ups_logged_are_flaps_of_unknown_length():
    file = RECORDS / "junos-notice.log"
    shown = json.loads(show(file, "--json"))
    assert (shown["unknown_length"], shown["never_ended"], len(shown["faults"])) == (4, 0, 4)
    assert "unknown length 4," in " ".join(show(file).split())
    (source,) = yaml.safe_load(text := show(file, "--fit"))
    assert text.startswith("# the fit gives 4 flaps of unknown length")
    assert Random(**source).mix == Random(rate="1/h").mix


def test_a_down_is_a_hard_failure_only_if_its_up_would_have_been_logged(log):
    def lengths(*lines):
        return [length for _, length in brief(log(*lines))]

    down, again, up = (
        ios(s, "sw1", "Et1", to) for s, to in ((1, "down"), (60, "down"), (62, "up"))
    )
    assert lengths(down) == [None]
    assert lengths(down, again, up) == ["unknown", 2]
    assert lengths(down, again, ios(70, "sw1", "Et2", "up")) == ["unknown", None]
    assert lengths(*(ios(1, "sw1", f"Et{n}", "down") for n in range(8))) == [None] * 8
    assert lengths(*(ios(9 * n, f"sw{n}", "Et1", "down") for n in range(8))) == ["unknown"] * 8
    assert lengths(junos(1, "et-0/0/1")) == ["unknown"]
    assert lengths(junos(1, "et-0/0/1"), junos(9, "et-0/0/2", "UP")) == [None]
    assert lengths(junos(1, "et-0/0/1", admin="down(2)"), junos(90, "et-0/0/1")) == ["unknown"]
    assert lengths(junos(1, "et-0/0/1"), *nic("ens1")) == [4]
    nxos = "sw1 %ETHPORT-5-IF_DOWN_{}: Interface Ethernet1/1 is down ({})"
    still_down = nxos.format("LINK_FAILURE", "Link failure"), nxos.format("NONE", "None")
    assert lengths(f"1 {still_down[0]}", f"60 {still_down[1]}") == [None]


@settings(max_examples=60, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 3),
            st.integers(3000, 20_000),
            st.integers(1, 9000),
            st.sampled_from([(0,), (1,), (0, 1)]),
        ),
        min_size=1,
        max_size=12,
    ),
    st.booleans(),
)
def test_every_report_is_in_just_one_fault_and_ends_that_agree_give_the_true_count(flaps, cabled):
    builder, now_ms = RecordBuilder(), 0
    for link, quiet_ms, length_ms, sides in flaps:
        now_ms += quiet_ms
        for side in sides:
            end, line = RAIL.links[link].ends[side], len(builder.faults) + 1
            builder.faults.append(Outage(*end, (now_ms + 9 * side) * MS, length_ms * MS, line))
        now_ms += length_ms
    faults = one_fault_each(builder.finish("csv"), RAIL if cabled else None).record.faults
    lines = sorted(line for fault in faults for line in (fault.line, *fault.also_on))
    assert lines == [report.line for report in builder.faults]
    assert faults[0].start_ns == 0
    if not cabled or all(len(sides) == 2 for *_, sides in flaps):
        assert [fault.duration_ns for fault in faults] == [flap[2] * MS for flap in flaps]
