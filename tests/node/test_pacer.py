"""The kernel runtime's pacing, on stand-ins that only note which rounds they are sent."""

from testbed.detect.machine import InKernel
from testbed.node.kernel.pacer import Pacer


class FakeRuntime:
    def __init__(self, name, log):
        self.rounds, self.waiting = [[f"{name} leads"], [f"{name} follows"]], False
        self.extra_rounds, self.send = [[f"{name} extra"]] * 2, log.extend


def paced(retry_ns):
    log = []
    nodes = [FakeRuntime(name, log) for name in "ab"]
    return Pacer(InKernel("token", None, 10**18, retry_ns), nodes), nodes, log


def test_a_late_timer_yields_one_round_with_followers_first():
    pacer, _, log = paced(retry_ns=1)
    pacer.on_timer(5 * 10**18)
    pacer.on_timer(5 * 10**18 + 1)
    assert log == ["a follows", "b follows", "a leads", "b leads"]


def test_only_a_node_that_is_waiting_gets_extra_rounds_and_only_if_it_may_hurry():
    for retry_ns, extra in [(1, ["b extra", "b extra"]), (None, [])]:
        pacer, nodes, log = paced(retry_ns)
        nodes[1].waiting = True
        pacer.on_timer(0)
        pacer.on_timer(10**18 - 1)
        assert log[4:] == extra
