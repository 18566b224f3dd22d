from collections import Counter

import networkx as nx
import pytest

from testbed.errors import InputError
from testbed.fabric.addresses import Addresses
from testbed.fabric.generators import generate
from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.fabric.ideal import ideal_step_ns
from testbed.spec.topology import LeafSpine, Rail


def test_nic_n_of_every_host_in_a_pod_meets_on_one_leaf():
    fabric = generate(Rail(hosts=6, rails=4, pods=2, spines=3, spine_rate="40Mbit"))
    graph = fabric.graph
    assert Counter(dict(graph.nodes(data="role")).values()) == {"host": 6, "leaf": 8, "spine": 3}
    assert set(graph["leaf5"]) == {"h3", "h4", "h5", "spine0", "spine1", "spine2"}
    assert graph.nodes["leaf5"] == {"role": "leaf", "pod": 1, "rail": 1}
    assert fabric.port("h4:rail1").neighbour == "leaf5"
    assert Counter(rate for *_, rate in graph.edges(data="rate_bps")) == {20e6: 24, 40e6: 24}


def test_without_spines_only_hosts_join_the_rails():
    graph = generate(Rail(spines=0)).graph
    assert nx.is_connected(graph)
    assert graph.subgraph(f"leaf{n}" for n in range(4)).number_of_edges() == 0


def test_a_leaf_spine_host_has_one_nic_on_its_racks_leaf():
    fabric = generate(LeafSpine(hosts=5, leaves=2))
    leaves = [[port.neighbour for port in fabric.ports[host]] for host in fabric.hosts]
    assert leaves == [["leaf0"]] * 3 + [["leaf1"]] * 2


def test_a_link_goes_by_either_end_or_by_its_nodes():
    fabric = generate(Rail())
    names = ["h2:rail1", "leaf1:swp3", "h2--leaf1", "leaf1 -- h2"]
    assert [(port.link.name, port.node) for port in map(fabric.port, names)] == [
        ("h2:rail1", node) for node in ("h2", "leaf1", "h2", "leaf1")
    ]


def test_parallel_cables_stay_apart():
    cables = [Cabling(End("a", port), End("b", port), 10**6) for port in "xy"]
    fabric = Fabric([Node("a", "leaf"), Node("b", "spine")], cables)
    assert fabric.graph.number_of_edges("a", "b") == 2
    with pytest.raises(InputError, match="ambiguous: name one of a:x, a:y"):
        fabric.port("a--b")


def test_addresses_are_distinct_even_on_a_leaf_of_over_255_hosts():
    fabric = generate(Rail(hosts=600, rails=2, pods=2))
    plan = Addresses(fabric)
    assert len({plan.of(host, rail) for host in fabric.hosts for rail in (0, 1, None)}) == 1800


def test_the_ideal_step_is_the_rings_bytes_at_the_slowest_links_rate():
    seconds = 2 * 3 / 4 * 2**20 * 8 / 100e6 * 1514 / 1448
    one_rail = generate(Rail(rails=1, rate="100Mbit", mtu=1500))
    assert ideal_step_ns(one_rail, 2**20) == pytest.approx(seconds * 1e9)
    thin_spines = generate(Rail(rails=4, pods=2, rate="100Mbit", spine_rate="50Mbit", mtu=1500))
    assert ideal_step_ns(thin_spines, 2**20) == pytest.approx(seconds * 1e9 / 4 * 2)
