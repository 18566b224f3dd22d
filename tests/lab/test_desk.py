"""What the desk and the injector make of a hand that fails. No lab is needed."""

from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from testbed.errors import MachineError
from testbed.fabric.generators import generate
from testbed.faults.fault import CutLinks, Fault
from testbed.inject.effects import MechanismError
from testbed.inject.injector import Injector
from testbed.inject.live_schedule import LiveSchedule
from testbed.inject.timers import Timers
from testbed.spec.topology import Rail

CUTS = [Fault("fail", "h0:rail0"), Fault("fail", "h1:rail0")]


@pytest.fixture
def rig():
    fabric, timers, hand, events = generate(Rail()), Timers(), Mock(), []
    network = SimpleNamespace(site=SimpleNamespace(fabric=fabric), cables=defaultdict(Mock))
    writer = SimpleNamespace(write=lambda event: events.append((event.target, event.phase)))
    injector = Injector(network, writer, {CutLinks: hand}, timers, Mock())
    ports = Mock(drifted=list, causes=lambda links: [])
    return LiveSchedule(fabric, injector, timers, ports), hand, events


def test_an_order_that_cannot_start_is_undone_and_journals_no_end_without_a_start(rig):
    desk, hand, events = rig
    hand.start.side_effect = [None, OSError("refused")]
    with pytest.raises(MachineError, match="refused"):
        desk.place(CUTS, 0)
    assert events == [("h0:rail0", "start"), ("h0:rail0", "end")]
    assert (hand.end.call_count, desk.injections()) == (2, [])


@pytest.mark.parametrize("step", ["end", "verify"])
def test_a_repair_that_fails_is_named_holds_up_no_other_and_can_be_tried_again(rig, step):
    desk, hand, events = rig
    number = desk.place(CUTS, 0)
    getattr(hand, step).side_effect = [OSError("refused"), None, None]
    with pytest.raises(MachineError, match="fail on h0:rail0 could not be undone: refused"):
        desk.heal(None)
    assert events[2:] == [("h1:rail0", "end")]
    (left,) = desk.injections()
    assert (left.in_force, "refused" in left.error) == ([0], True)
    assert [fault.target for fault in desk.outstanding()] == ["h0:rail0"]
    assert desk.heal(None).injections == [number]
    assert (events[3:], desk.injections()) == ([("h0:rail0", "end")], [])


def test_a_fault_that_cannot_end_on_time_stays_in_force_until_it_is_healed(rig):
    desk, hand, events = rig
    hand.end.side_effect = OSError("refused")
    with pytest.raises(MachineError, match="h0:rail0"):
        desk.place([Fault("flap", "h0:rail0", duration_ns=1)], 1_000_000)
    assert [injection.in_force for injection in desk.injections()] == [[0]]
    hand.end.side_effect = None
    assert desk.heal("h0:rail0").injections == [1]
    assert events == [("h0:rail0", "start"), ("h0:rail0", "end")]


def test_a_mechanism_that_misbehaved_is_reported_and_keeps_no_fault_in_force(rig):
    desk, hand, events = rig
    desk.place(CUTS[:1], 0)
    hand.verify.side_effect = MechanismError("the relay lost frames")
    with pytest.raises(MachineError, match=r"h0:rail0.*the relay lost frames"):
        desk.heal(None)
    assert (events[1:], desk.injections()) == ([("h0:rail0", "end")], [])
