"""What the desk and the injector make of a hand that fails. No lab is needed."""

from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from testbed.errors import MachineError
from testbed.fabric.generators import generate
from testbed.faults.fault import Fault, Sever
from testbed.lab.desk import Desk
from testbed.lab.injector import Injector
from testbed.lab.timers import Timers
from testbed.spec.topology import Rail

CUTS = [Fault("fail", "h0:rail0"), Fault("fail", "h1:rail0")]


@pytest.fixture
def rig():
    fabric, timers, hand, events = generate(Rail()), Timers(), Mock(), []
    network = SimpleNamespace(site=SimpleNamespace(fabric=fabric), cables=defaultdict(Mock))
    writer = SimpleNamespace(write=lambda event: events.append((event.target, event.phase)))
    injector = Injector(network, writer, {Sever: hand}, timers, Mock())
    return Desk(fabric, injector, timers), hand, events


def test_an_order_that_cannot_start_is_undone_and_journals_no_end_without_a_start(rig):
    desk, hand, events = rig
    hand.start.side_effect = [None, OSError("refused")]
    with pytest.raises(MachineError, match="refused"):
        desk.place(CUTS, 0)
    assert events == [("h0:rail0", "start"), ("h0:rail0", "end")]
    assert (hand.end.call_count, desk.injections()) == (2, [])


def test_a_repair_that_fails_leaves_no_other_fault_in_force(rig):
    desk, hand, events = rig
    desk.place(CUTS, 0)
    hand.verify.side_effect = [MachineError("no carrier"), None]
    with pytest.raises(MachineError, match="no carrier"):
        desk.heal(None)
    assert events[2:] == [("h0:rail0", "end"), ("h1:rail0", "end")]
