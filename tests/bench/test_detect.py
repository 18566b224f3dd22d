"""The race's bookkeeping, on made-up standings, and one small real run."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest

from testbed.bench import contenders, trials
from testbed.bench.contenders import BIRD, BIRDS, FRR, TOKEN
from testbed.bench.detect import Results
from testbed.bench.trials import Soak, Standing


def standing(entrant, agree_ms, **changes):
    medians = {"silent": agree_ms, "one-way": 2 * agree_ms}
    plain = Standing(entrant.name, entrant.links, 200, 0, 0, medians, 9, 0.4, 1000, None)
    return replace(plain, **changes)


def figure(results, *words):
    (found,) = [f for f in results.figures() if all(word in f.what for word in words)]
    return found


def test_a_ratio_is_judged_against_its_target_and_a_starved_baseline_gives_none():
    starved = standing(FRR, 500, doubt="short of CPU")
    results = Results([standing(TOKEN, 3), standing(BIRD, 27), starved])
    bird, frr = (figure(results, entrant.name, "silent") for entrant in (BIRD, FRR))
    assert (bird.value, bird.met) == (9, False)
    assert (frr.value, frr.met) == (None, None)


def test_a_token_that_raises_false_alarms_gets_no_ratio():
    results = Results([standing(TOKEN, 1, false_alarms=2), standing(BIRD, 27)])
    assert figure(results, BIRD.name, "silent").met is None


def test_birds_best_is_its_fastest_setting_with_no_false_alarm_in_the_race_or_under_load():
    racing = [standing(bird, n, false_alarms=int(n == 1)) for n, bird in enumerate(BIRDS, 1)]
    soaks = [Soak(bird.name, 6, "load", 30, int(n == 2)) for n, bird in enumerate(BIRDS, 1)]
    best = figure(Results([standing(TOKEN, 1), *racing], soaks), "BIRD's best", "silent")
    assert "(3ms x3)" in best.what
    assert best.value == 3


@pytest.mark.parametrize("entrant", [FRR, *BIRDS, *contenders.OTHERS[1:]], ids=lambda e: e.name)
def test_every_link_has_time_to_rejoin_between_its_faults(entrant):
    schedule = trials.race_plan(entrant).trials[0].schedule
    assert len(schedule) == 2 * entrant.faults
    for link in {fault.target for fault in schedule}:
        for one, after in pairwise(fault for fault in schedule if fault.target == link):
            assert after.at_ns - one.at_ns - one.duration_ns >= entrant.rejoin_ns


@pytest.mark.live
@pytest.mark.system
def test_a_small_race_measures_the_token_its_control_and_both_daemons(testbed):
    done = testbed("bench", "detect", "--small", "--json")
    assert done.returncode == 0
    standings = json.loads(done.stdout)["standings"]
    assert [s["name"] for s in standings] == ["token", "control", BIRD.name, FRR.name]
    assert all(s["missed"] == 0 and s["cores"] > 0 for s in standings)
    assert standings[0]["agree_ms"]["silent"] > 0
