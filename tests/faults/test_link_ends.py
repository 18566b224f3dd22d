"""Which reports count as one fault when no cabling says where a link's two ends are."""

import json

import pytest

from testbed.faults.traces.coincidence import OTHER_END
from testbed.faults.traces.link_ends import one_fault_each
from testbed.faults.traces.read import read_record
from testbed.spec.units import MS

ENDS = ["leaf0,swp1,0.5,3", "h0,ens1,0.506,3"]


@pytest.fixture
def table(write):
    return lambda rows: write("\n".join(["node,port,start,duration_s", *rows]), "f.csv")


def merge(file):
    return one_fault_each(read_record(file), None)


def each(row, count=4):
    return [row.format(number) for number in range(count)]


ONE_LINK_EACH = {
    "a switch and a NIC": (ENDS, 1),
    "two switches": (["leaf0,swp1,0.5,3", "spine0,swp9,0.4,3.2"], 1),
    "a clock that is off": (["leaf0,swp1,0.5,0.1", "h0,ens1,2,0.1"], 1),
    "clocks of whole seconds": (["leaf0,swp1,0,2", "h0,ens1,1,1"], 1),
    "a link that never returns": (["leaf0,swp1,0.5,", "h0,ens1,0.6,"], 1),
    "a burst": (each("leaf0,swp1,0.{}0,0.01") + each("h0,ens1,0.{}1,0.01"), 4),
    "a burst with a report lost": (each("leaf0,swp1,{}.5,0.1") + each("h0,ens1,{}.6,0.1", 3), 4),
    "a switch and its hosts": (each("leaf0,swp{},0.5,3") + each("h{},ens1,0.6,3"), 4),
    "a host and its switches": (each("leaf{},swp1,0.5,3") + each("h0,ens{},0.6,3"), 4),
    "links a moment apart": ([*ENDS, "leaf1,swp1,1,3", "h1,ens1,1.01,3"], 2),
    "links of unlike lengths": ([*ENDS, "leaf1,swp1,0.5,9", "h1,ens1,0.51,9"], 2),
    "beside an unlike flap": ([*ENDS, "leaf1,swp1,0.5,9"], 2),
}
SEPARATE = {
    "two ports of one device": ["leaf0,swp1,0.5,3", "leaf0,swp2,0.5,3"],
    "one device by two names": ["leaf0,swp1,0.5,3", "LEAF0.example.com,swp2,0.5,3"],
    "two NICs": each("h{},enp24s0np0,0.5,3", 2),
    "unlike lengths": ["leaf0,swp1,0.5,0.3", "h0,ens1,0.5,1.2"],
    "long flaps whose ups differ": ["leaf0,swp1,0.5,600", "h0,ens1,2,601"],
    "one that never returns": ["leaf0,swp1,0.5,0.1", "h0,ens1,0.5,"],
    "downs far apart": ["leaf0,swp1,0.5,60", "h0,ens1,3.5,57"],
    "whole nodes": each("h{},,0.5,3", 2),
    "a switch's own ports": each("leaf0,swp{},0.5,3"),
    "a dead switch's hosts": each("h{},eth1,0.5,3"),
    "a dead switch's neighbours": each("h{},ens1,0.5,3") + each("spine{},swp1,0.5,3"),
    "a rail's switches": each("leaf0,swp{},0.5,3") + each("leaf1,swp{},0.5,3"),
    "neighbours that return by turns": [*each("spine{0},swp1,0.5,6{0}0"), "spine9,swp1,0.5,600"],
}


@pytest.mark.parametrize("case", ONE_LINK_EACH)
def test_a_flap_that_both_ends_report_is_one_fault_at_the_switchs_end(table, case):
    rows, flaps = ONE_LINK_EACH[case]
    found = merge(table(rows))
    record, merged = found.record, found.merged
    assert (len(record.faults), merged) == (flaps, len(rows) - flaps)
    assert all(fault.node.startswith("leaf") for fault in record.faults)
    assert len(record.unused[OTHER_END]) == merged


@pytest.mark.parametrize("case", SEPARATE)
def test_separate_flaps_stay_apart(table, case):
    record = read_record(table(SEPARATE[case]))
    assert len(record.faults) == len(SEPARATE[case])
    assert one_fault_each(record, None).record == record


def test_a_crowd_that_may_hold_both_ends_is_owned_up_to(table):
    (note,) = merge(table(SEPARATE["a rail's switches"])).notes()
    assert note.startswith("8 of the reports")
    assert not list(merge(table(SEPARATE["a switch's own ports"])).notes())


def test_a_nics_rdma_name_is_the_same_fault_as_both_ends(table):
    found = merge(table([*ENDS, "h0,mlx5_0,0.51,3"]))
    assert [(fault.port, fault.also_on) for fault in found.record.faults] == [("swp1", (3, 4))]
    assert (found.merged, found.merged_by["nic_coincidence"], found.doubtful) == (1, 1, 0)


def test_a_link_keeps_one_name_whichever_end_reports_first(table):
    rows = ["h0,ens1,0.4,3", "leaf0,swp1,0.5,3", "leaf0,swp1,10.4,3", "h0,ens1,10.5,3"]
    faults = merge(table(rows)).record.faults
    found = [(fault.location, fault.start_ns / MS) for fault in faults]
    assert found == [("leaf0:swp1", 0), ("leaf0:swp1", 10_000)]


def test_show_and_its_fit_count_a_flap_once_and_say_so(testbed, table):
    file = table([*ENDS, "leaf1,swp1,86399.5,1"])
    shown = json.loads(testbed("trace", "show", file, "--json").stdout)
    assert (len(shown["faults"]), shown["merged"], shown["fit"]["rate"]) == (2, 1, "2/day")
    assert shown["assumptions"][0].startswith("2 reports are merged in pairs into 1")
    assert testbed("trace", "show", file, "--fit").stdout.startswith("# 2 reports are merged")
