"""Steering, against simulated rails that take their share divided by their speed."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.fabric.generators import generate
from testbed.fabric.ideal import Pattern
from testbed.fabric.routes import Router
from testbed.jobs.rail_choice import usable_rails
from testbed.jobs.steering import PROBE_SHARE, UNFINISHED, Steering
from testbed.spec.topology import Rail


class Rails:
    def __init__(self, rails=8, jitter=0):
        self.steering, self.times = Steering(rails), [0] * rails
        self.rails, self.jitter, self.draws = rails, jitter, Random(1)

    def run(self, steps, speeds=(), queues=(), lost=()):
        """Each step's throughput relative to a healthy step. `queues` are delays, in steps."""
        return [self.step(dict(speeds), dict(queues), lost) for _ in range(steps)]

    def step(self, speeds, queues, lost):
        shares, carried = self.steering.shares, list(self.times)
        loads = dict.fromkeys(self.steering.probes, PROBE_SHARE)
        for rail, share in (loads | {r: s for r, s in enumerate(shares) if s}).items():
            on_the_wire = share * self.rails / sum(shares) / speeds.get(rail, 1)
            noise = 1 + self.jitter * self.draws.random()
            self.times[rail] = on_the_wire * noise + queues.get(rail, 0)
        length = max(time for time, share in zip(self.times, shares, strict=True) if share)
        self.times = [UNFINISHED if time > length else time for time in self.times]
        self.steering.on_votes([rail in lost for rail in range(self.rails)], [carried] * 2)
        self.times = [0 if t == UNFINISHED and not loads else t for t in self.times]
        return 1 / length


def test_a_healthy_job_keeps_equal_shares():
    rails = Rails(jitter=0.1)
    for _ in range(200):
        rails.run(1)
        assert rails.steering.shares == [1] * 8


def test_a_lost_rail_is_left_after_one_step_and_is_back_two_after_its_repair():
    rails = Rails()
    rails.run(5)
    assert rails.run(6, lost=[3])[1:] == pytest.approx([7 / 8] * 5)
    assert rails.run(4) == pytest.approx([7 / 8, 7.75 / 8, 1, 1])


@given(st.floats(0.02, 0.85), st.sampled_from([2, 4, 8]), st.sampled_from([0, 5]))
def test_a_slow_rail_costs_little_more_than_its_lost_speed_and_is_taken_back(speed, count, healthy):
    rails = Rails(count)
    rails.run(healthy)
    kept = rails.run(30, speeds={0: speed})[6:]
    usable = 0.85 * speed if speed > 0.3 else 0
    assert min(kept) >= 0.99 * (count - 1 + usable) / count
    assert rails.run(20)[-1] == pytest.approx(1)


def test_behind_a_long_queue_a_rail_is_taken_out_of_use_and_no_step_waits_for_its_probes():
    rails = Rails()
    rails.run(5)
    assert rails.run(40, queues={2: 5})[3:] == pytest.approx([7 / 8] * 37)
    assert rails.run(20)[-1] == pytest.approx(1)


def test_with_every_rail_voted_out_the_job_keeps_them_all():
    assert Rails().run(3, lost=range(8)) == [1, 1, 1]


@pytest.mark.parametrize(
    ("spec", "dead", "usable"),
    [
        (Rail(), "", {0, 1, 2, 3}),
        (Rail(), "h0:rail1", {0, 2, 3}),
        (Rail(spines=0), "h0:rail1", {0, 2, 3}),
        (Rail(), "h0:rail1 h1:rail1 h2:rail1 h3:rail1", {0, 2, 3}),
        (Rail(pods=2), "leaf0--spine0", {0, 1, 2, 3}),
        (Rail(pods=2), "leaf0--spine0 leaf0--spine1", {1, 2, 3}),
        (Rail(), "h0:rail0 h1:rail2", {1, 2, 3}),  # h1 lends its idle rail 0 to rail 2
        (Rail(rails=2, tors=2), "h0:rail1a", {0, 1, 3}),
        (Rail(rails=2), "h0:rail0 h0:rail1", {0, 1}),  # nothing helps
        (Rail(hosts=5), "h4:rail0", {0, 1, 2, 3}),  # not one of the job's
    ],
)
def test_a_job_keeps_as_many_rails_as_its_worst_hit_host_has_ports(spec, dead, usable):
    fabric = generate(spec)
    links = frozenset(fabric.port(name).link for name in dead.split())
    assert usable_rails(Router(fabric), Pattern(tuple(fabric.hosts[:4])), links) == usable
