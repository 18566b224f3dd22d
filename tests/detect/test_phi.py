from copy import deepcopy
from random import Random

import pytest

from testbed.detect.heartbeat import HeartbeatMachine
from testbed.detect.phi import PhiMachine, deviations
from testbed.spec.units import MS

USUAL_MS = 431  # the mean gap at 300 ms, 262.5, and 5.612 times the least spread, 30


class Session:
    """phi with its default settings, and a peer whose heartbeats come at their mean gap."""

    def __init__(self, phi_sends_first):
        settings = {"interval_ns": 300 * MS, "threshold": 8, "least_spread_ns": 30 * MS}
        self.phi, self.now_ns = PhiMachine(0, Random(0), **settings), 10_000 * MS
        self.peer = HeartbeatMachine(1, Random(1), interval_ns=300 * MS, multiplier=3)
        self.handshake(phi_sends_first)

    def handshake(self, phi_sends_first):
        ends = [self.phi, self.peer] if phi_sends_first else [self.peer, self.phi]
        frame = ends[0].on_timer(self.now_ns)
        for turn in range(1, 5):
            self.now_ns += 40 * MS  # a long cable, so that no answer passes for a copy
            frame = ends[turn % 2].on_frame(frame, self.now_ns)
        assert self.phi.up
        assert self.peer.up
        self.now_ns -= 0 if phi_sends_first else 40 * MS  # back to the last frame that phi heard
        self.heartbeat = deepcopy(self.peer).on_timer(self.now_ns + 300 * MS)

    def receive(self, *gaps_ms):
        for gap_ms in gaps_ms:
            self.now_ns += int(gap_ms * MS)
            self.phi.on_frame(self.heartbeat, self.now_ns)

    @property
    def timeout_ms(self):
        """The time from a copy of the latest heartbeat until phi declares the link down."""
        phi = deepcopy(self.phi)
        phi.on_frame(self.heartbeat, self.now_ns)
        waits_ms = range(5000)
        return next(ms for ms in waits_ms if phi.on_timer(self.now_ns + ms * MS) and not phi.up)


def timeout_ms(gaps_ms):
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
    assert timeout_ms([100]) == 106  # the least spread, 1 ms
    assert timeout_ms([80, 120]) == 213  # 100 + 5.612 * 20
    assert timeout_ms([200]) == 206


@pytest.mark.parametrize("phi_sends_first", [True, False])
def test_a_handshake_and_the_outage_before_it_are_not_sampled(phi_sends_first):
    session = Session(phi_sends_first)
    for _ in range(2):
        assert session.timeout_ms == USUAL_MS
        session.receive(262.5, 262.5)
        assert session.timeout_ms == USUAL_MS
        session.now_ns += 5000 * MS
        for end in (session.phi, session.peer):
            end.on_timer(session.now_ns)
        assert not session.phi.up
        session.now_ns += 300 * MS
        session.handshake(phi_sends_first)


@pytest.mark.parametrize("gaps_ms", [[262.5, 0.1, 262.4, 0.1], [1000, 0, 0, 262.5]])
def test_copies_and_frames_that_waited_out_a_pause_are_not_sampled(gaps_ms):
    session = Session(phi_sends_first=True)
    session.receive(*gaps_ms)
    assert session.timeout_ms == USUAL_MS
