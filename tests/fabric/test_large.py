"""Three tiers, SuperPODs, and slices of them."""

import networkx as nx
import pytest

from testbed.api import InputError, load_fabric
from testbed.fabric.routes import Router
from tests.fabric.summaries import roles

THREE_TIERS = {"kind": "three-tier", "hosts": 8, "rails": 2, "pods": 4, "cores": 4, "uplinks": 2}


@pytest.mark.parametrize(
    ("gpus", "switches", "links"),
    [
        (1024, [32, 16], 2048),
        (2048, [64, 32], 4096),
        (4096, [128, 128, 64], 12_288),
        (8192, [256, 256, 128], 24_576),
    ],
)
def test_a_superpod_has_nvidia_s_counts_and_fills_every_port(gpus, switches, links):
    fabric = load_fabric({"kind": "superpod", "gpus": gpus})
    assert (list(roles(fabric).values()), len(fabric.links)) == ([gpus // 8, *switches], links)
    assert {len(ports) for ports in fabric.ports.values()} == {8, 64}
    assert fabric.speed_of(fabric.links[-1]) == 400 * 10**9


def test_traffic_between_groups_spreads_over_all_the_cores_and_avoids_a_dead_link():
    fabric = load_fabric(THREE_TIERS)
    router = Router(fabric)

    def over_cores(dead):
        shares = router.spread("h0", router.addresses.of("h7", 0), frozenset(dead))
        return {port.node: share for port, share in shares.items() if "core" in port.node}

    assert over_cores([]) == {f"core{n}": 0.25 for n in range(4)}
    assert over_cores([fabric.port("core0--spine2").link]).keys() == {"core1", "core2", "core3"}
    assert len(router.spread("h0", router.addresses.of("h2", 0))) == 6  # its own group's spines


def test_each_plane_has_its_own_cores():
    fabric = load_fabric(THREE_TIERS | {"planes": 2})
    trunks = (link.ends for link in fabric.links if not fabric.is_access(link))
    assert all(fabric.nodes[a.node].plane == fabric.nodes[b.node].plane for a, b in trunks)
    assert roles(fabric)["core"] == 8


@pytest.mark.parametrize("hosts", [["h0", "h1"], ["h0", "h2"], ["h1", "h7"], ["h0", "h3", "h4"]])
def test_a_slice_has_exactly_the_shortest_paths_between_its_hosts_nics(hosts):
    whole, part = load_fabric(THREE_TIERS), load_fabric(THREE_TIERS | {"slice": hosts})
    switches = whole.graph.subgraph(set(whole.nodes) - set(whole.hosts))
    leaves = [leaf for host in hosts for leaf in whole.leaves_of(host)]
    paths = (path for a in leaves for b in leaves for path in nx.all_shortest_paths(switches, a, b))
    expected = {frozenset(hop) for path in paths for hop in nx.utils.pairwise(path)}
    assert {frozenset(e[:2]) for e in part.graph.edges if e[0] not in hosts} == expected
    assert part.hosts == hosts
    assert all(whole.port(link.name).link.ends == link.ends for link in part.links)


@pytest.mark.parametrize(
    ("wanted", "hosts"),
    [(2, "h0 h1"), ({"hosts": 2, "placement": "scattered"}, "h0 h4"), ("h[1-2],*7", "h1 h2 h7")],
)
def test_a_slice_s_hosts_are_counted_or_matched(wanted, hosts):
    assert load_fabric(THREE_TIERS | {"slice": wanted}).hosts == hosts.split()


def test_a_width_keeps_fewer_of_the_equal_paths():
    fabric = load_fabric(THREE_TIERS | {"slice": {"hosts": ["h0", "h7"], "width": 1}})
    assert roles(fabric) == {"host": 2, "leaf": 4, "spine": 2, "core": 1}


def test_a_slice_prefers_hosts_that_have_all_their_nics(imported):
    assert imported("graph { h1 -- leaf1; {h2 h3} -- {leaf1 leaf2} }", slice=2).hosts == [
        "h2",
        "h3",
    ]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"slice": 9}, "only 8 hosts"),
        ({"slice": ["h0", "h88"]}, 'no host matches "h88"'),
        ({"slice": ["h0"]}, "at least two hosts"),
        ({"uplinks": 3}, "cannot share 4 cores evenly"),
        ({"groups": 5}, "4 pods cannot fill 5 groups"),
        ({"cores": 10**9, "uplinks": 10**9}, "past the limit"),
    ],
)
def test_a_shape_that_cannot_be_is_refused(change, says):
    with pytest.raises(InputError, match=says):
        load_fabric(THREE_TIERS | change)
