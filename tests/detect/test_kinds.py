"""Each detector, flap policy and response is declared whole. A failure here says what to add."""

import inspect
import pickle
import pkgutil
from dataclasses import replace
from importlib import import_module
from typing import get_args

import pytest

from testbed.detect import kinds
from testbed.detect.kinds import AnyDetector
from testbed.detect.kinds.base import Deployment, DetectorKind
from testbed.detect.kinds.passive import NoDetector
from testbed.detect.kinds.policies import AnyPolicy, PolicyKind
from testbed.fabric.generators import generate
from testbed.node.response import RESPONSES
from testbed.spec import shorthand
from testbed.spec.hardware import Hardware
from testbed.spec.responses import RESPONSE_KINDS, ResponseName
from testbed.spec.topology import Rail
from tests.machine import modules_imported_by

DETECTORS, POLICIES = map(shorthand.models, (AnyDetector, AnyPolicy))
DEPLOYMENT = Deployment(generate(Rail(hosts=2, rails=2)), ("reroute",))


def declared(base):
    """The subclasses of `base` that have a `kind`, in any module of the package."""
    found = pkgutil.iter_modules(kinds.__path__, f"{kinds.__name__}.")
    return {
        model
        for module in found
        for _, model in inspect.getmembers(import_module(module.name), inspect.isclass)
        if issubclass(model, base) and "kind" in model.model_fields
    }


def test_every_detector_kind_can_be_named_in_a_campaign():
    assert declared(DetectorKind) == set(DETECTORS), "add it to AnyDetector in detect/kinds"


def test_every_flap_policy_can_be_named_in_a_campaign():
    assert declared(PolicyKind) == set(POLICIES), "add it to AnyPolicy in detect/kinds/policies.py"


@pytest.mark.parametrize("kind", DETECTORS + POLICIES)
def test_a_kind_has_its_methods_and_describes_itself_and_its_keys(kind):
    assert not kind.__abstractmethods__, f"give {kind.__name__} these methods"
    assert kind.__doc__, f"give {kind.__name__} a docstring"
    bare = {key for key, field in kind.model_fields.items() if not field.description} - {"kind"}
    assert not bare, f"give these fields of {kind.__name__} docstrings"


@pytest.mark.parametrize("kind", DETECTORS)
def test_a_detector_kind_states_its_runtimes_and_its_bound(kind):
    assert {"runtimes", "bound"} <= vars(kind).keys(), f"set both on {kind.__name__}"


@pytest.mark.parametrize(
    "kind", [k for k in DETECTORS if not any(f.is_required() for f in k.model_fields.values())]
)
def test_a_detector_runs_on_the_runtimes_that_it_states_and_can_be_sent_to_a_lab(kind):
    choices = [{"runtime": name} for name in kind.runtimes if "runtime" in kind.model_fields]
    simulator = replace(DEPLOYMENT, hardware=Hardware())
    detectors = [
        kind(**keys).configure(simulator if "hardware" in keys.values() else DEPLOYMENT)
        for keys in [{}, *choices]
    ]
    assert {pickle.loads(pickle.dumps(it)).runtime for it in detectors} == set(kind.runtimes)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_flap_policy_reaches_the_lab_with_its_detector(policy):
    written = NoDetector(policy=policy.model_fields["kind"].default)
    made = pickle.loads(pickle.dumps(written.configure(DEPLOYMENT))).policy()
    assert type(made) is type(policy().factory()())


def test_every_response_is_named_declared_and_carried_out():
    names = set(get_args(ResponseName))
    assert RESPONSE_KINDS.keys() == names, "spec/responses.py needs it in both places"
    assert RESPONSES.keys() == names, "add it to RESPONSES in node/response.py"


def test_the_node_daemon_starts_without_the_declarations_or_pydantic():
    imported = modules_imported_by("testbed.node.daemon")
    assert not {"pydantic", kinds.__name__} & set(imported)
