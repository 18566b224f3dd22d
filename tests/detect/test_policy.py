from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.detect.policy import Dampening, Disable, HoldDown, PolicyFilter

POLICIES = [partial(HoldDown, 100), partial(Dampening, 1000, 2, 1, 3000), partial(Disable, 3, 100)]


def passed_verdicts(make_policy, *times):
    """The verdicts that reach a node, and when, if a link goes down, up, down... at these times."""
    policy_filter, verdicts = PolicyFilter(make_policy), []
    assert policy_filter.passes(0, True, 0)
    for number, t_ns in enumerate([*times, 10**9]):
        if (due_ns := policy_filter.due_ns) is not None and due_ns <= t_ns:
            verdicts += [(due_ns, "up") for _ in policy_filter.release(due_ns)]
        if number < len(times) and policy_filter.passes(0, up := bool(number % 2), t_ns):
            verdicts.append((t_ns, "up" if up else "down"))
    return verdicts


def test_hold_down_starts_again_whenever_the_link_drops():
    assert passed_verdicts(POLICIES[0], 10, 20, 90, 95) == [(10, "down"), (195, "up")]


def test_dampening_lets_two_flaps_pass_and_holds_the_third_until_its_penalty_has_decayed():
    *passed, (usable_ns, state) = passed_verdicts(POLICIES[1], 1, 1, 1, 1, 1, 1)
    assert [state for _, state in passed] == ["down", "up", "down", "up", "down"]
    assert (usable_ns, state) == (1586, "up")  # 1 + 1000 * log2(3 / 1)


def test_dampening_holds_a_link_no_longer_than_its_longest():
    assert passed_verdicts(POLICIES[1], *[1] * 400)[-1] == (3001, "up")


def test_a_port_is_disabled_only_by_enough_flaps_close_together():
    assert passed_verdicts(POLICIES[2], 10, 11, 60, 61, 111, 112)[-1] == (112, "up")
    assert passed_verdicts(POLICIES[2], 10, 11, 60, 61, 110, 112)[-1] == (110, "down")


@pytest.mark.parametrize("make_policy", POLICIES)
@given(times=st.lists(st.integers(1, 5000), unique=True).map(sorted))
def test_no_policy_delays_a_down_or_calls_a_dead_link_up(make_policy, times):
    verdicts = passed_verdicts(make_policy, *times)
    assert [state for _, state in verdicts] == (["down", "up"] * len(verdicts))[: len(verdicts)]
    for down_ns, up_ns in zip(times[::2], [*times[1::2], 10**9], strict=False):
        assert [state for t_ns, state in verdicts if t_ns < up_ns][-1] == "down"
        assert not [t_ns for t_ns, _ in verdicts if down_ns < t_ns < up_ns]
