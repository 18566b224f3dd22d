from itertools import pairwise
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.detect.heartbeat import HeartbeatMachine, State
from testbed.spec.units import MS, S

SEEDS = st.integers(0, 10**6)


class Link:
    """Two ends on a simulated clock."""

    def __init__(self, seed=0, multiplier=3):
        settings = {"interval_ns": 300 * MS, "multiplier": multiplier}
        self.ends = [HeartbeatMachine(n, Random(f"{seed}/{n}"), **settings) for n in (0, 1)]
        self.passes = [True, True]
        self.now_ns = 0
        self.sent_ns = [[], []]

    @property
    def up(self):
        return [end.up for end in self.ends]

    def wait(self, ns):
        until_ns = self.now_ns + ns
        while (due := min((end.due_ns, n) for n, end in enumerate(self.ends)))[0] <= until_ns:
            self.now_ns, side = max(self.now_ns, due[0]), due[1]
            frame = self.ends[side].on_timer(self.now_ns)
            while frame:
                self.sent_ns[side].append(self.now_ns)
                frame = self.passes[side] and self.ends[1 - side].on_frame(frame, self.now_ns)
                side = 1 - side
        self.now_ns = until_ns
        return self


def test_a_session_comes_up_by_a_three_way_handshake():
    a, b = Link().ends
    init = b.on_frame(a.on_timer(0), 0)
    assert (a.state, b.state) == (State.DOWN, State.INIT)
    up = a.on_frame(init, 0)
    assert (a.state, b.state) == (State.UP, State.INIT)
    b.on_frame(up, 0)
    assert (a.state, b.state) == (State.UP, State.UP)


@pytest.mark.parametrize(("multiplier", "longest"), [(3, 1), (1, 0.9)])
def test_frames_are_sent_up_to_a_quarter_early(multiplier, longest):
    sent_ns = Link(multiplier=multiplier).wait(300 * S).sent_ns[0][3:]
    gaps = [(b - a) / (300 * MS) for a, b in pairwise(sent_ns)]
    assert 0.75 <= min(gaps) < 0.76
    assert longest - 0.01 < max(gaps) <= longest


@given(SEEDS, st.sampled_from([[False, False], [True, False], [False, True]]))
def test_both_ends_time_out_between_two_and_three_intervals_and_rejoin_after_repair(seed, cut):
    link = Link(seed).wait(2 * S + seed * 300)
    link.passes = cut
    assert link.wait(600 * MS - 1).up == [True, True]
    assert link.wait(300 * MS + 1).up == [False, False]
    assert all(link.wait(100 * MS).up == [False, False] for _ in range(30))
    link.passes = [True, True]
    assert link.wait(300 * MS).up == [True, True]


def test_without_carrier_a_session_is_down_at_once_and_sends_as_soon_as_it_returns():
    link = Link().wait(S)
    end = link.ends[0]
    end.on_carrier(False, S)
    assert (end.up, end.due_ns, end.on_timer(9 * S)) == (False, None, None)
    end.on_carrier(True, S)
    assert link.wait(0).up == [True, True]


def test_a_frame_of_another_session_is_ignored():
    link, other = Link(1).wait(S), Link(2).wait(S)
    foreign = other.ends[1].on_timer(other.ends[1].due_ns)
    expires_ns = link.sent_ns[1][-1] + 900 * MS
    link.ends[0].on_frame(foreign, expires_ns - 1)
    link.ends[0].on_timer(expires_ns)
    assert not link.ends[0].up


@given(st.binary(max_size=49))
def test_a_truncated_frame_is_ignored(junk):
    end = Link().wait(S).ends[0]
    assert end.on_frame((b"\x02\x01" + junk)[:49], S) is None
    assert end.up
