"""A table that is worked out from what a view changes forwards as one worked out in full does."""

from ipaddress import IPv4Interface
from random import Random

import pytest

from testbed.fabric.addressing import Addressing
from testbed.fabric.generators import generate
from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.fabric.next_hops import ELSEWHERE
from testbed.fabric.routes import HEALTHY, Router, lookup
from testbed.spec.topology import LeafSpine, Mesh, Mininet, Rail, SuperPod, ThreeTier
from tests.fabric.full_routes import FullRouter

SPECS = {
    "rail": Rail(hosts=3, rails=3),
    "rail-only": Rail(hosts=3, spines=0),
    "pods": Rail(hosts=8, rails=2, pods=4),
    "dual-tor": Rail(hosts=3, rails=2, tors=2, pods=3),
    "planes": Rail(hosts=3, rails=2, planes=2, pods=3),
    "three-tier": ThreeTier(hosts=4, rails=2, pods=4, spines=2),
    "leaf-spine": LeafSpine(hosts=6, leaves=5, spines=1),
    "tree": Mininet(topo="tree,3,2"),
    "mesh": Mesh(rows=3, columns=4),
}


def tangled(random):
    """Hosts with one to four NICs on any leaves, parallel cables, and perhaps islands."""
    hosts, switches = [f"h{n}" for n in range(6)], [f"s{n}" for n in range(8)]
    width = random.choice([1, 2])
    pairs = [
        (host, random.choice(switches[:6]))
        for host in hosts
        for _ in range(width * random.randint(1, 4 // width))
    ]
    pairs += [random.sample(switches, 2) for _ in range(random.randint(3, 12))]
    nodes = [Node(name, "host") for name in hosts] + [Node(name, "leaf") for name in switches]
    cables = (Cabling(End(a, f"p{n}"), End(b, f"p{n}"), 10**7) for n, (a, b) in enumerate(pairs))
    return Fabric(nodes, cables, ports_per_nic=width)


def variants(fabric, random):
    """The fabric as it is, with pins that hold or do not, and with addresses moved."""
    some = random.sample(fabric.hosts, len(fabric.hosts) // 2)
    moved = {p.id: IPv4Interface((0xC0A80000 + 2 * p.id, 31)) for p in fabric.ports[some[0]]}
    yield fabric
    yield fabric.with_pins(fabric.hosts)
    yield fabric.with_pins(fabric.hosts, hold=False)
    yield fabric.with_pins(some).with_addressing(Addressing(ports=moved))


def any_view(fabric, random):
    """A few links, and at times all the links of a node too."""
    dead = set(random.sample(fabric.links, random.choice([1, 1, 2, 3, 6])))
    if random.random() < 0.25:
        dead |= {port.link for port in fabric.ports[random.choice(list(fabric.nodes))]}
    return frozenset(dead)


def forwarding(router, node, table):
    """The route to each address of the other hosts. None if its packets are dropped."""
    others = (it for it in router.addresses if router.addresses.holder(it)[0] != node)
    return {it: route if (route := lookup(table, it)) and route.hops else None for it in others}


def assert_same_forwarding(fabric, random, views):
    router, full = Router(fabric), FullRouter(fabric)
    for dead in (any_view(fabric, random) for _ in range(views)):
        doubted = frozenset(it for it in fabric.links if it in dead and random.random() < 0.7)
        for node in fabric.nodes:
            assert router.table(node) == full.table(node)
            table, wanted = router.table(node, dead), forwarding(full, node, full.table(node, dead))
            assert forwarding(router, node, table) == wanted
            assert dead.isdisjoint(hop.link for route in table.values() for hop in route.hops)

            usual = forwarding(router, node, router.table(node, frozenset([ELSEWHERE])))
            stranded = [
                address for address, route in wanted.items() if usual[address] and not route
            ]
            assert router.may_strand(dead) or not stranded
            earlier = forwarding(full, node, full.table(node, dead - doubted)) if stranded else {}
            kept = {address: earlier[address] for address in stranded}
            routing = router.routing(node, dead, doubted)
            assert forwarding(router, node, routing.table) == wanted | kept
            assert routing.keeps_last_path or routing.table == table


@pytest.mark.parametrize("name", SPECS)
def test_every_generators_fabric_forwards_as_the_reference_does(name):
    random = Random(name)
    for fabric in variants(generate(SPECS[name]), random):
        assert_same_forwarding(fabric, random, views=4)


@pytest.mark.parametrize("seed", range(12))
def test_so_does_a_fabric_cabled_at_random(seed):
    random = Random(seed)
    for fabric in variants(tangled(random), random):
        assert_same_forwarding(fabric, random, views=3)


def test_so_does_a_superpod_with_its_parallel_uplinks():
    fabric = generate(SuperPod())
    router, full = Router(fabric), FullRouter(fabric)
    uplinks = [port.link for port in fabric.ports["leaf0"] if port.neighbour == "spine0"]
    for dead in map(frozenset, (uplinks[:1], [*uplinks, fabric.port("h0:rail1").link])):
        for node in ("h1", "leaf0", "leaf9", "spine0"):
            ours, theirs = (forwarding(it, node, it.table(node, dead)) for it in (router, full))
            assert ours == theirs


@pytest.mark.parametrize("link", ["h1:rail0", "leaf0--spine0"])
@pytest.mark.parametrize("node", ["h2", "leaf1", "spine1"])
def test_a_nodes_searches_for_one_dead_link_do_not_grow_with_the_fabric(link, node, monkeypatch):
    def searches(pods):
        router, calls = Router(generate(Rail(hosts=4 * pods, pods=pods))), []
        router.prepare(node)
        towards = router.towards
        monkeypatch.setattr(router, "towards", lambda *it: calls.append(it) or towards(*it))
        router.table(node, frozenset([router.fabric.port(link).link]))
        return len(calls)

    assert searches(pods=3) == searches(pods=24) <= 2


def test_only_a_view_that_takes_a_last_path_may_strand_traffic():
    fabric = generate(Rail(pods=2))

    def strands(fabric, *names):
        return Router(fabric).may_strand(frozenset(fabric.port(name).link for name in names))

    assert not strands(fabric, "h0:rail0", "leaf1--spine0")
    assert strands(fabric, "leaf1--spine0", "leaf1--spine1")
    assert strands(fabric.with_pins(["h0"]), "h0:rail0")
    assert not Router(fabric).may_strand(HEALTHY)
