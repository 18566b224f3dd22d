"""A link that is believed dead carries nothing, under every response that moves routes."""

import sys
from functools import cache
from itertools import product

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.campaign.live_trial import run_trial
from testbed.fabric.generators import generate
from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.fabric.routes import HEALTHY, Router
from testbed.faults.fault import Fault
from testbed.lab.client import open_lab
from testbed.node.drains import Drains
from testbed.node.node import NodeSettings
from testbed.node.response import RESPONSES
from testbed.spec.topology import LeafSpine, Mesh, Mininet, Rail, ThreeTier
from tests.lab.wires import output, reaches
from tests.machine import eventually
from tests.node.test_detour import Nodes


def uneven():
    """Hosts with one to three NICs, two of them on one leaf, and a pair of parallel uplinks."""
    homes = {"a": "0 1", "b": "0 1 1", "c": "2", "d": "3", "e": "2 3", "f": "4"}
    pairs = [(host, f"leaf{n}") for host, its in homes.items() for n in its.split()]
    pairs += [(f"leaf{n}", "spine") for n in (0, 0, 1, 2, 3, 4)]
    nodes = [Node(host, "host") for host in homes] + [Node(f"leaf{n}", "leaf") for n in range(5)]
    cables = (Cabling(End(a, f"p{n}"), End(b, f"p{n}"), 10**7) for n, (a, b) in enumerate(pairs))
    return Fabric([*nodes, Node("spine", "spine")], cables)


FABRICS = [
    uneven(),
    *map(
        generate,
        (
            Rail(hosts=3, rails=3),
            Rail(hosts=3, spines=0),
            Rail(rails=2, pods=2),
            Rail(hosts=4, rails=2, pods=4),
            Rail(hosts=3, rails=2, tors=2),
            Rail(rails=2, planes=2, pods=2),
            ThreeTier(hosts=4, rails=1, pods=4, spines=1),
            LeafSpine(),
            LeafSpine(hosts=6, leaves=5, spines=1),
            Mininet(topo="tree,3,2"),
            Mesh(rows=2, columns=3),
        ),
    ),
]


@cache
def responding(fabric, response):
    return Nodes(None, RESPONSES[response], fabric)


def views(fabric):
    """A few links, or all the links of a node and a few more."""
    links = st.frozensets(st.sampled_from(fabric.links), max_size=8)
    of_a_node = st.sampled_from([{port.link for port in its} for its in fabric.ports.values()])
    return links | st.builds(frozenset.union, links, of_a_node)


def links_in(*tables):
    return {hop.link for table in tables for route in table.values() for hop in route.hops}


def connected_pairs(fabric, dead):
    """The ordered pairs of hosts that have a path, by NetworkX."""
    graph = nx.Graph([end.node for end in link.ends] for link in fabric.links if link not in dead)
    graph.add_nodes_from(fabric.nodes)
    relays, pairs = list(filter(fabric.forwards, fabric.nodes)), product(fabric.hosts, repeat=2)
    return {pair for pair in pairs if nx.has_path(graph.subgraph([*relays, *pair]), *pair)}


def assert_only_these_arrive(nodes, pairs):
    for source, destination, rail in nodes.flows():
        for path in nodes.paths(source, destination, rail, dead=()):
            arrives = bool(path) and path[-1].neighbour == destination
            assert arrives == ((source, destination) in pairs)


@pytest.mark.parametrize("response", ["reroute", "detour", "failover"])
@settings(max_examples=150)
@given(st.sampled_from(FABRICS), st.data())
def test_under_any_view_no_route_takes_a_dead_link_and_all_that_can_arrive_does(
    response, fabric, data
):
    nodes, dead = responding(fabric, response), data.draw(views(fabric))
    for node, its in nodes.tables.items():
        nodes.responses[node].converge(dead, HEALTHY)
        assert dead.isdisjoint(links_in(its.table, *(t.table for t in its.arrivals.values())))
    assert_only_these_arrive(nodes, connected_pairs(fabric, dead))


@pytest.mark.parametrize("fabric", FABRICS)
def test_the_table_that_a_detour_has_prepared_for_a_link_never_takes_it(fabric):
    nodes = responding(fabric, "detour")
    for link in fabric.links:
        for end in link.ends:
            nodes.responses[end.node].local_repair(frozenset([link]), HEALTHY)
            assert link not in links_in(nodes.tables[end.node].table)


@given(st.sampled_from(FABRICS), st.data())
def test_a_drained_link_still_carries_what_has_no_other_path(fabric, data):
    nodes, drains = responding(fabric, "reroute"), Drains(fabric)
    for link in sorted(data.draw(views(fabric)), key=lambda link: link.index):
        drains.set(link, True)
    dead = data.draw(st.frozensets(st.sampled_from(fabric.links), max_size=2))
    for response in nodes.responses.values():
        response.converge(drains.avoided(dead), HEALTHY)
    assert_only_these_arrive(nodes, connected_pairs(fabric, dead))


def test_the_response_none_keeps_every_healthy_route():
    nodes = responding(FABRICS[0], "none")
    for node, response in nodes.responses.items():
        assert not response.converge(frozenset(FABRICS[0].links), HEALTHY).changed
        assert nodes.tables[node].table == Router(FABRICS[0]).table(node)


TWO_RACKS = "{kind: rail, hosts: 2, rails: 1, pods: 2, spines: 1}"
CONNECT = """if True:
    import errno, select, socket, sys
    tcp = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    began = tcp.connect_ex((socket.gethostbyname("h1"), 9))
    print(errno.errorcode[began], select.select([], [tcp], [], 0.2)[1])
"""


@pytest.mark.live
def test_a_connection_that_has_no_route_waits_and_gets_no_error(plan_of):
    plan = plan_of(topology=TWO_RACKS, detectors="carrier", faults="[]")

    def routes(node):
        return output(lab, node, "ip", "route")

    with open_lab(plan.fabric) as lab:
        agents = NodeSettings(plan.detectors["carrier"], "reroute", seed=1)
        lab.launch("agents", "testbed.node.daemon", agents, acts_for_nodes=True)
        lab.wait_ready("agents")
        lab.inject(Fault("fail", "leaf1--spine0", id=0))
        assert eventually(lambda: "dev addr" in routes("h0") and "blackhole" in routes("leaf0"))
        sent = lab.sent_bytes()["h0:rail0"]
        assert output(lab, "h0", sys.executable, "-c", CONNECT) == "EINPROGRESS []\n"
        assert lab.sent_bytes()["h0:rail0"] == sent
        lab.heal(0)
        assert eventually(lambda: reaches(lab, "h0", "h1"))


@pytest.mark.live
@pytest.mark.parametrize(
    ("detector", "fault"),
    [
        ("{kind: heartbeat, interval: 30ms}", "kind: pause, node: leaf1, scope: node"),
        ("{kind: probe, interval: 50ms}", "kind: blackhole, link: leaf1--spine0"),
    ],
    ids=["a false alarm", "probes"],
)
def test_the_job_stands_still_while_its_only_path_is_believed_dead_and_then_goes_on(
    plan_of, detector, fault
):
    plan = plan_of(
        topology=TWO_RACKS,
        workload="{kind: allreduce, size: 16KiB}",
        faults=f"{{{fault}, at: 100ms, duration: 600ms}}",
        detectors=detector,
        duration="2.2s",
    )
    events = run_trial(plan, plan.trials[0]).events
    changes = [e for e in events if e.type == "forwarding" and e.node == "h0" and e.t_ns > 0]
    withdrawn = next(change for change in changes if change.discards)
    restored = next(c for c in changes if c.t_ns > withdrawn.t_ns and not c.discards)
    steps = [event for event in events if event.type == "step"]
    assert not [s for s in steps if withdrawn.t_ns < s.start_ns and s.t_ns < restored.t_ns]
    assert max(step.start_ns for step in steps) > restored.t_ns
    assert all(step.ok for step in steps)


@pytest.mark.live
def test_a_live_node_keeps_its_last_path_for_the_grace_and_then_discards(plan_of):
    plan = plan_of(
        topology=TWO_RACKS,
        workload="none",
        faults="{kind: flap, link: leaf1--spine0, mode: silent, at: 50ms, duration: 500ms}",
        detectors="{kind: token, grace: 150ms}",
        duration="500ms",
    )
    events = [event for event in run_trial(plan, plan.trials[0]).events if event.t_ns > 0]
    believed_ns = {e.node: e.t_ns for e in reversed(events) if e.type == "view"}
    changed = {e.node: e for e in reversed(events) if e.type == "forwarding"}
    assert changed.keys() == believed_ns.keys() == plan.fabric.nodes.keys()
    assert all(e.discards and e.t_ns >= believed_ns[n] + 150 * 10**6 for n, e in changed.items())
    assert not [e for e in events if e.type == "route" and e.state == "down"]
