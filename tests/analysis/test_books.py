"""All that a job loses is charged once: to a fault, to a false alarm, or to `unexplained_ms`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed import journal
from tests.analysis.story import LINKS, MS, Story, check
from tests.books import check_books

LOSS = {"effect": "degraded", "fault_class": "degraded", "kind": "loss"}
STRESS = {"effect": "stress", "fault_class": "stress"}

lengths_ms = st.one_of(st.integers(96, 108), st.integers(96, 108), st.integers(60, 1500))
spans_ms = st.tuples(st.integers(0, 9990), st.one_of(st.none(), st.integers(1, 3000)))


@st.composite
def stories(draw):
    story = Story()
    for link, (at, length), kind, carried in draw(
        st.lists(
            st.tuples(
                st.sampled_from(list(LINKS)),
                spans_ms,
                st.sampled_from([{}, LOSS, STRESS]),
                st.sampled_from([0, 10**6]),
            ),
            max_size=5,
        )
    ):
        story.fault(link, at, length and at + length, **kind)
        if at >= 1000:  # counts in the warm-up would bear on the trial's status
            story.carry(link, at, carried)
    for link, (at, length) in draw(
        st.dictionaries(st.sampled_from(list(LINKS)), spans_ms, max_size=2)
    ).items():
        story.all_learn(link, "down", at).all_learn(link, "up", at + (length or 10_000))
    for length_ms in draw(st.lists(lengths_ms, max_size=40)):
        if story.now_ms + length_ms < 10_000:
            story.steps(length_ms, ok=draw(st.integers(0, 30)) > 0)
    ending = draw(st.sampled_from(["runs", "runs", "hangs", "dies", "restarts"]))
    if ending in ("dies", "restarts") and story.now_ms < 6000:
        story.job("died", story.now_ms + 3000)
        if ending == "restarts":
            back_to, now_ms = draw(st.integers(0, story.step)), story.now_ms + 500
            story.job("restarted", now_ms, from_step=back_to)
            story.add(journal.Restore(now_ms * MS, "job", back_to, now_ms * MS, ["h0", "h1"], ""))
    return story.steps_to_the_end() if ending in ("runs", "restarts") else story


@settings(max_examples=120)
@given(stories())
def test_the_books_balance_whatever_happens(story):
    check_books(story.events)


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([0, 1000, 2050]), min_size=2, max_size=3),
    st.lists(st.integers(120, 300), min_size=15, max_size=15),
)
def test_the_books_balance_under_impairments_that_last_side_by_side(onsets, lengths):
    story = Story()
    for link, at in zip(["h0-s0", "h1-s1", "h0-s1"], onsets, strict=False):
        story.fault(link, at=at, **LOSS)
    story.steps(*lengths).steps_to_the_end(160)
    check_books(story.events)


@settings(max_examples=40)
@given(st.integers(20, 900), st.integers(0, 899))
def test_a_healthy_trial_has_a_goodput_of_1_at_any_step_length(length_ms, phase_ms):
    story = Story(warmup_ms=10_000)
    story.events = story.events[:2]
    story.job("start", -10_000 + phase_ms, from_step=0).steps_to_the_end(length_ms)
    check(story.trial, goodput=1, unexplained_ms=0, outcome="unaffected")


def test_a_quick_wrong_step_and_a_hang_cost_no_more_than_the_trial():
    story = Story().fault("h0-s0", at=0).steps(96, ok=False)
    check(story.faults[0], lost_ms=10_000)


def test_a_link_that_seemed_idle_and_then_stalls_the_job_pays_for_its_earlier_steps_too():
    story = Story().fault("h0-s0", at=1000).carry("h0-s0", 1000, 0)
    story.steps(*[100] * 10, 120, 400).steps_to_the_end()
    check(story.faults[0], in_use="yes", lost_ms=320)


def test_a_fault_owns_a_stall_that_comes_long_after_its_onset():
    story = Story().fault("h0-s0", at=1000, until=6000, **LOSS)
    story.steps(*[100] * 30, 900, 100, 100, 100, 100, 400).steps_to_the_end()
    check(story.faults[0], stall_ms=800, lost_ms=1100, recovery_ms=3700, outcome="absorbed")
    check(story.trial, goodput=0.89, unexplained_ms=0, missed_faults=0)


@pytest.mark.parametrize(("first_ms", "recovery_ms"), [(100, 100), (130, 130), (400, 400)])
@pytest.mark.parametrize("hiccup_ms", [30, 90])
@pytest.mark.parametrize("steps_later", [5, 49])
def test_a_later_hiccup_of_under_a_step_is_lost_time_and_delays_no_recovery(
    first_ms, recovery_ms, hiccup_ms, steps_later
):
    story = Story().fault("h0-s0", at=1000, until=6000)
    story.steps(*[100] * 10, first_ms, *[100] * steps_later, 100 + hiccup_ms).steps_to_the_end()
    check(story.faults[0], recovery_ms=recovery_ms, lost_ms=first_ms - 100 + hiccup_ms)


@pytest.mark.parametrize("at", [500, 3200])
def test_a_harmless_fault_does_not_stall_for_what_another_costs_in_every_step(at):
    story = Story().fault("h0-s0", at=at, **LOSS)
    story.fault("h1-s1", at=2000, until=5900, **LOSS | {"kind": "slow"})
    story.steps(*[100] * 20, *[300] * 4, 302, 298, 304, 296, *[300] * 5).steps_to_the_end()
    harmless, slow = sorted(story.faults, key=lambda row: row["kind"])
    assert harmless["stall_ms"] <= 6
    assert harmless["recovery_ms"] <= 600
    assert slow["stall_ms"] == 204


def test_faults_that_slow_the_job_together_each_show_its_worst_stall():
    story = Story().fault("h0-s0", at=1000, **LOSS).fault("h1-s1", at=1000, **LOSS)
    story.steps(*[100] * 10, *[160] * 8, 250).steps_to_the_end(160)
    assert [fault["stall_ms"] for fault in story.faults] == [150, 150]


@pytest.mark.parametrize(
    ("step_ms", "until", "is_bound"), [(450, None, True), (450, 5000, False), (300, None, False)]
)
def test_a_recovery_is_a_lower_bound_if_stalls_go_on_to_the_end(step_ms, until, is_bound):
    story = Story().fault("h0-s0", at=1000, until=until, **LOSS | {"kind": "slow"})
    story.steps(*[100] * 10, *[step_ms] * 9).steps_to_the_end(100 if until else step_ms + 10)
    assert ("recovery_ms" in str(story.faults[0]["censored"])) == is_bound


def test_a_death_belongs_to_the_fault_in_force_and_not_to_one_that_is_over():
    story = Story().fault("h1-s1", at=500, until=2100).fault("h0-s0", at=1000, **LOSS)
    story.steps(*[100] * 30).job("died", 6000)
    over, in_force = story.faults
    check(over, outcome="unaffected", lost_ms=0)
    check(in_force, outcome="died", stall_ms=3000, lost_ms=7000)


def test_a_flap_whose_backoff_kills_the_job_is_to_blame_though_an_old_failure_is_in_force():
    story = Story().fault("h1-s1", at=100).fault("h0-s0", at=2050, until=4500)
    story.steps(*[100] * 20).job("died", 5000)
    assert [(f["outcome"], f["lost_ms"]) for f in story.faults] == [
        ("unaffected", 0),
        ("died", 8000),
    ]


def test_an_old_failure_goes_on_paying_its_own_slowdown_and_no_more():
    story = Story().fault("h1-s1", at=1000).fault("h0-s0", at=3050, until=3500)
    story.steps(*[100] * 10, *[200] * 10, 1000).steps_to_the_end(200)
    old, flap = story.faults
    check(flap, stall_ms=900, lost_ms=800, overlaps=1)
    check(old, stall_ms=100, lost_ms=4100)


def test_faults_that_strike_together_share_by_the_time_that_each_was_in_force():
    story = Story().fault("h0-s0", at=1000, until=1300).fault("h1-s1", at=1100, until=1200)
    story.steps(*[100] * 10, 500).steps_to_the_end()
    assert [(f["stall_ms"], f["lost_ms"]) for f in story.faults] == [(400, 300), (400, 100)]


def test_a_fault_that_begins_a_step_after_another_takes_its_share():
    story = Story().fault("h0-s0", at=1000, until=1700).fault("h1-s1", at=1200, until=1700)
    story.steps(*[100] * 10, 200, 500).steps_to_the_end()
    assert [(f["stall_ms"], f["lost_ms"]) for f in story.faults] == [(400, 300), (400, 200)]


def test_a_slowdown_that_is_within_each_steps_noise_is_still_charged():
    story = Story().fault("h0-s0", at=1000, until=5199, **LOSS)
    story.steps(*[100] * 10, *[105] * 40).steps_to_the_end()
    check(story.faults[0], outcome="absorbed", stall_ms=5, lost_ms=200)


def test_a_fault_owns_the_slow_steps_until_the_job_is_back_at_full_speed_and_none_after():
    story = Story().fault("h0-s0", at=1000, until=1100)
    story.steps(*[100] * 10, *[150] * 8, 100, 150, 100, 100, 100, 180).steps_to_the_end()
    check(story.faults[0], stall_ms=50, lost_ms=450)
    check(story.trial, unexplained_ms=80)


def test_a_hold_down_is_part_of_what_its_fault_costs():
    story = Story().fault("h0-s0", at=1000, until=1100).steps(*[100] * 30, 300).steps_to_the_end()
    story.all_learn("h0-s0", "down", 1010).all_learn("h0-s0", "up", 3100)
    check(story.faults[0], lost_ms=200)
    check(story.trial, false_alarm_ms=0, unexplained_ms=0)


def test_a_pause_is_charged_for_the_false_alarms_that_it_draws_and_others_cost_apart():
    story = Story().fault("", at=1000, until=1250, nodes=["s0"], **STRESS)
    story.all_learn("h0-s0", "down", 1300).all_learn("h0-s0", "up", 2000)
    story.all_learn("h1-s1", "down", 5010).all_learn("h1-s1", "up", 5100)
    story.steps(*[100] * 17, 400, *[100] * 29, 250).steps_to_the_end()
    check(story.faults[0], stall_ms=300, lost_ms=300, outcome="absorbed")
    check(story.trial, false_alarm_ms=150, unexplained_ms=0)


def test_a_detector_that_blames_the_wrong_link_too_does_not_make_the_fault_look_cheaper():
    story = Story().fault("h0-s0", at=1000, until=1600)
    for link in ("h0-s0", "h1-s0"):
        story.all_learn(link, "down", 1050).all_learn(link, "up", 1650)
    check(story.steps(*[100] * 10, 1300).steps_to_the_end().faults[0], lost_ms=1200)
    check(story.trial, false_alarms=2, false_alarm_ms=0)


def test_a_job_that_false_alarms_alone_have_stalled_is_not_unaffected():
    story = Story().all_learn("h0-s0", "down", 9000).steps(*[100] * 90)
    check(story.trial, outcome="absorbed", censored="outcome", false_alarm_ms=1000, goodput=0.9)


def test_a_warm_up_that_false_alarms_slowed_does_not_flatter_their_detector():
    story = Story().all_learn("h0-s0", "down", -1200)
    story.events = [event for event in story.events if not isinstance(event, journal.Step)]
    story.job("start", -950, from_step=0).steps_to_the_end(190)
    check(story.trial, baseline_step_ms=95, goodput=0.5, false_alarm_ms=5000)


def test_a_jobs_own_checkpoints_are_charged_to_no_fault():
    story = Story(job_kinds={"job": "train"}).fault("h0-s0", at=2500)
    for _ in range(4):
        story.steps(*[100] * 19, 180)
        story.add(journal.Checkpoint(story.now_ms * MS, "job", 0, (story.now_ms - 80) * MS))
    check(story.steps_to_the_end().faults[0], outcome="unaffected", stall_ms=0)
    check(story.trial, unexplained_ms=320, outcome="unaffected")


def test_a_stall_is_not_forgiven_for_coming_during_the_only_checkpoint():
    story = Story(job_kinds={"job": "train"}).fault("h0-s0", at=2500, until=3700)
    story.steps(*[100] * 25, 1900).add(journal.Checkpoint(5000 * MS, "job", 20, 2000 * MS))
    check(story.steps_to_the_end().faults[0], stall_ms=1800, lost_ms=1800)


def test_the_time_that_every_rank_stopped_to_save_is_the_jobs_own_even_under_a_fault():
    story = Story(job_kinds={"job": "train"}).fault("h0-s0", at=0).steps(*[100] * 19)
    for rank in (0, 1):
        story.add(journal.Step(2080 * MS, "job", rank, story.step, 1900 * MS, True, MS, 99 * MS))
    story.now_ms, story.step = 2080, story.step + 1
    story.add(journal.Checkpoint(2080 * MS, "job", story.step, 2000 * MS))
    check(story.steps_to_the_end().faults[0], outcome="unaffected")


def test_an_impairment_takes_neither_the_stall_nor_the_death_from_a_dead_link():
    story = Story().fault("h0-s0", at=1000, until=1900).fault("h1-s1", at=1000, **LOSS)
    story.steps(*[100] * 10, 1200).steps_to_the_end()
    assert [fault["lost_ms"] for fault in story.faults] == [1100, 0]
    story = Story().fault("h0-s0", at=1000, until=3900).fault("h1-s1", at=3950, **LOSS)
    story.steps(*[100] * 10).job("died", 4000)
    assert [fault["outcome"] for fault in story.faults] == ["died", "unaffected"]


def test_a_fault_in_a_spare_is_felt_only_once_that_has_a_rank():
    story = Story(hosts={"h0": [], "h1": []}, job_hosts={"job": ["h0"]})
    story.fault("h0-s0", at=1000).fault("", at=2000, nodes=["h1"], **STRESS)
    story.fault("", at=2000, until=3000, nodes=["h1"], kind="pause", **STRESS)
    story.steps(*[100] * 10).job("died", 4000).job("restarted", 5000)
    story.add(journal.Restore(5000 * MS, "job", story.step, 4500 * MS, ["h1", "h0"], "live"))
    story.steps_to_the_end(125)
    assert [(f["in_use"], f["outcome"], f["lost_ms"]) for f in story.faults] == [
        ("yes", "restarted", 4000),
        ("yes", "absorbed", 1000),
        ("no", "unaffected", 0),
    ]


def test_wrong_steps_are_charged_to_the_fault_that_corrupts_and_not_to_a_flap_beside_it():
    story = Story().fault("h0-s0", at=1000, until=1200)
    story.fault("", at=1000, until=1001, nodes=["h1"], kind="bit-flip", **STRESS)
    story.steps(*[100] * 10).steps(*[100] * 90, ok=False)
    assert [fault["lost_ms"] for fault in story.faults] == [0, 9000]


@pytest.mark.parametrize(
    ("carried", "length_ms", "in_use", "lost_ms"),
    [(0, 130, "no", 0), (0, 900, "yes", 800), (10**6, 130, "yes", 30)],
)
def test_an_idle_link_is_blamed_for_a_stall_but_not_for_a_hiccup(
    carried, length_ms, in_use, lost_ms
):
    story = Story().fault("h0-s0", at=2000, until=2500).carry("h0-s0", 2000, carried)
    story.steps(*[100] * 21, length_ms).steps_to_the_end()
    check(story.faults[0], in_use=in_use, lost_ms=lost_ms)


def test_a_link_that_only_another_job_loads_is_not_in_use():
    story = Story(job_links={"job": ["h0-s1", "h1-s1"]}).carry("h0-s0", 2000, 10**6)
    story.events[0].jobs["rival"] = {"ranks": 2}
    assert story.fault("h0-s0", at=2000).steps_to_the_end().faults[0]["in_use"] == "no"


def test_the_links_of_a_hung_job_are_in_use_though_they_carry_nothing():
    story = Story().fault("h0-s0", at=1000, until=2600).fault("h1-s1", at=2500)
    story.carry("h1-s1", 2500, 0).steps(*[100] * 10).job("died", 4000)
    assert [fault["outcome"] for fault in story.faults] == ["absorbed", "died"]


def test_speed_under_a_fault_counts_the_step_that_was_hung_at_its_repair():
    story = Story().fault("h0-s0", at=1000, until=3300, **LOSS)
    check(story.steps(*[100] * 22, 2000).steps_to_the_end().faults[0], degraded_ratio=0.5)
