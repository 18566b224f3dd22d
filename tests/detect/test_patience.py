"""The token's default machines in virtual time, over a link that turns slow or lossy."""

import heapq
from itertools import count, product
from math import log2
from random import Random

import pytest

from testbed.detect import patience
from testbed.detect.kinds.base import Deployment
from testbed.detect.kinds.token import Token
from testbed.fabric.generators import generate
from testbed.spec.hardware import Hardware
from testbed.spec.topology import Rail
from testbed.spec.units import MS, US, S

DEPLOYMENT = Deployment(generate(Rail()), ("reroute",), hardware=Hardware())
RUNTIMES = [{"runtime": "kernel"}, {"runtime": "kernel", "hurry": False}, {"runtime": "user"}]


class Link:
    """Two ends whose timers are out of phase. `delay_ns` and `loss` are by the sending side."""

    def __init__(self, seed=0, **settings):
        self.detector = Token(**settings).configure(DEPLOYMENT)
        self.ends = [self.detector.start(side, Random(side)) for side in (0, 1)]
        self.delay_ns, self.jitter_ns, self.loss = (US, US), 0, (0, 0)
        self.now_ns, self._stream, self._frames, self._order = 0, Random(seed), [], count()
        self._ahead_ns = 0, self._stream.randrange(self.detector.interval_ns)
        self.burst, self._in_burst = 1, [False, False]
        self.verdicts = [[], []]
        self.run(20 * MS).verdicts = [[], []]

    @property
    def up(self):
        return [end.up for end in self.ends]

    def run(self, time_ns):
        until_ns = self.now_ns + time_ns
        while True:
            timers = [(self.ends[n].due_ns - self._ahead_ns[n], 1, n, None) for n in (0, 1)]
            t_ns, _, side, frame = min(timers + self._frames[:1])
            if t_ns > until_ns:
                self.now_ns = until_ns
                return self
            self.now_ns, end = max(t_ns, self.now_ns), self.ends[side]
            was_up, reading_ns = end.up, self.now_ns + self._ahead_ns[side]
            if frame:
                heapq.heappop(self._frames)
            self._send(side, end.on_frame(frame, reading_ns) if frame else end.on_timer(reading_ns))
            if end.up != was_up:
                self.verdicts[side].append(self.now_ns)

    def _send(self, side, frame):
        if frame and not self._loses(side):
            delay_ns = self.delay_ns[side] + self._stream.randint(-self.jitter_ns, self.jitter_ns)
            arrival = self.now_ns + delay_ns, next(self._order) - 10**9, 1 - side, frame
            heapq.heappush(self._frames, arrival)

    def _loses(self, side):
        """`burst` is the mean number of frames that are lost in a row."""
        chance = self.loss[side]
        if self.burst > 1 and 0 < chance < 1:
            ends = 1 / self.burst
            chance = 1 - ends if self._in_burst[side] else ends * chance / (1 - chance)
        self._in_burst[side] = self._stream.random() < chance
        return self._in_burst[side]

    def time_to_detect_ns(self):
        cut_ns, self.loss = self.now_ns, (1, 1)
        assert self.run(self.detector.bound_ns).up == [False, False]
        return max(times[-1] for times in self.verdicts) - cut_ns


@pytest.mark.parametrize("settings", RUNTIMES, ids=str)
def test_new_delay_of_up_to_10_ms_draws_at_most_one_down_and_one_up(settings):
    delays_ns = [US, 40 * US, 150 * US, 300 * US, 500 * US, MS, 2500 * US, 7 * MS, 10 * MS]
    for seed, delay_ns in enumerate(product(delays_ns, repeat=2)):
        link = Link(seed, **settings)
        link.delay_ns, link.jitter_ns = delay_ns, min(delay_ns) // 5
        assert link.run(150 * MS).up == [True, True], delay_ns
        assert max(map(len, link.verdicts)) <= 2, delay_ns
        assert all(t_ns < 20 * MS + 50 * MS for times in link.verdicts for t_ns in times)


def test_a_slow_link_that_dies_is_found_within_the_bound():
    link = Link(runtime="kernel")
    link.delay_ns = 10 * MS, 10 * MS
    assert link.run(S).up == [True, True]
    assert 5 * MS < link.time_to_detect_ns() < 50 * MS


def test_the_round_trip_is_unlearned_when_the_delay_goes():
    link = Link(runtime="kernel")
    link.delay_ns = 5 * MS, 5 * MS
    link.run(S).delay_ns = US, US
    link.run(2 * patience.TRIPS * MS + 20 * MS)
    assert list(map(len, link.verdicts)) == [2, 2]
    assert link.time_to_detect_ns() < 2300 * US


def test_a_clean_link_is_back_and_as_quick_as_ever_just_after_each_flap():
    link = Link(runtime="kernel")
    for _ in range(20):
        assert link.time_to_detect_ns() < 2300 * US
        link.loss = 0, 0
        assert link.run(2 * MS).up == [True, True]
        link.run((patience.FIRST_TRIPS + 2) * MS)


@pytest.mark.parametrize("both_ways", [True, False])
@pytest.mark.parametrize("loss", [0.01, 0.1, 0.3, 0.6, 0.8, 0.95])
def test_a_lossy_link_is_kept_or_held_down_and_is_used_again_once_it_is_clean(loss, both_ways):
    link = Link(runtime="kernel")
    link.loss = loss, loss * both_ways
    link.run(6 * S)
    assert max(map(len, link.verdicts)) <= 8
    assert loss > 0.1 or link.up == [True, True]
    assert loss < 0.95 or link.up == [False, False]
    link.loss = 0, 0
    assert link.run(S).up == [True, True]


def test_with_a_fixed_limit_a_lossy_link_flaps_hundreds_of_times():
    link = Link(runtime="kernel", max_round_trip="0s")
    link.loss = 0.3, 0.3
    assert len(link.run(2 * S).verdicts[0]) > 200


def test_a_link_that_is_slower_than_the_bound_is_held_down_for_longer_each_time():
    link = Link(runtime="kernel")
    link.delay_ns = 40 * MS, 40 * MS
    downs_ns = link.run(10 * S).verdicts[0][::2]
    assert 4 <= len(downs_ns) <= 3 + log2(10_000 / patience.SHORTEST_HOLD)
    assert downs_ns[-1] - downs_ns[-2] > 1.7 * (downs_ns[-2] - downs_ns[-3])


@pytest.mark.parametrize(("loss", "burst"), [(0.02, 8), (0.05, 20)])
def test_a_link_that_loses_frames_in_bursts_does_not_go_on_flapping(loss, burst):
    link = Link(runtime="kernel")
    link.loss, link.burst = (loss, loss), burst
    downs_ns = link.run(60 * S).verdicts[0][::2]
    assert len(downs_ns) < 60
    assert sum(t_ns > 35 * S for t_ns in downs_ns) <= 3


def test_delay_that_comes_and_goes_is_learned_for_good_and_unlearned_long_after():
    link = Link(runtime="kernel")
    for _ in range(10):
        link.delay_ns = MS, MS
        link.run(20 * MS).delay_ns = US, US
        link.run(600 * MS)
    assert len(link.verdicts[0]) == 2 * (patience.WARY_AT + 1)
    link.run((patience.REMEMBERED_ROUNDS + patience.TRIPS) * MS)
    assert link.time_to_detect_ns() < 2300 * US


def test_skipping_rounds_forgets_as_running_them_would():
    bounds = patience.Patience(3, 33, 1, regrets=patience.WARY_AT, rounds_left=5000)
    for skipped_ms, is_wary in [(4500, True), (5500, False)]:
        link = Link(runtime="kernel")
        for end in link.ends:
            end._patience = bounds
        link.run(MS // 2 + 10 * MS).now_ns += skipped_ms * MS
        for end, ahead_ns in zip(link.ends, link._ahead_ns, strict=True):
            end.skip_to(link.now_ns + ahead_ns)
        assert (link.run(300 * MS).time_to_detect_ns() > 30 * MS) == is_wary
