"""What a live schedule and the injector do about an effect that fails. No lab is needed."""

from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from testbed.errors import MachineError
from testbed.fabric.generators import generate
from testbed.faults.fault import Fault
from testbed.inject.effects import MechanismError
from testbed.inject.injector import Injector
from testbed.inject.live_schedule import LiveSchedule
from testbed.inject.timers import Timers
from testbed.spec.topology import Rail

CUTS = [Fault("fail", "h0:rail0"), Fault("fail", "h1:rail0")]


@pytest.fixture
def live(tmp_path, monkeypatch):
    monkeypatch.setattr("testbed.runtime.environment.SCRATCH", tmp_path)
    fabric, timers, effect, events = generate(Rail()), Timers(), Mock(), []
    network = SimpleNamespace(site=SimpleNamespace(fabric=fabric), cables=defaultdict(Mock))
    writer = SimpleNamespace(write=lambda event: events.append((event.target, event.phase)))
    injector = Injector(network, writer, lambda fault: effect, timers, Mock())
    ports = Mock(drifted=list, causes=lambda links: [])
    return LiveSchedule(fabric, injector, ports), effect, events


def test_an_injection_that_cannot_start_is_undone_and_journals_no_end_without_a_start(live):
    schedule, effect, events = live
    effect.start.side_effect = [None, OSError("refused")]
    with pytest.raises(MachineError, match="refused"):
        schedule.place(CUTS, 0)
    assert events == [("h0:rail0", "start"), ("h0:rail0", "end")]
    assert (effect.end.call_count, schedule.injections()) == (2, [])


@pytest.mark.parametrize("step", ["end", "verify"])
def test_a_repair_that_fails_is_named_holds_up_no_other_and_can_be_tried_again(live, step):
    schedule, effect, events = live
    number = schedule.place(CUTS, 0)
    getattr(effect, step).side_effect = [OSError("refused"), None, None]
    with pytest.raises(MachineError, match="fail on h0:rail0 could not be undone: refused"):
        schedule.heal(None)
    assert events[2:] == [("h1:rail0", "end")]
    (left,) = schedule.injections()
    assert (left.in_force, "refused" in left.error) == ([0], True)
    assert [fault.target for fault in schedule.outstanding()] == ["h0:rail0"]
    assert schedule.heal(None).injections == [number]
    assert (events[3:], schedule.injections()) == ([("h0:rail0", "end")], [])


def test_a_fault_that_cannot_end_on_time_stays_in_force_until_it_is_healed(live):
    schedule, effect, events = live
    effect.end.side_effect = OSError("refused")
    with pytest.raises(MachineError, match="h0:rail0"):
        schedule.place([Fault("flap", "h0:rail0", duration_ns=1)], 1_000_000)
    assert [injection.in_force for injection in schedule.injections()] == [[0]]
    effect.end.side_effect = None
    assert schedule.heal("h0:rail0").injections == [1]
    assert events == [("h0:rail0", "start"), ("h0:rail0", "end")]


def test_a_mechanism_that_misbehaved_is_reported_and_keeps_no_fault_in_force(live):
    schedule, effect, events = live
    schedule.place(CUTS[:1], 0)
    effect.verify.side_effect = MechanismError("the relay lost frames")
    with pytest.raises(MachineError, match=r"h0:rail0.*the relay lost frames"):
        schedule.heal(None)
    assert (events[1:], schedule.injections()) == ([("h0:rail0", "end")], [])


def test_faults_that_fall_due_together_all_start_before_any_is_verified(live):
    schedule, effect, _ = live
    schedule.place(CUTS, 0)
    steps = [name for name, *_ in effect.method_calls if name != "prepare"]
    assert steps == ["start", "start", "verify", "verify"]


def test_healing_drops_the_faults_that_are_still_to_come(live):
    schedule, _, events = live
    number = schedule.place([CUTS[0], Fault("fail", "h1:rail0", at_ns=3600 * 10**9)], 0)
    assert [(it.in_force, it.to_come) for it in schedule.injections()] == [([0], 1)]
    assert schedule.heal(number).injections == [number]
    assert (events, schedule.injections()) == ([("h0:rail0", "start"), ("h0:rail0", "end")], [])
