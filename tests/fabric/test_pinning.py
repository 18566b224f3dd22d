"""A pinned host's traffic on a rail keeps to that rail's NIC, whatever is believed dead."""

from itertools import permutations

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from testbed.fabric.generators import generate
from testbed.fabric.routes import Router
from testbed.node.drains import Drains
from testbed.spec.topology import Rail
from tests.fabric.test_routes import paths

SPECS = (
    Rail(hosts=3, rails=3),
    Rail(hosts=3, spines=0),
    Rail(rails=2, pods=2),
    Rail(hosts=3, rails=2, tors=2),
    Rail(rails=2, planes=2, pods=2),
)
FABRICS = [(fabric := generate(spec)).with_pins(fabric.hosts) for spec in SPECS]


@st.composite
def views(draw):
    fabric = draw(st.sampled_from(FABRICS))
    return fabric, draw(st.frozensets(st.sampled_from(fabric.links), min_size=1, max_size=5))


@given(views())
def test_a_packet_arrives_exactly_when_the_two_nics_are_joined_and_uses_no_other(view):
    fabric, dead = view
    router = Router(fabric)
    tables = {node: router.table(node, dead) for node in fabric.nodes}
    for source, destination in permutations(fabric.hosts, 2):
        for rail in range(fabric.rails):
            own = {p.link for host in (source, destination) for p in fabric.nic_ports(host, rail)}
            allowed = {link for link in fabric.links if link in own or not fabric.is_access(link)}
            graph = nx.Graph([end.node for end in link.ends] for link in allowed - dead)
            graph.add_nodes_from(fabric.nodes)
            found = paths(tables, router, source, router.addresses.of(destination, rail))
            arrived = {bool(path) and path[-1].neighbour == destination for path in found}
            assert arrived == {nx.has_path(graph, source, destination)}
            assert {port.link for path in found for port in path} <= allowed - dead


@given(views())
def test_under_failover_the_routes_are_those_of_an_unpinned_fabric(view):
    fabric, dead = view
    loose, free = Router(fabric.with_pins(fabric.pinned, hold=False)), Router(fabric.with_pins(()))
    for node in fabric.nodes:
        assert loose.table(node, dead) == free.table(node, dead)
        assert loose.table(node) == Router(fabric).table(node)


def test_a_pinned_nics_only_link_is_not_drained_but_an_uplink_or_a_second_port_is():
    def allows(fabric, name):
        return Drains(fabric).allows(fabric.port(name).link, frozenset())

    two_pods, dual_tor = FABRICS[2], FABRICS[3]
    assert not allows(two_pods, "h0:rail1")
    assert allows(two_pods.with_pins(two_pods.pinned, hold=False), "h0:rail1")
    assert allows(two_pods, "leaf0--spine0")
    assert allows(dual_tor, "h0:rail1a")
