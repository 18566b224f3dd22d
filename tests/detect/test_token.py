"""Two ends wired together in memory, over a link that Hypothesis loses, repeats and reorders."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.detect import token
from testbed.detect.kinds.base import Deployment
from testbed.detect.kinds.token import Token
from testbed.fabric.generators import generate
from testbed.spec.topology import Rail
from testbed.spec.units import S

LIMIT = 3


class Link:
    def __init__(self, limit=LIMIT, delay_rounds=0):
        self.ends = [token.End(side, limit, epoch=100 * (side + 1)) for side in (0, 1)]
        self.passes = [True, True]  # by the side that frames leave
        self.sent = []
        self._in_flight, self._round, self._delay = [], 0, delay_rounds

    @property
    def up(self):
        return [end.up for end in self.ends]

    def tick(self, side):
        self.ends[side], frame = token.on_round(self.ends[side])
        self._send(side, frame)

    def deliver(self, side, frame):
        self.ends[side], reply = token.on_frame(self.ends[side], frame)
        self._send(side, reply)

    def rounds(self, count):
        for _ in range(count):
            self._round += 1
            self.tick(0)
            self.tick(1)
            while self._in_flight and self._in_flight[0][0] <= self._round:
                self.deliver(*self._in_flight.pop(0)[1:])
        return self

    def _send(self, side, frame):
        if frame:
            self.sent.append((1 - side, frame))
            if self.passes[side]:
                self._in_flight.append((self._round + self._delay, 1 - side, frame))

    def disturb(self, history):
        """Ends tick in any order, and any frame ever sent may arrive now, or again, or never."""
        self.passes = [False, False]
        for action, number in history:
            if action == "tick":
                self.tick(number % 2)
            elif action == "carrier":
                self.ends[number % 2] = token.give_up(self.ends[number % 2])
            elif self.sent:
                self.deliver(*self.sent[-1 - number % len(self.sent)])
        return self


ACTIONS = st.sampled_from(["tick", "deliver", "deliver", "deliver", "carrier"])
HISTORIES = st.lists(st.tuples(ACTIONS, st.integers(0, 5)), max_size=60)
CUTS = st.sampled_from([[False, False], [True, False], [False, True]])


def test_a_healthy_link_comes_up_in_a_round_and_costs_two_frames_a_round():
    link = Link().rounds(1)
    assert link.up == [True, True]
    before = len(link.sent)
    assert link.rounds(1000).up == [True, True]
    assert len(link.sent) - before == 2000


@given(CUTS)
def test_both_ends_give_a_dead_or_one_way_link_up_together_just_past_the_limit(cut):
    link = Link().rounds(5)
    link.passes = cut
    assert link.rounds(LIMIT).up == [True, True]
    assert link.rounds(2).up == [False, False]


def test_fewer_misses_than_the_limit_change_nothing():
    link = Link().rounds(5)
    epochs = [end.epoch for end in link.ends]
    link.passes = [False, False]
    link.rounds(LIMIT - 1).passes = [True, True]
    assert [end.epoch for end in link.rounds(10).ends] == epochs


@given(st.integers(0, 1))
def test_an_end_that_gives_up_forces_the_other_to_the_same_verdict(side):
    link = Link().rounds(5)
    link.ends[side] = token.give_up(link.ends[side])
    other_epoch = link.ends[1 - side].epoch
    assert link.rounds(LIMIT + 1).ends[1 - side].epoch != other_epoch


@given(HISTORIES, CUTS)
def test_after_any_history_a_link_that_does_not_work_both_ways_goes_down_and_stays(history, cut):
    link = Link().rounds(2).disturb(history)
    link.passes = cut
    link.rounds(LIMIT + 2)
    assert all(link.rounds(1).up == [False, False] for _ in range(20))


@given(HISTORIES)
def test_after_any_history_a_working_link_rejoins_and_stays(history):
    link = Link().rounds(2).disturb(history)
    link.passes = [True, True]
    link.rounds(2 * (LIMIT + 1))
    assert all(link.rounds(1).up == [True, True] for _ in range(20))


@given(HISTORIES, st.randoms(use_true_random=False))
def test_a_stale_frame_never_revives_a_link(history, order):
    link = Link().rounds(3).disturb(history)
    stale = list(link.sent)
    link.ends = [token.give_up(end) for end in link.ends]
    for side, frame in order.sample(stale * 2, 2 * len(stale)):
        link.deliver(side, frame)
        assert link.up == [False, False]


def test_the_token_number_wraps_round():
    link = Link().rounds(2)
    link.ends = [end._replace(number=end.number + token.NUMBERS - 5) for end in link.ends]
    assert all(link.rounds(1).up == [True, True] for _ in range(20))


def configured(round_trip):
    fabric = generate(Rail(hosts=2, rails=1, spines=0, round_trip=round_trip))
    return Token(interval="1ms", runtime="user").configure(Deployment(fabric, ("reroute",)))


@pytest.mark.parametrize("delay_rounds", [1, 4])
def test_the_limit_follows_from_the_links_round_trip(delay_rounds):
    detector = configured(round_trip=f"{2 * delay_rounds}ms")
    link = Link(detector.mechanisms["limit_rounds"], delay_rounds).rounds(4 * delay_rounds + 1)
    assert all(link.rounds(1).up == [True, True] for _ in range(100))


def machine_pair():
    detector = configured(round_trip="100us")
    a, b = (detector.start(side, Random(side)) for side in (0, 1))
    a.on_frame(b.on_frame(a.on_frame(b.on_timer(0), 0), 0), 0)
    assert [a.up, b.up] == [True, True]
    return a, b


def test_a_pause_of_any_length_counts_as_one_round():
    a, _ = machine_pair()
    for _ in range(50):
        a.on_timer(3600 * S)
    assert a.up
    for hours in range(2, 2 + LIMIT):
        a.on_timer(hours * 3600 * S)
    assert not a.up


@given(st.binary(max_size=60))
def test_no_foreign_frame_takes_a_link_down_or_is_answered(junk):
    for machine in machine_pair():
        for payload in (junk, (b"\x01\x01" + junk).ljust(50, b"\0")):
            assert machine.on_frame(payload, 0) is None
            assert machine.up
