"""The model checker on the token with its learning and its holds, whose counts are scaled down."""

from collections import namedtuple
from types import SimpleNamespace

import pytest

from testbed.detect import patience, token
from testbed.detect.patience import Patience
from testbed.detect.token import End
from tests.detect.model_checker import (
    DEAD,
    FOLLOWER,
    LEADER,
    SIDES,
    TO_FOLLOWER_ONLY,
    TO_LEADER_ONLY,
    WORKING,
    AdversarialSearch,
    Model,
    SteadySearch,
)
from tests.machine import CHECKOUT

LEAST, MOST, RENEWALS, NUMBERS = 2, 3, 1, 4
HOLD = 2
SCALED_DOWN = {"FIRST_TRIPS": 0, "TRIPS": 2, "ROUND_COSTS": 1, "FRAME_PAYS": 2}
SCALED_DOWN |= {"SHORTEST_HOLD": HOLD, "MOST_STRIKES": 2}
SCALED_DOWN |= {"WARY_AT": 1, "MOST_REGRETS": 1, "REMEMBERED_ROUNDS": 5}


class PatientEnd(namedtuple("PatientEnd", [*End._fields, "patience"])):
    up = End.up

    @property
    def parts(self):
        return End(*self[:-1]), self.patience


def joined(end, learned, frame):
    return PatientEnd(*end, learned), frame


# The ends start with a strike and a regret, so that one renewal is enough to reach a hold.
PROTOCOL = SimpleNamespace(
    new_end=lambda side, _, epoch: PatientEnd(
        *End(side, MOST, epoch), Patience(LEAST, MOST, 1, strikes=1, regrets=1, rounds_left=2)
    ),
    on_round=lambda end: joined(*patience.on_round(*end.parts)),
    on_frame=lambda end, frame: joined(*patience.on_frame(*end.parts, frame)),
    give_up=lambda end: PatientEnd(*token.give_up(end), end.patience),
)


@pytest.fixture(scope="module")
def proof():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SCALED_DOWN.items():
            patch.setattr(patience, name, value)
        adversarial = AdversarialSearch(Model(PROTOCOL, LEAST), RENEWALS, NUMBERS)
        steady = SteadySearch(adversarial.model, adversarial.end_states())
        yield SimpleNamespace(adversarial=adversarial, steady=steady)


def test_the_search_meets_every_limit_a_hold_and_a_regret_and_no_limit_out_of_bounds(proof):
    ends = {end for world in proof.adversarial.worlds for end in world.ends}
    assert {end.limit for end in ends if end.up} == {LEAST, MOST}
    assert {end.up for end in ends if end.patience.owed} == {False}
    assert {end.up for end in ends if end.patience.regrets} == {False, True}


def test_a_dead_or_one_way_link_goes_down_as_it_would_with_the_highest_limit(proof):
    assert proof.steady.rounds_to_settle(DEAD) == MOST + 1
    assert proof.steady.rounds_to_settle(TO_LEADER_ONLY) == MOST + 1
    assert proof.steady.rounds_to_settle(TO_FOLLOWER_ONLY) == MOST + 2


def test_a_peer_follows_as_it_would_with_the_highest_limit(proof):
    links = WORKING, DEAD, TO_LEADER_ONLY, TO_FOLLOWER_ONLY
    worst = max(proof.steady.rounds_to_follow(side, link) for side in SIDES for link in links)
    assert worst == MOST + 1


def test_a_one_way_link_does_not_stay_up_however_late_its_frames_are(proof):
    assert proof.adversarial.most_rounds_up(LEADER) == 2 * MOST
    assert proof.adversarial.most_rounds_up(FOLLOWER) == 2 * MOST + 1


def test_a_working_link_is_up_for_good_once_a_hold_has_run_out(proof):
    assert proof.steady.rounds_to_settle(WORKING) <= MOST + 3 + HOLD


def test_the_manual_gives_the_size_of_the_search(proof):
    sizes = len(proof.adversarial.worlds), len(proof.steady.end_states)
    row = f"| {LEAST} to {MOST} | {RENEWALS} | {NUMBERS} | {sizes[0]:,} | {sizes[1]:,} |"
    assert row in (CHECKOUT / "docs/explanation/token-proof.md").read_text().splitlines()
