import re

import pytest

from testbed.analysis.expectations import judge
from testbed.analysis.summary.headline import headline
from testbed.analysis.summary.terminal import summary
from testbed.analysis.tables import analyse
from testbed.spec.expect import Expectation
from tests.analysis.story import Story, dies, survives


def test_the_summary_has_a_line_for_each_detector_and_ends_with_the_finding():
    text = summary(analyse([dies(detector="none"), survives(800, detector="bfd"), survives(15)]))
    assert [" ".join(line.split()) for line in text.splitlines()[:8]] == [
        "Transport: TCP, free to change NIC.",
        "",
        "scenario / held false",
        "detector faults detection ghost down alarms stall recovery goodput outcome",
        "flaps",
        "none 1 missed >9.00 s 0 0 >3.00 s never 0.10 died",
        "bfd 1 800 ms 800 ms 0 0 800 ms 900 ms 0.92 absorbed",
        "token 1 15 ms 15 ms 0 0 15 ms 115 ms 1.00 absorbed",
    ]
    assert " ".join(text.split()).endswith(
        "Ghosts were shortest under token: 0.015 link-seconds in all, against 0.8 under bfd and at "
        "least 9.0 under none; goodput was 1.00 under token, 0.92 under bfd, 0.10 under none; the "
        "job died in every trial under none, never under bfd or token."
    )


def test_the_finding_names_a_baseline_that_wins_and_does_not_split_a_tie():
    bfd_wins = analyse([survives(10, detector="bfd"), survives(40)])
    assert headline(bfd_wins).startswith("Ghosts were shortest under bfd:")
    tie = analyse([survives(41, detector="bfd"), survives(40)])
    assert headline(tie).startswith("Ghosts lasted 0.04 to 0.041 link-seconds under token and bfd")


def test_the_finding_compares_only_what_every_detector_ran():
    journals = [survives(90, detector="bfd"), survives(50), survives(900, seed=2)]
    assert "shortest under token: 0.05 link-seconds" in headline(analyse(journals))


def test_missed_faults_dead_jobs_and_doubts_stand_beside_the_medians_within_100_columns():
    which = {"detector": "a-very-long-name-" * 4, "scenario": "s" * 80}
    journals = [survives(20, **which), survives(40, 5, seed=2, **which), dies(seed=3, **which)]
    text = summary(analyse([*journals, dies(response="none", **which)]))
    assert re.search(r"died 1/3 \*\s+1 missed", text)
    assert "injections were late" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 100


def test_a_job_that_is_hung_when_the_trial_ends_is_not_said_to_have_survived():
    hung = Story(detector="none").fault("h0-s0", at=9000).steps(*[100] * 90)
    text = " ".join(summary(analyse([hung.events, survives(10)])).split())
    assert ">absorbed" in text
    assert text.endswith("the job was still stalled at the end in every trial under none.")
    assert hung.trial["censored"] == "outcome"


def test_the_finding_owns_up_to_false_alarms():
    jumpy = Story(job=False).all_learn("h0-s0", "down", 100).all_learn("h0-s0", "up", 110)
    assert headline(analyse([jumpy.events])).endswith(
        "false alarms came from token (2); token held healthy links down for 0.01 link-seconds."
    )


def test_doubt_about_a_trials_timing_does_not_excuse_its_wrong_sum():
    spoiled = Story(seed=2).fault("h0-s0", at=10, late_ms=30).steps(100, ok=False)
    expectation = Expectation(metric="wrong_steps", stat="sum", below=1)
    assert judge(expectation, analyse([survives(10), spoiled.events])).verdict == "fail"


def test_no_trials_give_no_finding():
    assert summary(analyse([])) == "No trial finished, so there is no finding."


@pytest.mark.parametrize(
    ("expectation", "verdict"),
    [
        ({"metric": "agree_ms", "detector": "token", "below": 31}, "pass"),
        ({"metric": "agree_ms", "detector": "token", "stat": "max", "below": 31}, "fail"),
        ({"metric": "agree_ms", "detector": "token", "above": 10, "below": 29}, "fail"),
        ({"metric": "agree_ms", "stat": "max", "below": 10**6}, "fail"),  # one was missed
        ({"metric": "recovery_ms", "detector": "none", "below": 10**6}, "fail"),  # the job died
        ({"metric": "ghost_up_s", "detector": "none", "above": 5}, "pass"),
        ({"metric": "ghost_up_s", "detector": "none", "below": 99}, "inconclusive"),  # censored
        ({"metric": "agree_ms", "mode": "one-way", "below": 99}, "inconclusive"),  # no such fault
        ({"metric": "agree_ms", "detector": "late", "below": 99}, "inconclusive"),  # inconclusive
        ({"metric": "reroute_ms", "stat": "max", "below": 10**6}, "fail"),
        ({"metric": "degraded_ratio", "stat": "min", "above": 0.3}, "fail"),
        ({"metric": "missed_faults", "stat": "sum", "below": 1}, "fail"),
    ],
)
def test_an_expectation_passes_only_on_data_that_bears_it_out(expectation, verdict):
    journals = [survives(20), survives(40, seed=2), dies(detector="none")]
    tables = analyse([*journals, survives(1, late_ms=9, detector="late")])
    assert judge(Expectation(**expectation), tables).verdict == verdict


def test_a_degraded_link_is_shown_by_who_noticed_it_and_by_the_speed_that_it_left():
    def lossy(**which):
        story = Story(**which).fault("h0-s0", at=1000, effect="degraded", fault_class="degraded")
        return story.steps(*[100] * 10)

    blind = lossy(detector="carrier").steps_to_the_end(400)
    alert = lossy().all_learn("h0-s0", "down", 1030).steps_to_the_end(200)
    lines = [
        " ".join(line.split())
        for line in summary(analyse([blind.events, alert.events])).splitlines()
    ]
    assert lines[3:7] == [
        "detector faults detection path down alarms stall speed goodput outcome",
        "flaps",
        "carrier 1 missed 0.0 ms 0 0 300 ms 25% 0.33 absorbed",
        "token 1 30 ms 0.0 ms 0 0 100 ms 50% 0.55 absorbed",
    ]
    assert "Faults noticed, out of 1: 1 under token and none under carrier;" in " ".join(lines)


def test_noticing_a_modules_flaps_is_not_noticing_its_losses():
    module = {"links": "h0-s0", "kind": "ber", "target": "h0-s0"}
    story = Story(job=False, detector="carrier")
    story.fault(at=0, until=1000, effect="stress", fault_class="stress", **module)
    story.fault(at=1000, effect="degraded", fault_class="degraded", **module)
    for at in (5000, 6000):
        story.fault(at=at, until=at + 50, **module)
        story.all_learn("h0-s0", "down", at + 1).all_learn("h0-s0", "up", at + 51)
    text = " ".join(summary(analyse([story.events])).split())
    assert "carrier 1 missed" in text
    assert "frames/s" not in text
    assert text.endswith("Faults noticed, out of 1: none under carrier.")
