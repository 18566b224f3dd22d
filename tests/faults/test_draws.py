import pytest

from testbed.errors import InputError

SLOW = (
    "{kind: draw, at: 1s, fault: slow, with: {link: access, rate: [1Mbit, 2Mbit], direction: tx}}"
)


def drawn(plan_of, faults):
    plan = plan_of(faults=faults, detectors="none", seeds=list(range(40)))
    return [
        (fault.target, fault.action.levels[0].quality.rate_bps, fault.mode, fault.at_ns)
        for trial in plan.trials
        for fault in trial.schedule
        if fault.kind == "slow"
    ]


def test_each_seed_draws_one_fault_and_adding_an_entry_changes_no_draw(plan_of):
    faults = drawn(plan_of, SLOW)
    links, rates, modes, onsets = map(set, zip(*faults, strict=True))
    assert (len(faults), rates, modes, onsets) == (40, {10**6, 2 * 10**6}, {"tx"}, {10**9})
    assert len(links) > 8
    assert all(link.startswith("h") for link in links)
    assert drawn(plan_of, f"[{{kind: random, rate: 1/s}}, {SLOW}]") == faults


def test_the_onset_can_be_drawn_too(plan_of):
    onsets_ns = {fault[-1] for fault in drawn(plan_of, SLOW.replace("1s,", "1s, within: 1s,"))}
    assert len(onsets_ns) == 40
    assert 10**9 <= min(onsets_ns) < 1.2e9 < 1.8e9 < max(onsets_ns) <= 2 * 10**9


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("fault: slo", 'did you mean "slow"'),
        ("fault: fail, within: 1h, with: {node: h0}", "within: a fault at 1h is not before"),
        ("fault: draw", "a draw cannot be drawn"),
        ("fault: slow, with: {link: access}", 'the key "rate" is missing'),
        ("fault: slow, with: {link: access, rate: []}", "must not be empty"),
        ("fault: slow, with: {link: access, rate: [1Mbit, 1Mbit, fast]}", "fast"),
        ("fault: fail, with: {node: [h0, h1, h2, h9]}", 'there is no node "h9"'),
        ("fault: fail, with: {node: h0, at: 1s}", "the draw itself gives this"),
        ("fault: nan, with: {node: h0}", "train"),
    ],
)
def test_a_bad_choice_is_refused_whatever_the_seed_would_draw(plan_of, rest, cause):
    for seed in (1, 2):
        with pytest.raises(InputError, match=cause):
            plan_of(faults=f"{{kind: draw, at: 0s, {rest}}}", seeds=seed)
