"""A whole fabric of agents, wired together in memory."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed import journal
from testbed.fabric.generators import generate
from testbed.fabric.spanning_tree import spanning_tree
from testbed.node.agent import Agent
from testbed.node.flooding import RETRY_NS
from testbed.node.response import Outcome, Response
from testbed.spec.topology import Mesh, Rail


class Network:
    def __init__(self, spec=None, loss=0, seed=0, repairs_locally=False):
        self.fabric = generate(spec or Rail(hosts=3, rails=2))
        self.events, self.in_flight, self.cut, self.frames = [], [], set(), 0
        self.loss, self._random, self._now_ns = loss, Random(seed), 0
        response = Response(lambda *view: Outcome(True), lambda *view: repairs_locally)
        wiring = (response, self._send, self.events.append, lambda: self._now_ns)
        self.agents = {name: Agent(name, self.fabric, *wiring) for name in self.fabric.nodes}

    def _send(self, port, frame):
        self.frames += 1
        if port.link not in self.cut and self._random.random() >= self.loss:
            self.in_flight.append((self.fabric.peer(port), frame))

    def set(self, name, up):
        link = self.fabric.port(name).link
        (self.cut.discard if up else self.cut.add)(link)
        for port in self.fabric.ends(link):
            self.agents[port.node].on_verdict(port, up)

    def deliver(self):
        while self.in_flight:
            port, frame = self.in_flight.pop(self._random.randrange(len(self.in_flight)))
            self.agents[port.node].on_frame(port, frame)

    def settle(self, retries=60):
        for _ in range(retries):
            self.deliver()
            while behind := [agent for agent in self.agents.values() if agent.has_backlog]:
                self._random.choice(behind).send_backlog()
                if self._random.random() < 0.5 or len(behind) == 1:
                    self.deliver()
            self._now_ns += RETRY_NS
            for agent in self.agents.values():
                agent.on_timer(self._now_ns)

    def nodes_believing_down(self, name):
        link = self.fabric.port(name).link
        return {node for node, agent in self.agents.items() if link in agent.view.dead}


def test_a_report_reaches_every_node_even_where_only_hosts_join_the_rails():
    network = Network(Rail(hosts=3, spines=0))
    network.set("h0:rail1", up=False)
    network.settle(retries=1)
    assert network.nodes_believing_down("h0:rail1") == set(network.fabric.nodes)
    assert all(agent.due_ns is None for agent in network.agents.values())


@pytest.mark.parametrize("spec", [Rail(hosts=6, pods=2), Rail(hosts=3, spines=0), Mesh()])
def test_any_links_news_reaches_every_node_with_no_backlog_and_a_frame_each_from_each_end(spec):
    for link in generate(spec).links:
        network = Network(spec)
        network.set(link.name, up=False)
        network.deliver()
        assert network.nodes_believing_down(link.name) == set(network.fabric.nodes)
        assert network.frames <= 2 * len(network.fabric.nodes)


def test_a_host_that_loses_its_link_in_the_tree_sends_its_news_at_once_by_another():
    network = Network()
    (port,) = (it for it in network.fabric.ports["h0"] if it.link in spanning_tree(network.fabric))
    network.cut.add(port.link)
    network.agents["h0"].on_verdict(port, False)
    network.deliver()
    assert network.nodes_believing_down(port.link.name) == set(network.fabric.nodes)


def test_the_backlog_carries_one_ends_news_past_a_silent_break_in_the_tree():
    network = Network()
    network.cut = {port.link for port in network.fabric.ports["h1"]} & spanning_tree(network.fabric)
    network.agents["h2"].on_verdict(network.fabric.port("h2:rail0"), False)
    network.deliver()
    assert "h1" not in network.nodes_believing_down("h2:rail0")
    network.settle(retries=1)
    assert network.nodes_believing_down("h2:rail0") == set(network.fabric.nodes)


def test_a_report_costs_each_link_two_frames_even_where_its_copies_cross():
    network = Network(Rail(hosts=6, pods=2))
    network.agents["leaf0"].on_verdict(network.fabric.port("leaf0--spine0"), False)
    network.settle()
    assert network.frames <= 2 * len(network.fabric.links)
    assert all(agent.due_ns is None for agent in network.agents.values())


def test_without_frames_only_the_ends_know():
    network = Network(loss=1)
    network.set("h0:rail1", up=False)
    network.settle()
    assert network.nodes_believing_down("h0:rail1") == {"h0", "leaf1"}


def test_a_node_that_was_cut_off_catches_up():
    network = Network()
    for name in ("h0:rail0", "h0:rail1", "leaf0--spine1"):
        network.set(name, up=False)
    network.settle()
    assert "h0" not in network.nodes_believing_down("leaf0--spine1")
    network.set("h0:rail0", up=True)
    network.settle()
    assert "h0" in network.nodes_believing_down("leaf0--spine1")
    assert network.nodes_believing_down("h0:rail0") == set()


def test_one_ends_verdict_takes_a_link_down_and_both_are_needed_to_bring_it_back():
    network = Network()
    network.set("h0:rail0", up=False)
    network.cut.clear()
    network.agents["h0"].on_verdict(network.fabric.port("h0:rail0"), True)
    network.settle()
    assert network.nodes_believing_down("h0:rail0") == set(network.fabric.nodes)


def test_a_response_is_journaled_once_for_each_link_that_changed():
    network = Network()
    network.set("h0:rail0", up=False)
    network.settle()
    agent = network.agents["spine0"]
    assert agent.must_respond
    agent.respond()
    assert not agent.must_respond
    routes = [(e.node, e.link, e.state) for e in network.events if isinstance(e, journal.Route)]
    assert routes == [("spine0", "h0:rail0", "down")]


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.booleans())), st.integers(0, 999))
def test_through_loss_and_reordering_all_views_end_at_the_truth(changes, seed):
    network = Network(loss=0.3, seed=seed)
    links = network.fabric.links
    for index, up, pause in changes:
        network.set(links[index].name, up)
        network.settle(retries=int(pause))
    for link in list(network.cut - {links[0]}):
        network.set(link.name, up=True)
    network.settle()
    assert all(agent.view.dead == network.cut for agent in network.agents.values())


@given(st.binary(max_size=48), st.integers(0, 3))
def test_a_malformed_report_changes_no_view(junk, kind):
    network = Network()
    about_no_port = bytes([3, 1, kind, 0, 255]) + junk
    for payload in (junk, about_no_port, about_no_port.ljust(50, b"\0")):
        network.agents["h0"].on_frame(network.fabric.port("h0:rail0"), payload)
    assert network.events == []


def test_local_repair_is_done_by_the_ends_alone_and_before_they_flood():
    network = Network(repairs_locally=True)
    network.in_flight = network.events  # one list, to show the order
    network.set("h0:rail1", up=False)
    kinds = [getattr(entry, "type", "frame") for entry in network.events]
    assert kinds[:4] == ["verdict", "view", "route", "frame"]
    network.in_flight = [entry for entry in network.events if isinstance(entry, tuple)]
    network.settle()
    assert [e.node for e in network.events if isinstance(e, journal.Route)] == ["h0", "leaf1"]


def test_local_repair_is_undone_even_if_the_link_is_back_before_the_response():
    network = Network(loss=1, repairs_locally=True)
    for up in (False, True):
        network.set("h0:rail0", up)
    agent = network.agents["h0"]
    assert agent.must_respond
    agent.respond()
    routes = [e.state for e in network.events if isinstance(e, journal.Route) and e.node == "h0"]
    assert (routes, agent.must_respond) == (["down", "up"], False)
