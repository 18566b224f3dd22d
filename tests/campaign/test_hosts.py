"""Slow and wrong hosts, for real: who is accused, and what the remedies make of it."""

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial

pytestmark = pytest.mark.live

EVERY_CHECK = ["straggler", "audit", "known-answer", "shadow", "ecc"]
SMALL = {
    "topology": "{kind: rail, hosts: 4, rails: 2, spines: 1}",
    "detectors": "token",
    "workload": "{kind: train, size: 64KiB, compute: 10ms, checkpoint_every: 8}",
}


def play(plan_of, faults, **changes):
    plan = plan_of(**SMALL | changes, faults=f"[{', '.join(faults)}]")
    events = run_trial(plan, plan.trials[0]).events
    assert events[-1].error is None
    return analyse([events]), lambda kind: [event for event in events if event.type == kind]


def test_each_check_accuses_its_host_and_neither_a_slow_link_nor_ruined_weights_another(plan_of):
    faults = [
        '{kind: slow, at: 0s, link: "h2:rail0", rate: 10Mbit, duration: 1s}',
        "{kind: straggler, at: 0s, node: h0, factor: 5, duration: 1.8s}",
        "{kind: ecc, at: 0s, node: h2}",
        "{kind: miscompute, at: 0s, node: h3, ratio: 100%}",
        "{kind: miscompute, at: 1s, node: h1, ratio: 50%}",
        "{kind: bit-flip, at: 2.2s, node: h2, bit: 30}",
    ]
    tables, events = play(plan_of, faults, workload__checks=EVERY_CHECK, duration="3s")
    assert {(alarm.method, alarm.culprit) for alarm in events("alarm")} == {
        ("straggler", "h0"),
        ("ecc", "h2"),
        ("shadow", "h3"),
        ("known-answer", "h1"),
        ("audit", "h2"),
    }
    assert {cost.method for cost in events("overhead") if cost.cpu_ns} == set(EVERY_CHECK)
    assert {reading.node for reading in events("ecc")} == {"h0", "h1", "h2", "h3"}
    assert all(0 < s.compute_ns + s.wait_ns < s.t_ns - s.start_ns for s in events("step"))
    assert all(step.ok for step in events("step") if step.t_ns < 10**9)
    assert tables.trials.wrong_steps[0] > 0
    assert events("remedy") == events("restore") == []


def test_a_straggler_is_drained_and_a_nan_is_rolled_back_with_no_spare_left(plan_of):
    faults = ["{kind: straggler, at: 0s, node: h1, factor: 4}", "{kind: nan, at: 2.2s, node: h0}"]
    tables, events = play(plan_of, faults, remedies="[cordon, roll-back]", duration="3.6s")
    assert [(it.policy, it.target, it.refused) for it in events("remedy")] == [
        ("cordon", "h1", None),
        ("roll-back", "h0", None),
        ("cordon", "h0", "no spare is left"),
    ]
    (drain, back), corrupted = events("restore"), events("alarm")[-1].step
    assert (drain.hosts, drain.source, tables.faults.lost_steps[0]) == (
        ["h0", "h3", "h2"],
        "live",
        0,
    )
    assert (back.hosts, back.source) == (drain.hosts, "storage")
    assert back.step in range(0, corrupted + 1, 8)
    assert min(step.step for step in events("step") if not step.ok) == corrupted
    assert {step.ok for step in events("step") if step.t_ns > back.t_ns} == {True}
    assert tables.trials.restarts[0] == 0


def test_the_shadow_sees_a_flip_that_the_audit_cannot_and_the_weights_are_put_right(plan_of):
    tables, events = play(
        plan_of,
        ["{kind: bit-flip, at: 200ms, node: h1, bit: 22}"],
        workload__checks="[audit, shadow]",
        workload__compute="2ms",
        workload__checkpoint="memory",
        workload__checkpoint_every=16,
        remedies="roll-back",
        duration="2s",
    )
    (alarm,), (back,) = events("alarm"), events("restore")
    assert (alarm.method, alarm.culprit) == ("shadow", "h1")
    assert back.step <= alarm.step
    assert tables.faults.lost_steps[0] > 0
    assert {step.ok for step in events("step") if step.t_ns > back.t_ns} == {True}
