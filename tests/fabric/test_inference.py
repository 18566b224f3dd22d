"""Roles, labels and speeds inferred from any file's cabling, and the user's overrides."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.api import load_fabric
from testbed.campaign.plan import make_plan
from testbed.errors import InputError
from testbed.fabric.addresses import Addresses
from testbed.fabric.names import host_names, hosts_file
from testbed.fabric.reachability import check_runnable
from testbed.fabric.routes import Router, lookup
from testbed.fabric.uturns import UTurns
from testbed.spec.load import load_campaign
from tests.fabric.summaries import FIXTURES, roles, skip_reasons

PAIR = (FIXTURES / "pair.csv").read_text()


def bare_table(fabric):
    """A table of the cables alone, in the wrong order."""
    rows = (f"{link.ends[1]},{link.ends[0]}" for link in reversed(fabric.links))
    return "\n".join(["from,to", *rows])


@pytest.mark.parametrize("name", ["two-pods", "rail-only", "two-planes", "dual-tor", "mesh-3x3"])
def test_roles_pods_rails_and_planes_follow_from_the_cables_alone(imported, name):
    original = load_fabric(name)
    fabric = imported(bare_table(original))
    assert (fabric.nodes, fabric.nics) == (original.nodes, original.nics)


def test_tiers_follow_from_the_shape_where_names_say_nothing(imported):
    text = "graph { {a b} -- k; {c d} -- l; {k l} -- {p q}; {e f} -- m; m -- r; {p q r} -- z }"
    found = {name: node.role for name, node in imported(text).nodes.items()}
    assert [found[name] for name in "akpz"] == ["host", "leaf", "spine", "core"]


def test_a_leaf_without_hosts_is_not_taken_for_a_core(imported):
    assert imported("graph { {a b} -- k; {k l} -- {p q} }").nodes["l"].role == "leaf"


@pytest.mark.parametrize(
    ("name", "role"),
    [("gpu-leaf1", "leaf"), ("leaf1-gpu2", "host"), ("Super-Spine3", "core"), ("core-sw1", "core")],
)
def test_the_last_known_word_of_a_name_gives_its_role(imported, name, role):
    assert imported(f'graph {{ "{name}" -- tor1 -- h1 }}').nodes[name].role == role


def test_a_switch_that_is_named_for_its_network_is_no_gpu_host(imported):
    nodes = "{gpu1: {kind: linux}, gpu2: {kind: linux}, gpu-rail1: {kind: nokia_srlinux}}"
    links = "".join(f"    - endpoints: [gpu{n}:eth1, gpu-rail1:e1-{n}]\n" for n in (1, 2))
    assert imported(f"topology:\n  nodes: {nodes}\n  links:\n{links}").hosts == ["gpu1", "gpu2"]


def test_the_users_overrides_win_over_what_is_inferred(imported):
    overrides = {"roles": {"t*": "core", "beta": "skip"}, "rails": {"left": 7}, "pods": {"*": 3}}
    fabric = imported(PAIR, **overrides)
    assert roles(fabric) == {"host": 1, "leaf": 2, "core": 1}
    assert fabric.nodes["left"].labels == {"role": "leaf", "pod": 3, "rail": 7}
    assert "beta: roles says to skip it" in fabric.skipped
    with pytest.raises(InputError, match='no node matches "lfet"; did you mean "left"'):
        imported(PAIR, roles={"lfet": "leaf"})


def test_a_table_of_devices_gives_roles(imported, write):
    devices = write("Hostname;Type\nA;Server\nb;ToR\nc;Pdu\nd;Server", "devices.csv")
    fabric = imported("from,to\na,b\na,c\nd,b", devices=str(devices))
    assert roles(fabric) == {"host": 2, "leaf": 1}
    assert skip_reasons(fabric) == {"part of the management network": 1}


@pytest.mark.parametrize(
    ("host", "trunk", "options", "mbit", "scale"),
    [
        ("100G", "400GbE", {}, (20, 80), 5_000),
        ("25000", '"100,000"', {}, (20, 80), 1_250),
        ("4xFDR10", "4xFDR", {"rate": "5Mbit"}, (5, 7), 8_000),
        ("HDR100", "4xNDR", {"rate": "5Mbit"}, (5, 20), 20_000),
        ("100", "400", {"speed_unit": "Mbit"}, (100, 400), 1),
        ("400G", "1G", {}, (40, 0.1), 10_000),
        ("100GBASE-SR4", "", {}, (20, 20), 5_000),
    ],
)
def test_speeds_are_scaled_down_and_keep_their_ratios(imported, host, trunk, options, mbit, scale):
    fabric = imported(f"from,to,speed\nh1,leaf,{host}\nleaf,spine,{trunk}", **options)
    assert (tuple(link.rate_bps / 1e6 for link in fabric.links), fabric.scale) == (mbit, scale)


@pytest.mark.parametrize(
    ("rows", "gbit", "note"),
    [
        (
            "h1,leaf,100G h2,leaf, leaf,spine1,800G leaf,spine2,800G",
            [100, 100, 800, 800],
            "1 host-leaf cable had no speed, and got 100Gbit, the usual one in that tier",
        ),
        (
            "h1,leaf,100G h2,leaf,100G leaf,spine1,800G leaf,spine2,",
            [100, 100, 800, 800],
            "1 leaf-spine cable had no speed, and got 800Gbit, the usual one in that tier",
        ),
        (
            "h1,leaf,400G h1,leaf,400G h2,leaf, h2,leaf, h3,leaf,100G h4,leaf,",
            [400, 400, 400, 400, 100, 100],
            "2 host-leaf cables had no speed, and got 400Gbit, the usual one in that tier",
        ),
        (
            "h1,leaf,100G leaf,spine, spine,core1,800G spine,core2,800G",
            [100, 100, 800, 800],
            "1 leaf-spine cable had no speed, nor has any in that tier; "
            "100Gbit is assumed, as for host-leaf",
        ),
        (
            "h1,leaf, leaf,spine,400G spine,core1,800G spine,core2,800G",
            [400, 400, 800, 800],
            "1 host-leaf cable had no speed, nor has any in that tier; "
            "400Gbit is assumed, as for leaf-spine",
        ),
    ],
)
def test_a_blank_speed_takes_its_own_tier_s_and_says_so(imported, rows, gbit, note):
    fabric = imported("\n".join(["from,to,speed", *rows.split()]))
    assert [fabric.speed_of(link) / 1e9 for link in fabric.links] == gbit
    assert note in fabric.notes


def test_every_link_can_be_named_whatever_its_nodes_are_called(imported):
    fabric = imported("node,port,peer,peer port\nh:1,et-0/0/1:3,a--leaf,1\na--leaf,2,my spine,1")
    assert [link.name for link in fabric.links] == ["h_1:et-0/0/1:3", "a--leaf:2"]
    assert [fabric.port(link.name).link for link in fabric.links] == fabric.links


def test_a_host_named_localhost_does_not_take_the_loopback_s_name(imported):
    fabric = imported("graph { localhost -- leaf -- h1 }")
    assert "127.0.0.1 localhost\n" in hosts_file(host_names(fabric, Addresses(fabric)))


def test_a_cable_between_hosts_is_left_out_beside_switches(imported):
    fabric = imported("graph { h1 -- leaf -- h2; h1 -- h2 }")
    assert fabric.skipped == ["h1 to h2: from host to host, and only switches forward"]


@pytest.mark.parametrize(
    ("cabling", "says"),
    [
        ("{h1 h2} -- leaf1; h3 -- leaf2", "no path through switches joins h1 to h3"),
        ("h1 -- leaf1 -- h2 -- leaf2 -- h3", "no path through switches joins h1 to h3"),
        ("leaf1 -- spine1", "a lab needs two hosts, and this fabric has none"),
        ("h1 -- leaf1; " * 33 + "h2 -- leaf1", "h1 is past the limit of 32 ports"),
    ],
)
def test_a_fabric_that_no_lab_could_run_is_refused_by_name(imported, plan_of, cabling, says):
    with pytest.raises(InputError, match=says):
        plan_of(imported(f"graph {{ {cabling} }}"))


def test_a_campaign_finds_the_file_beside_itself_and_records_how_it_was_read(write):
    write(PAIR, "cables.yaml")
    text = "topology: cables.yaml\ndetectors: carrier\nduration: 1s"
    file = load_campaign(write(text), ["topology.rate=10Mbit", "topology.slice=2"])
    assert make_plan(file).fabric.scale == 10_000
    assert load_campaign(write(json.dumps(file.campaign.as_written()))).campaign == file.campaign


def pairs(lower, upper, **sizes):
    return st.lists(st.tuples(st.sampled_from(lower), st.sampled_from(upper)), **sizes)


@settings(max_examples=60)
@given(
    pairs(["h1", "h2", "h3", "h4"], "abcd", min_size=4, max_size=9),
    pairs("abcde", "cdefg", max_size=9),
)
def test_any_cabling_that_a_lab_accepts_has_routes_to_every_address(imported, access, trunks):
    text = "; ".join(f"{a} -- {b}" for a, b in [*access, *trunks, ("h1", "a"), ("h2", "b")])
    fabric = imported(f"graph {{ node [role=switch]; {{node [role=host] h1 h2 h3 h4}} {text} }}")
    try:
        check_runnable(fabric)
    except InputError:
        return
    router = Router(fabric)
    for node in fabric.nodes:
        UTurns(router, node).routes_while_dead(frozenset(), router.table(node))
    for block in router.addresses.blocks:
        for host, address in block.members.items():
            holders = set(fabric.hosts) - {host}
            for _ in fabric.nodes:
                hops = (port for n in holders for port in lookup(router.table(n), address).hops)
                holders = {port.neighbour for port in hops} - {host}
                assert holders.isdisjoint(fabric.hosts)
            assert not holders


def test_a_port_heading_goes_with_the_node_that_it_names(imported):
    rows = "tor1-node01,tor1,swp7,ens1\ntor1-node02,tor1,swp8,ens1\n"
    fabric = imported("Host,Switch,Switch Port,Host Port\n" + rows)
    assert fabric.hosts == ["tor1-node01", "tor1-node02"]
    assert list(map(str, fabric.links[0].ends)) == ["tor1-node01:ens1", "tor1:swp7"]
