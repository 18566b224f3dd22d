"""The detour on every node of a fabric, with tables in memory in place of the kernel's."""

from functools import cache
from itertools import permutations
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.fabric.generators import generate
from testbed.fabric.routes import HEALTHY, Router, lookup
from testbed.node.response import detour, reroute
from testbed.spec.topology import LeafSpine, Mesh, Rail

SPECS = {
    "smallest-mesh": Mesh(rows=2, columns=2),
    "mesh": Mesh(rows=3, columns=4),
    "rail": Rail(hosts=3, rails=3),
    "one-spine": Rail(hosts=3, rails=2, spines=1),
    "pods": Rail(rails=2, pods=2),
    "three-pods": Rail(hosts=3, rails=3, pods=3, spines=3),
    "leaf-spine": LeafSpine(leaves=3),
}


class MemoryFib:
    def __init__(self, table):
        self.table, self.arrivals = table, {}

    def prepare(self, table):
        return SimpleNamespace(new=table)

    def apply(self, change):
        return self.install(change.new)

    def install(self, table):
        self.table = table
        return True

    def add_ingress_table(self, port):
        return self.arrivals.setdefault(port, MemoryFib({}))

    def hops(self, address, came_in_by):
        first = self.arrivals[came_in_by].table if came_in_by in self.arrivals else {}
        return (lookup(first, address) or lookup(self.table, address)).hops


class Nodes:
    def __init__(self, spec, response=detour, fabric=None):
        self.router = router = Router(fabric or generate(spec))
        self.fabric = router.fabric
        self.tables = {node: MemoryFib(router.table(node)) for node in self.fabric.nodes}
        self.responses = {
            node: response(node, router, its, lambda dead: None)
            for node, its in self.tables.items()
        }

    def paths(self, source, destination, rail, dead):
        """Every list of ports that a packet may leave by, until it arrives or is lost."""
        address, found, open_paths = self.router.addresses.of(destination, rail), set(), [()]
        for path in open_paths:
            assert len(set(path)) == len(path), "a routing loop"
            if path and (path[-1].link in dead or path[-1].neighbour == destination):
                found.add(path)
                continue
            came_in_by = self.fabric.peer(path[-1]) if path else None
            node = came_in_by.node if came_in_by else source
            assert not path or self.fabric.forwards(node)
            if not (hops := self.tables[node].hops(address, came_in_by)):
                found.add(path)
            open_paths += [(*path, hop) for hop in hops]
        return found

    def flows(self):
        pairs = permutations(self.fabric.hosts, 2)
        return [(a, b, rail) for a, b in pairs for rail in (None, *range(self.fabric.rails_of(b)))]

    def assert_repaired(self, link):
        """A packet may be lost only at a node from which no path is left."""
        dead = frozenset([link])
        for source, destination, rail in self.flows():
            for path in self.paths(source, destination, rail, dead):
                assert link not in [port.link for port in path]
                last = path[-1].neighbour if path else source
                assert last == destination or not self.router.hops(last, destination, rail, dead)


@cache
def shared(name):
    return Nodes(SPECS[name])


@pytest.mark.parametrize("name", SPECS)
@pytest.mark.parametrize("step", ["local_repair", "converge"])
def test_any_one_link_is_repaired_without_a_loop_when_only_its_ends_know(name, step):
    nodes = Nodes(SPECS[name])
    for link in nodes.fabric.links:
        ends = [nodes.responses[end.node] for end in link.ends]
        for response in ends:
            getattr(response, step)(frozenset([link]), HEALTHY)
        nodes.assert_repaired(link)
        for response in ends:
            response.converge(HEALTHY, HEALTHY)


def test_without_u_turns_a_clos_would_loop():
    nodes = Nodes(SPECS["rail"], reroute)
    link = nodes.fabric.port("h0:rail1").link
    for end in link.ends:
        nodes.responses[end.node].converge(frozenset([link]), HEALTHY)
    with pytest.raises(AssertionError, match="a routing loop"):
        nodes.assert_repaired(link)


def test_a_leaf_has_u_turn_routes_for_single_addresses_only_of_its_own_hosts():
    nodes = Nodes(Rail(hosts=6, rails=2, pods=2))
    prefixes = {prefix for it in nodes.tables["leaf0"].arrivals.values() for prefix in it.table}
    hosts = {nodes.router.addresses.holder(it.address)[0] for it in prefixes if it.length == 32}
    assert hosts == {"h0", "h1", "h2"}


def test_on_a_mesh_the_ends_reach_each_other_through_their_common_neighbours():
    nodes = Nodes(Mesh())
    dead = frozenset([nodes.fabric.port("h4--h5").link])
    nodes.responses["h4"].local_repair(dead, HEALTHY)
    routes = {tuple(port.neighbour for port in path) for path in nodes.paths("h4", "h5", 0, dead)}
    assert routes == {(common, "h5") for common in ("h1", "h2", "h7", "h8")}


@given(st.sampled_from(list(SPECS)), st.data())
def test_the_repair_holds_however_far_the_report_has_spread(name, data):
    nodes = shared(name)
    link = data.draw(st.sampled_from(nodes.fabric.links))
    informed = data.draw(st.sets(st.sampled_from(list(nodes.fabric.nodes))))
    informed |= {end.node for end in link.ends}
    for node, response in nodes.responses.items():
        response.converge(frozenset([link] if node in informed else []), HEALTHY)
    nodes.assert_repaired(link)


@given(st.sampled_from(list(SPECS)), st.data())
def test_once_views_agree_traffic_that_has_a_path_goes_where_reroute_sends_it(name, data):
    nodes = shared(name)
    dead = data.draw(st.frozensets(st.sampled_from(nodes.fabric.links), max_size=5))
    for response in nodes.responses.values():
        response.converge(dead, HEALTHY)
    for source, destination, rail in nodes.flows():
        paths = nodes.paths(source, destination, rail, dead)
        if nodes.router.hops(source, destination, rail, dead):
            for port in {port for path in paths for port in path}:
                assert port in nodes.router.hops(port.node, destination, rail, dead)
