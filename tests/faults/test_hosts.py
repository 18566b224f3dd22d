"""How faults in a host's accelerator are scheduled, and what is refused."""

import pytest

from testbed.errors import InputError

TRAIN = {"workload": "train"}


@pytest.mark.parametrize("kind", ["straggler", "bit-flip", "nan", "miscompute", "ecc"])
def test_a_hosts_fault_is_stress_on_no_link_and_needs_a_training_job(plan_of, kind):
    fault = f"{{kind: {kind}, at: 1s, node: h1}}"
    plan = plan_of(faults=fault, **TRAIN)
    (only,) = plan.trials[0].schedule
    assert (only.kind, only.nodes, only.ports(plan.fabric)) == (kind, ["h1"], [])
    assert only.classify(10**9) == "stress"
    with pytest.raises(InputError, match=f"{kind} .* needs a campaign with `workload: train`"):
        plan_of(faults=fault)


def test_the_seed_draws_the_host_the_bit_and_the_element(plan_of):
    draw = "{kind: draw, at: 1s, fault: bit-flip, with: {node: [h0, h1], bit: [3, 30]}}"

    def drawn():
        plan = plan_of(faults=draw, seeds=list(range(30)), **TRAIN)
        return {trial.schedule[0] for trial in plan.trials}

    faults = drawn()
    assert faults == drawn()
    assert len({fault.action.seed for fault in faults}) == 30
    cases = {(fault.target, fault.action.amount) for fault in faults}
    assert cases == {("h0", 3), ("h0", 30), ("h1", 3), ("h1", 30)}


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ("kind: nan, node: leaf0", 'node: "leaf0" is a leaf, and not a host'),
        ("kind: nan, node: h3", 'node: "h3" is neither in the job nor a spare'),
        ("kind: bit-flip, node: h0, bit: 32", "bit: .* past the limit of 31"),
        ("kind: straggler, node: h0, factor: 1", "factor: must be"),
        ("kind: miscompute, node: h0, ratio: 0%", "ratio: must be above zero"),
        ("kind: ecc, node: h0, rate: 1e9/s", "rate: past the limit of 1000000/s"),
        ("kind: draw, fault: nan, with: {node: [h0, h3]}", "neither in the job nor a spare"),
    ],
)
def test_a_fault_that_cannot_be_carried_out_is_refused(plan_of, fault, says):
    with pytest.raises(InputError, match=says):
        plan_of(faults=f"{{at: 1s, {fault}}}", workload="{kind: train, hosts: 3}")


def test_more_than_32_faults_at_once_in_one_accelerator_are_refused(plan_of):
    with pytest.raises(InputError, match="32 faults at once in h0's accelerator"):
        plan_of(faults=[{"kind": "nan", "at": "1s", "node": "h0"}] * 33, **TRAIN)
    plan_of(faults="{kind: nan, at: 0s, node: h0, duration: 10ms, repeat: 40}", **TRAIN)


@pytest.mark.parametrize(
    ("changes", "checks", "spares"),
    [
        ({}, ("straggler", "audit", "ecc"), ()),
        ({"workload__checks": "none", "remedies": "roll-back"}, (), ()),
        ({"workload__checks": "shadow"}, ("shadow",), ("h3",)),
        ({"workload__checks": "[ecc]", "remedies": "cordon"}, ("ecc",), ("h3",)),
    ],
)
def test_a_shadow_and_a_cordon_set_a_spare_aside(plan_of, changes, checks, spares):
    training = plan_of(**TRAIN | changes).jobs[0].settings.training
    assert (training.checks, training.spares) == (checks, spares)


@pytest.mark.parametrize("no_spare", ["hosts: 4", "spares: 0"])
def test_a_shadow_without_a_spare_is_refused(plan_of, no_spare):
    with pytest.raises(InputError, match=r"shadow .*a spare"):
        plan_of(workload=f"{{kind: train, checks: shadow, {no_spare}}}")
