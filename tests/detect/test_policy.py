from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.detect.policy import Dampening, Disable, Gate, HoldDown

POLICIES = [partial(HoldDown, 100), partial(Dampening, 1000, 2, 1, 3000), partial(Disable, 3, 100)]


def heard(make, *times):
    """What a node hears, and when, of a link that goes down, up, down... at these times."""
    gate, news = Gate(make), []
    assert gate.passes(0, True, 0)
    for number, t_ns in enumerate([*times, 10**9]):
        if (due_ns := gate.due_ns) is not None and due_ns <= t_ns:
            news += [(due_ns, "up") for _ in gate.release(due_ns)]
        if number < len(times) and gate.passes(0, up := bool(number % 2), t_ns):
            news.append((t_ns, "up" if up else "down"))
    return news


def test_hold_down_starts_again_whenever_the_link_drops():
    assert heard(POLICIES[0], 10, 20, 90, 95) == [(10, "down"), (195, "up")]


def test_dampening_lets_two_flaps_pass_and_holds_the_third_until_its_penalty_has_decayed():
    *passed, (usable_ns, state) = heard(POLICIES[1], 1, 1, 1, 1, 1, 1)
    assert [state for _, state in passed] == ["down", "up", "down", "up", "down"]
    assert (usable_ns, state) == (1586, "up")  # 1 + 1000 * log2(3 / 1)


def test_dampening_holds_a_link_no_longer_than_its_longest():
    assert heard(POLICIES[1], *[1] * 400)[-1] == (3001, "up")


def test_a_port_is_disabled_only_by_enough_flaps_close_together():
    assert heard(POLICIES[2], 10, 11, 60, 61, 111, 112)[-1] == (112, "up")
    assert heard(POLICIES[2], 10, 11, 60, 61, 110, 112)[-1] == (110, "down")


@pytest.mark.parametrize("make", POLICIES)
@given(times=st.lists(st.integers(1, 5000), unique=True).map(sorted))
def test_no_policy_delays_a_down_or_calls_a_dead_link_up(make, times):
    news = heard(make, *times)
    assert [state for _, state in news] == (["down", "up"] * len(news))[: len(news)]
    for down_ns, up_ns in zip(times[::2], [*times[1::2], 10**9], strict=False):
        assert [state for t_ns, state in news if t_ns < up_ns][-1] == "down"
        assert not [t_ns for t_ns, _ in news if down_ns < t_ns < up_ns]
