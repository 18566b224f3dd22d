from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed import journal
from testbed.journal import stored
from tests.analysis.story import MS, Story, check

QUARTERS = 44  # of a second, in a story's warm-up and trial together


def stepping(*lengths_ms, start_ms=-1000, **more):
    story = Story(**more)
    story.events = [e for e in story.events if not isinstance(e, journal.Step | journal.Job)]
    return story.job("start", start_ms).steps(*lengths_ms)


def unsteady():
    return stepping(*[50, 150] * 5).steps_to_the_end()


def filled(story, share):
    """The busiest link is this full in the warm-up."""
    before, after = ({"h0-s0": (sent_bytes, 0)} for sent_bytes in (0, int(share * 10**6)))
    return story.add(journal.Traffic(-1000 * MS, before), journal.Traffic(-200 * MS, after))


def false_alarm(story, at=-500):
    return story.all_learn("h0-s0", "down", at).all_learn("h0-s0", "up", at + 5)


def sending(*sent, due=1000, cores_used=0.5, story=None):
    """The frames that the detector sent in each quarter of a second, from the warm-up's start."""
    story = story or Story(job=False)
    for n, total in enumerate(accumulate(sent, initial=0)):
        cpu_ns = int(n * 250 * MS * cores_used)
        story.add(journal.Cost((250 * n - 1000) * MS, cpu_ns, 0, 0, total, n * due, cores=2))
    return story


def relaying(*quarters, delay_ms=1, start_ms=-1000, story=None):
    """For each quarter of a second, the relay's frames by their lateness in microseconds."""
    story = story or Story(job=False)
    for n, late_us in enumerate(quarters):
        start_ns = (start_ms + 250 * n) * MS
        story.add(
            journal.Lag(start_ns + 250 * MS, start_ns, int(delay_ms * MS), [*late_us.items()])
        )
    return story


def busy(kind="cpu"):
    return Story(job=False).fault("", at=1000, until=4000, effect="stress", kind=kind)


STARVED_FOR_3_S = [1000] * 8 + [100] * 12 + [1000] * 24
ON_TIME, LATE = {0: 950, 3000: 50}, {0: 700, 2000: 300}

UNSOUND = {
    "late": (Story(job=False).fault("h0-s0", at=10, late_ms=1.5), "were late", "run as root"),
    "unsteady": (unsteady(), "the baseline was unsteady", "idle machine"),
    "unsteady after an old alarm": (false_alarm(unsteady(), -1900), "unsteady", "idle machine"),
    "empty links": (
        filled(Story().steps_to_the_end(), 0.4),
        "the busiest link was 40% full",
        "lower topology.rate",
    ),
    "empty links and two steps": (
        filled(stepping(*[425] * 25), 0.12),
        "the CPU and not the links set the pace",
        "lower topology.rate",
    ),
    "empty links, a delay and no whole step": (
        filled(stepping(*[1200] * 9, longest_delay_ns=MS), 0.1),
        "the CPU and not the links set the pace",
        "lower topology.rate",
    ),
    "links as empty without the false alarm": (
        false_alarm(filled(stepping(*[425] * 25), 0.12)),
        "the CPU and not the links set the pace",
        "lower topology.rate",
    ),
    "full links and two steps": (
        filled(stepping(*[425] * 25), 0.95),
        "fewer than 4 steps",
        "lengthen warmup",
    ),
    "a job that ends early, whatever the alarms": (
        false_alarm(Story().add(journal.Job(500 * MS, "job", "end", "it exited"))),
        "finished before the trial",
        "more steps",
    ),
    "starved": (sending(*[110] * QUARTERS), "sent only 11% of the frames", "its interval"),
    "starved into false alarms": (
        sending(*[110] * QUARTERS, story=false_alarm(Story().steps_to_the_end())),
        "short of CPU",
        "its interval",
    ),
    "starved for a spell": (sending(*STARVED_FOR_3_S), "sent only 10%", "its interval"),
    "starved by the lab's traffic": (
        sending(*STARVED_FOR_3_S, story=busy("saturate")),
        "short of CPU",
        "its interval",
    ),
    "filling every core": (
        sending(*[1000] * QUARTERS, cores_used=1.9),
        "95% of all the machine's cores",
        "its interval",
    ),
    "lagging": (relaying(*[LATE] * QUARTERS), "30% of its frames 1 ms or more late", "sch_netem"),
    "lagging under a cpu fault": (
        relaying(*[ON_TIME] * 8, *[LATE] * 12, *[ON_TIME] * 24, story=busy()),
        "the delay relay lagged",
        "sch_netem",
    ),
    "lagging only in a delay fault": (
        relaying(LATE, delay_ms=5, start_ms=3000, story=relaying(*[ON_TIME] * QUARTERS)),
        "the delay relay lagged",
        "sch_netem",
    ),
    "lagging on a short cable": (
        relaying({0: 700, 600: 300}, delay_ms=0.1),
        "0.5 ms or more late",
        "sch_netem",
    ),
}
SOUND = {
    "full links": filled(Story().steps_to_the_end(), 0.95),
    "unsteadied by a false alarm": unsteady().all_learn("h0-s0", "down", -500),
    "links emptied by a false alarm": false_alarm(
        filled(stepping(100, 800, 100).steps_to_the_end(), 0.25)
    ),
    "links emptied by a lasting false alarm": filled(stepping(*[200] * 55), 0.5).all_learn(
        "h0-s0", "down", -990
    ),
    "starved by a cpu fault": sending(*STARVED_FOR_3_S, story=busy()),
    "a machine that pauses once": sending(*[1000] * 20, 0, *[1000] * 23),
    "a slow timer whose first frames are still to come": sending(0, 0, 0, 0, due=2),
    "a journal that does not know what was due": sending(*[0] * QUARTERS, due=0),
    "a few late frames": relaying(*[ON_TIME] * QUARTERS),
    "one late frame of three": relaying({0: 2, 5000: 1}),
    "a little late on a long cable": relaying(LATE, delay_ms=50),
    "late before the warm-up": relaying(LATE, LATE, start_ms=-1600),
}


@pytest.mark.parametrize("case", UNSOUND)
def test_the_lab_calls_its_own_failings_inconclusive_and_says_what_to_change(case):
    story, cause, change = UNSOUND[case]
    assert story.trial["status"] == "inconclusive"
    said, _, advice = story.trial["reason"].partition(": ")
    assert cause in said
    assert change in advice


@pytest.mark.parametrize("case", SOUND)
def test_what_is_not_the_labs_failing_leaves_a_trial_ok(case):
    check(SOUND[case].trial, status="ok", reason=None)


def test_a_job_that_died_in_the_warm_up_is_not_blamed_on_the_cpu():
    story = filled(stepping(100).job("died", -850), 0.1)
    assert "fewer than 4 steps" in story.trial["reason"]
    assert "CPU" not in story.trial["reason"]


@settings(max_examples=25)
@given(st.lists(st.integers(750, 1200), min_size=QUARTERS, max_size=QUARTERS), st.integers(0, 36))
def test_two_starved_seconds_show_wherever_they_fall_among_sound_ones(sent, first):
    assert sending(*sent).trial["status"] == "ok"
    sent[first : first + 8] = [700] * 8
    assert sending(*sent).trial["status"] == "inconclusive"


def test_the_evidence_survives_in_a_stored_journal(tmp_path):
    story = relaying(LATE, story=sending(100, 100))
    (path := tmp_path / "journal.jsonl").write_text(stored.dump(story.events))
    assert stored.load(path) == story.events


@pytest.mark.parametrize(("later_ms", "status"), [(80, "inconclusive"), (95, "ok")])
def test_a_warm_up_that_was_slower_than_the_trial_is_no_baseline(later_ms, status):
    """Against it, the job would have a goodput of 1.25."""
    trial = Story().steps_to_the_end(later_ms).trial
    assert trial["status"] == status
    assert status == "ok" or "25% slower than the steps after it" in trial["reason"]


def test_a_slow_warm_up_shows_in_a_large_job_with_few_steps():
    story = Story(warmup_ms=10_000)
    story.events = story.events[:2]
    story.job("start", -10_000, from_step=0).steps(*[1000] * 10).steps_to_the_end(800)
    assert "25% slower than the steps after it" in story.trial["reason"]
