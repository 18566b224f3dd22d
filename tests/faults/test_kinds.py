"""Holds every fault kind to its declaration. A new kind is checked here with no change."""

import sys
from dataclasses import replace
from importlib import import_module

import jsonschema
import pytest
import yaml

from testbed import journal
from testbed.analysis.fault_traits import traits_of
from testbed.errors import InputError
from testbed.faults.actions import GpuDefect
from testbed.faults.registry import declared_in, fault_kinds
from testbed.inject.effects import effect_for, effects_by_action
from testbed.runtime import gpu_defects
from testbed.spec.schema import campaign_schema

every_kind = pytest.mark.parametrize("name", fault_kinds())

LOG = """\
Mar  4 09:12:07.100 leaf0 %LINK-3-UPDOWN: Interface swp1, changed state to down
Mar  4 09:12:07.450 leaf0 %LINK-3-UPDOWN: Interface swp1, changed state to up
"""


@pytest.fixture
def schedule(name, plan_of, write, monkeypatch):
    """The faults that the kind's example schedules."""
    monkeypatch.chdir(write(LOG, "tuesday.log").parent)
    example = fault_kinds()[name].example
    plan = plan_of(topology="rail-4x4", workload="train", duration="10s", faults=example)
    return plan.trials[0].schedule


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft202012Validator(campaign_schema())


@every_kind
def test_a_kind_and_each_of_its_keys_is_described(name):
    kind = fault_kinds()[name]
    assert kind.__doc__, f"give {kind.__name__} a docstring that says what happens"
    for key, field in kind.model_fields.items():
        assert field.description or key == "kind", f"put a docstring under {kind.__name__}.{key}"


@every_kind
def test_an_example_meets_the_schema(name, schema):
    example = yaml.safe_load(fault_kinds()[name].example)
    assert example["kind"] == name, "write the example with this kind"
    schema.validate({"topology": "rail", "detectors": "none", "duration": "9s", "faults": example})


@every_kind
def test_an_example_schedules_faults_that_can_be_scored(name, schedule):
    scheduled = {fault.kind for fault in schedule}
    assert scheduled, "give an example that schedules a fault within 10s"
    for it in scheduled:
        assert it in fault_kinds(), f"{name} schedules {it}, which is no kind; use self.kind"
        assert fault_kinds()[it].traits, f"{it} is scheduled, so give it `traits = Traits(...)`"
    if fault_kinds()[name].traits:
        assert name in scheduled, "use self.kind in expand, or the traits are never read"


@every_kind
def test_an_examples_actions_can_be_carried_out(schedule):
    for action in {type(fault.action) for fault in schedule}:
        assert hasattr(action, "severity"), f"set {action.__name__}.severity"
        assert effect_for(action, effects_by_action())
    for kind in {fault.kind for fault in schedule if isinstance(fault.action, GpuDefect)}:
        assert kind in gpu_defects.KINDS, (
            f"add {kind} to testbed.runtime.gpu_defects.KINDS, "
            "and its behaviour to testbed.jobs.train.accelerator"
        )


TOY = """
from typing import Literal
from testbed.faults.families import Family
from testbed.faults.kind import TimedFault
from testbed.faults.traits import OUTAGE

class Toy(TimedFault):
    kind: Literal["toy"] = "toy"
    family = Family.OUTAGE
    example = "{kind: toy}"
    traits = OUTAGE
    def expand(self, context): ...
"""


@pytest.fixture
def declare(write, monkeypatch):
    def declare(source):
        monkeypatch.syspath_prepend(write(source, "toy.py").parent)
        return declared_in(import_module("toy"))

    yield declare
    sys.modules.pop("toy", None)


def test_a_complete_declaration_is_named_after_its_module(declare):
    name, kind = declare(TOY)
    assert (name, kind.__name__) == ("toy", "Toy")


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('"toy"', '"flap"', 'needs the field `kind: Literal["toy"] = "toy"`'),
        ("family = Family.OUTAGE", "", "needs `family`"),
        ('example = "{kind: toy}"', "", "needs `example`"),
        ("traits = OUTAGE", "", "needs `traits`"),
        ("def expand(self, context): ...", "", "needs the method `expand`"),
        ("TimedFault", "FaultKind", "needs the field `at`"),
        ("(TimedFault)", "", "must define exactly one subclass of FaultKind"),
    ],
)
def test_an_incomplete_declaration_is_refused_with_what_to_add(declare, old, new, says):
    with pytest.raises(TypeError) as refusal:
        declare(TOY.replace(old, new))
    assert says in str(refusal.value)


@pytest.mark.parametrize("kind", ["melt", "random"])
def test_a_journalled_fault_of_a_kind_with_no_traits_is_refused_and_not_scored(kind):
    fault = journal.Fault(0, 0, "start", ["h0:rail0"], [], kind=kind)
    with pytest.raises(InputError, match=f'kind "{kind}", which this release cannot score'):
        traits_of(fault)
    assert traits_of(replace(fault, kind=journal.BY_HAND)).trouble_when_dead == "link-down"
