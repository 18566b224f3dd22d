"""Frames sent against frames due, for user-space machines on a made-up clock."""

from functools import partial

import pytest

from testbed.detect.heartbeat import HeartbeatMachine
from testbed.detect.patience import Patience
from testbed.detect.token_machine import TokenMachine
from testbed.fabric.generators import generate
from testbed.node.user import UserRuntime
from testbed.runtime.program import Power
from testbed.spec.topology import Rail
from testbed.spec.units import MS

HEARTBEAT = partial(HeartbeatMachine, interval_ns=10 * MS, multiplier=3)
TOKEN = partial(TokenMachine, interval_ns=10 * MS, bounds=Patience(3, 6, usual=1))
(PORT,) = generate(Rail(hosts=2, rails=1, spines=0)).ports["h0"]


def on_a_dead_link(start, interval_ns=10 * MS):
    return UserRuntime([PORT], start, interval_ns, 1, lambda port, frame: None, None)


def share_sent(runtime, wakes_ms):
    for ms in wakes_ms:
        runtime.on_timer(ms * MS)
    usage = runtime.usage()
    return usage.periodic_sent / usage.periodic_due


@pytest.mark.parametrize("start", [HEARTBEAT, TOKEN])
def test_a_timer_that_is_served_every_ninth_interval_sends_a_ninth_of_what_is_due(start):
    share = share_sent(on_a_dead_link(start), range(1000, 91_000, 90))
    assert share == pytest.approx(1 / 9, rel=0.01)


def test_a_machine_that_states_no_interval_is_held_to_its_own_longest_wait():
    share = share_sent(on_a_dead_link(TOKEN, None), range(1000, 91_000, 90))
    assert share == pytest.approx(1 / 9, rel=0.01)


@pytest.mark.parametrize("start", [HEARTBEAT, TOKEN])
def test_nothing_falls_due_while_a_node_is_paused_or_a_port_has_no_carrier(start):
    runtime = on_a_dead_link(start)
    assert share_sent(runtime, range(1000, 2000)) >= 1
    runtime.on_power(Power("h0", software=False))
    runtime.on_power(Power("h0"))
    assert share_sent(runtime, range(5000, 6000)) >= 1
    runtime.on_carrier(PORT, False, 6000 * MS)
    runtime.on_timer(7000 * MS)
    runtime.on_carrier(PORT, True, 9000 * MS)
    assert share_sent(runtime, range(9000, 10_000)) >= 1
