from itertools import combinations

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.fabric.generators import generate
from testbed.fabric.reachability import is_last_path
from testbed.faults.wear import wear
from testbed.monitor.drainer import Drainer
from testbed.monitor.sensor import Sensor
from testbed.node.drains import Drains
from testbed.spec.topology import Mesh, Rail

FABRICS = [
    generate(spec)
    for spec in (
        Rail(hosts=4, rails=2, pods=2, spines=2),
        Rail(hosts=3, rails=2, spines=0),
        Mesh(rows=2, columns=3),
    )
]


def connected_pairs(fabric, dead):
    graph = nx.Graph([end.node for end in link.ends] for link in fabric.links if link not in dead)
    graph.add_nodes_from(fabric.nodes)
    switches = list(filter(fabric.forwards, fabric.nodes))
    pairs = combinations(fabric.hosts, 2)
    return {pair for pair in pairs if nx.has_path(graph.subgraph([*switches, *pair]), *pair)}


@given(st.sampled_from(FABRICS), st.data())
def test_a_link_is_the_last_path_exactly_if_losing_it_disconnects_two_hosts(fabric, data):
    links = st.sampled_from(fabric.links)
    dead, link = data.draw(st.frozensets(links, max_size=5)), data.draw(links)
    assert is_last_path(fabric, dead, link) == (
        connected_pairs(fabric, dead) != connected_pairs(fabric, dead | {link})
    )


def test_a_drained_link_is_used_again_for_as_long_as_it_is_the_last_path():
    drains, (first, second) = Drains(FABRICS[0]), (port.link for port in FABRICS[0].ports["h0"])
    assert not drains.allows(first, frozenset([second]))
    assert drains.allows(first, frozenset())
    drains.set(first, True)
    assert drains.avoided(frozenset()) == {first}
    assert not drains.allows(second, frozenset())
    assert not drains.allows(second, frozenset([second]))
    assert drains.avoided(frozenset([second])) == {second}
    drains.set(first, False)
    assert not drains.avoided(frozenset())


@given(st.sampled_from(FABRICS), st.data())
def test_no_drains_disconnect_two_hosts_that_the_dead_links_alone_do_not(fabric, data):
    links, drains = st.sampled_from(fabric.links), Drains(fabric)
    for link in data.draw(st.lists(links, max_size=6)):
        drains.set(link, True)
    dead = data.draw(st.frozensets(links, max_size=3))
    assert connected_pairs(fabric, drains.avoided(dead)) == connected_pairs(fabric, dead)


@pytest.mark.parametrize(("policy", "last"), [("route-around", "lift"), ("disable", None)])
def test_errors_must_last_to_drain_a_link_and_only_route_around_is_lifted(policy, last):
    ends, drainer = FABRICS[0].ends(FABRICS[0].links[0]), Drainer(policy)
    sensors = [Sensor(port, 1) for port in ends]

    def read(ber):
        worn = wear("dirt", 0, "tx", ber, 4e11)
        readings = (it.read(1, its, True, 1) for it, its in zip(sensors, worn, strict=True))
        order = list(map(drainer.on_reading, ends, readings))[-1]
        return order and ("lift" if order.lifted else "drain")

    assert list(map(read, [1e-12, 1e-4, 1e-12, 1e-4, 1e-4])) == [None] * 4 + ["drain"]
    assert list(map(read, [1e-12] * 8)) == [None] * 7 + [last]
