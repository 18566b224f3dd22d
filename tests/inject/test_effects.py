"""Every action that a fault can have is carried out by exactly one effect."""

import importlib
import pkgutil
from unittest.mock import Mock

import pytest

import testbed.faults
from testbed.errors import MachineError
from testbed.fabric.generators import generate
from testbed.faults.fault import Action
from testbed.faults.quality import Quality
from testbed.inject.effects import Effect, effect_for, effects_by_action
from testbed.inject.impair import mechanisms
from testbed.spec.topology import Rail


def leaves(base):
    for action in base.__subclasses__():
        if action.__module__.startswith("testbed."):
            yield from list(leaves(action)) or [action]


def test_every_action_has_an_effect():
    for module in pkgutil.walk_packages(testbed.faults.__path__, "testbed.faults."):
        importlib.import_module(module.name)
    actions, by_action = list(leaves(Action)), effects_by_action()
    assert {effect_for(action, by_action) for action in actions} == set(Effect.__subclasses__())


def test_an_action_without_an_effect_is_an_error_that_says_what_to_add():
    class Melt(Action):
        pass

    with pytest.raises(TypeError, match="no effect carries out Melt; add one to"):
        effect_for(Melt, effects_by_action())


@pytest.mark.parametrize(
    ("quality", "lacks", "mechanism"),
    [
        (Quality(loss=0.1), {}, "netem"),
        (Quality(loss=0.1), {"netem": "no"}, "bpf"),
        (Quality(loss=0.1, delay_ns=1), {"netem": "no"}, "relay"),
        (Quality(codeword_loss=0.1), {}, "bpf"),
        (Quality(codeword_loss=0.1, delay_ns=1), {}, "relay"),
        (Quality(rate_bps=1000, seed=5), {}, None),
    ],
)
def test_the_mechanism_follows_from_what_is_done_to_frames(quality, lacks, mechanism):
    assert mechanisms.best("new", [quality], generate(Rail()), lacks) == mechanism


def test_an_impairment_that_no_one_mechanism_can_give_is_refused():
    fabric = Mock(physical=Mock(impair_with=None))
    with pytest.raises(TypeError, match="both slows a link and impairs its frames"):
        mechanisms.best("new", [Quality(rate_bps=1000, loss=0.1)], fabric, {})
    lacks = {"netem": "no netem", "relay": "no relay"}
    with pytest.raises(MachineError, match="new cannot be applied here: no netem; no relay"):
        mechanisms.best("new", [Quality(delay_ns=1)], fabric, lacks)
