"""How the token's ends tell a slow or lossy link from a dead one. Nothing here reads a clock.

These rules wrap those of `testbed.detect.token`. They only move an end's limit between two bounds,
and keep frames from an end that is down, so all that the token guarantees holds at the upper bound.

A *trip* is the rounds that one token takes to come back, whether it was delayed or had to be sent
again. The leader raises its limit after a long trip, lowers it after many shorter ones, and tells
the follower in each token. An end that has given up cannot know whether its link has only become
slow, so it starts its next session at the upper bound.

An end that gives up twice running in spite of a raised limit *holds* the link: it answers nothing
until its peer's frames have been arriving steadily for a while.

Trouble that comes in bursts would outwit all that, since the limit falls between them. So a leader
counts its *regrets*: the sessions that had a late trip, and then ended. After a few it is *wary*,
and keeps the highest limit until no trip has been late for a long time. After many, its holds grow.
A link that only dies and comes back has no late trips, and is always found as quickly as at first.
"""

from typing import NamedTuple

from testbed.detect import token
from testbed.detect.token import End, Frame, Phase

MARGIN = 4
"""The rounds added to the limit for each round by which a trip was longer than usual."""
FIRST_TRIPS, TRIPS = 4, 256
"""How many shorter trips lower the limit: at the start of a session, and later."""
SHORTEST_HOLD, MOST_STRIKES = 64, 12
"""The second strike's hold, in rounds. Each further strike doubles it."""
ROUND_COSTS, FRAME_PAYS = 7, 8
"""So a hold runs out only if more than seven frames in eight arrive."""
WARY_AT, MOST_REGRETS = 3, 12
"""The regrets at which a leader keeps the highest limit, and at which each strike counts."""
REMEMBERED_ROUNDS = 16_384
"""Regrets are forgotten once the link has been up for this long with no late trip."""


class Patience(NamedTuple):
    least: int
    most: int
    """The bounds of the limit."""
    usual: int
    """The trip of a healthy link."""
    wanted: int = 0
    """The highest limit that a trip has called for since the limit was last set."""
    trips_left: int = 0
    """Until the limit falls to `wanted`."""
    strikes: int = 0
    """The sessions that have ended since the limit was last at its least. Past the second, only
    those count that ended within their first trips, or with the most regrets."""
    owed: int = 0
    """What is left of the hold."""
    was_late: int = 0
    """1 if a trip of this session was late."""
    regrets: int = 0
    rounds_left: int = 0
    """Until those two are forgotten."""

    @property
    def hold(self) -> int:
        return SHORTEST_HOLD << self.strikes - 2 if self.strikes >= 2 else 0


Transition = tuple[End, Patience, Frame | None]


def on_round(end: End, patience: Patience) -> Transition:
    after, frame = token.on_round(end)
    if end.up and patience.rounds_left:
        patience = _forget(patience)
    if end.up and not after.up:
        regrets = min(patience.regrets + patience.was_late, MOST_REGRETS)
        patience = patience._replace(was_late=0, regrets=regrets)
        patience = patience._replace(strikes=_strikes(end, patience))
        patience = patience._replace(wanted=0, trips_left=FIRST_TRIPS, owed=patience.hold)
        after = after._replace(limit=patience.most)
    elif patience.owed:
        patience = patience._replace(owed=min(patience.owed + ROUND_COSTS, patience.hold))
    return after, patience, frame and frame._replace(limit=after.limit)


def on_frame(end: End, patience: Patience, frame: Frame) -> Transition:
    if patience.owed:
        # An offer from early in the hold says nothing of the link now, so the epoch is renewed.
        owed = max(0, patience.owed - FRAME_PAYS)
        return end if owed else token.give_up(end), patience._replace(owed=owed), None
    after, reply = token.on_frame(end, frame)
    if after.up and (after.phase, after.number) != (end.phase, end.number):
        if after.phase is Phase.FOLLOWING:
            after = after._replace(limit=_within_bounds(frame.limit, patience))
        elif end.up:
            limit, patience = _learn(end, patience)
            after = after._replace(limit=limit)
        if after.limit == patience.least:
            patience = patience._replace(strikes=0)
    return after, patience, reply and reply._replace(limit=after.limit)


def may_hurry(end: End, patience: Patience) -> bool:
    """Whether an end that is waiting may have its next round early.

    On a link that is known to be slow, only the leader's first may be, to see if it still is.
    """
    return end.limit == patience.least or (end.phase is Phase.LEADING and end.quiet == 1)


def _forget(patience: Patience) -> Patience:
    if patience.rounds_left > 1:
        return patience._replace(rounds_left=patience.rounds_left - 1)
    return patience._replace(was_late=0, regrets=0, rounds_left=0)


def _learn(end: End, patience: Patience) -> tuple[int, Patience]:
    """The leader's limit, after a trip that took `end.quiet` rounds."""
    if late := max(0, end.quiet - patience.usual):
        patience = patience._replace(was_late=1, rounds_left=REMEMBERED_ROUNDS)
    needed = patience.most if patience.regrets >= WARY_AT else patience.least + MARGIN * late
    wanted = _within_bounds(max(patience.wanted, needed), patience)
    if wanted >= end.limit or patience.trips_left <= 1:
        return wanted, patience._replace(wanted=0, trips_left=TRIPS)
    return end.limit, patience._replace(wanted=wanted, trips_left=patience.trips_left - 1)


def _strikes(end: End, patience: Patience) -> int:
    if end.limit == patience.least:
        return 0
    hopeless = end.number <= FIRST_TRIPS or patience.regrets == MOST_REGRETS
    return min(patience.strikes + 1, MOST_STRIKES if hopeless else 2)


def _within_bounds(limit: int, patience: Patience) -> int:
    return min(max(limit, patience.least), patience.most)
