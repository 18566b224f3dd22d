from random import Random

import pytest

from testbed.detect.heartbeat import HeartbeatMachine
from testbed.detect.phi import PhiMachine, deviations
from testbed.spec.units import MS


def patience_ms(gaps_ms):
    """How long phi waits for a frame, after 300 that came with these gaps in turn."""
    phi = PhiMachine(0, Random(0), interval_ns=100 * MS, threshold=8, least_spread_ns=MS)
    peer = HeartbeatMachine(1, Random(1), interval_ns=100 * MS, multiplier=3)
    frame, now_ns = peer.on_frame(phi.on_frame(peer.on_timer(0), 0), 0), 0
    for gap_ms in gaps_ms * (300 // len(gaps_ms)):
        now_ns += gap_ms * MS
        phi.on_frame(frame, now_ns)
    assert phi.up
    return next(ms for ms in range(1000) if phi.on_timer(now_ns + ms * MS) and not phi.up)


def test_a_threshold_of_8_is_one_chance_in_a_hundred_million():
    assert deviations(8) == pytest.approx(5.612, abs=0.001)


def test_the_timeout_follows_the_mean_and_the_spread_of_the_gaps():
    assert patience_ms([100]) == 106  # the least spread, 1 ms
    assert patience_ms([80, 120]) == 213  # 100 + 5.612 * 20
    assert patience_ms([200]) == 206
