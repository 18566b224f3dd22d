"""The kernel runtime's pacing, on stand-ins that only note which rounds they are sent."""

import time
from itertools import count

from testbed.detect.machine import InKernel
from testbed.node.clock import LAB_CLOCK, NodeClock
from testbed.node.kernel.pacer import Pacer

INTERVAL_NS = 10**18


class FakeRuntime:
    def __init__(self, name, clock, log):
        self.rounds, self.waiting = [[f"{name} leads"], [f"{name} follows"]], False
        self.extra_rounds, self.send_frame = [[f"{name} extra"]] * 2, log.append
        self.clock, self.unfinished, self.sent_ns = clock, [0], 0
        self.resume = lambda: log.append(f"{name} resumes")


def paced(retry_ns, clocks=(LAB_CLOCK, LAB_CLOCK)):
    log = []
    nodes = [FakeRuntime(name, clock, log) for name, clock in zip("ab", clocks, strict=True)]
    return Pacer(InKernel("token", None, INTERVAL_NS, retry_ns), nodes), nodes, log


def test_a_late_timer_yields_one_round_with_followers_first():
    pacer, _, log = paced(retry_ns=1)
    pacer.on_timer(5 * INTERVAL_NS)
    pacer.on_timer(5 * INTERVAL_NS + 1)
    assert log == ["a follows", "b follows", "a leads", "b leads"]


def test_only_a_node_that_is_waiting_gets_extra_rounds_and_only_if_it_may_hurry():
    for retry_ns, extra in [(1, ["b extra", "b extra"]), (None, [])]:
        pacer, nodes, log = paced(retry_ns)
        nodes[1].waiting, nodes[1].unfinished = True, [1]
        pacer.on_timer(0)
        pacer.on_timer(INTERVAL_NS - 1)
        assert log[4:] == ["b resumes", *extra]


def test_a_round_that_did_not_reach_every_port_is_resumed_even_without_hurry():
    pacer, nodes, log = paced(retry_ns=None)
    nodes[0].unfinished = [0, 1]
    pacer.on_timer(0)
    assert log[4:] == ["a resumes"]


def test_nodes_with_clocks_of_their_own_have_their_rounds_at_their_own_phases():
    pacer, _, log = paced(1, [NodeClock(INTERVAL_NS // 4, 0), NodeClock(INTERVAL_NS // 2, 0)])
    pacer.on_timer(0)
    rounds = []
    for _ in range(3):
        log.clear()
        pacer.on_timer(due_ns := pacer.due_ns)
        rounds.append((due_ns / INTERVAL_NS, log[-1]))
    assert rounds == [(0.5, "b leads"), (0.75, "a leads"), (1.5, "b leads")]


def test_an_extra_round_is_due_a_round_trip_after_the_last_frame_that_is_waited_for(monkeypatch):
    """So it does not wait for the rounds of the nodes that came later, and are healthy."""
    for waiting, last_sent_ns in [([0], 30), ([1], 40), ([0, 1], 40)]:
        monkeypatch.setattr(time, "monotonic_ns", count(10, 10).__next__)
        pacer, nodes, _ = paced(retry_ns=100)
        for index in waiting:
            nodes[index].waiting, nodes[index].unfinished = True, [1]
        pacer.on_timer(0)
        assert pacer.due_ns == last_sent_ns + 100
