"""Which fault each of a RoCE job's retries counts for, and which stalls are only lower bounds."""

from dataclasses import replace

import pytest

from testbed import journal
from testbed.analysis.expectations import judge
from testbed.analysis.gate import Gate
from testbed.analysis.summary import terminal
from testbed.analysis.tables import analyse
from testbed.report import markdown
from testbed.spec.expect import Expectation
from tests.analysis.story import MS, Story, check, keep

BOUNDS = "stall_ms recovery_ms lost_ms timeouts"


def roce(**which):
    return Story(job_transports={"job": "RoCEv2"}, pinned_jobs=["job"], **which)


def retry(ms, cause, link="h0-s0"):
    return journal.Retry(ms * MS, "job", "h0", "h1", 0, 256, cause, [link])


def flap(*retries, stall_ms=400, detect_ms=1, effect="dead", **which):
    story = roce(**which).fault("h0-s0", at=1010, until=1050, effect=effect).add(*retries)
    story.all_learn("h0-s0", "down", 1010 + detect_ms).all_learn("h0-s0", "up", 1051 + detect_ms)
    return story.steps(*[100] * 10, 100 + stall_ms).steps_to_the_end()


@pytest.mark.parametrize(
    ("story", "timeouts", "naks", "censored"),
    [
        (flap(retry(1400, "timeout")), 1, 0, None),
        (flap(retry(1051, "nak"), retry(1400, "timeout")), 1, 1, None),
        (flap(retry(1051, "nak"), stall_ms=45), 0, 1, BOUNDS),
        (flap(retry(1400, "timeout"), retry(1402, "nak")), 1, 1, BOUNDS),
        (flap(stall_ms=0), 0, 0, BOUNDS),
        (flap(retry(1020, "nak"), stall_ms=45, effect="degraded"), 0, 1, None),
        (flap(retry(1012, "told"), retry(1020, "nak"), response="failover"), 0, 1, None),
        (flap(retry(1051, "nak"), detect_ms=80, response="failover"), 0, 1, BOUNDS),
    ],
)
def test_a_stall_is_a_lower_bound_unless_a_timer_or_a_host_that_was_told_ended_it(
    story, timeouts, naks, censored
):
    check(story.faults[0], timeouts=timeouts, naks=naks, censored=censored)


def test_two_flaps_in_one_stall_each_count_their_own_and_share_its_end():
    story = roce().fault("h0-s0", at=1010, until=1050).fault("h0-s1", at=1200, until=1900)
    story.add(retry(1400, "timeout", "h0-s1"), retry(2000, "timeout", "h0-s1"))
    first, second = story.steps(*[100] * 10, 1100).steps_to_the_end().faults
    check(first, timeouts=0, censored=None)
    check(second, timeouts=2, censored=None)


def test_a_job_over_tcp_has_no_counts_and_no_such_bounds():
    story = Story().fault("h0-s0", at=1010, until=1050).steps_to_the_end()
    check(story.faults[0], timeouts=None, naks=None, censored=None)
    check(story.trial, transport="TCP", pinned="no", bad_packets=None)


@pytest.mark.parametrize(
    "bound",
    [
        {"metric": "stall_ms", "below": 100},
        {"metric": "recovery_ms", "below": 500},
        {"metric": "timeouts", "below": 1},
        {"metric": "goodput", "above": 0.9},
    ],
)
@pytest.mark.parametrize("story", [flap(retry(1051, "nak"), stall_ms=45), flap(stall_ms=0)])
def test_no_gate_passes_on_a_stall_that_line_rate_would_have_lengthened(story, bound):
    assert judge(Expectation(**bound), analyse([story.events])).verdict == "inconclusive"


def test_bad_packets_are_each_hosts_last_counts():
    early = journal.Dropped(0, "job", "h0", malformed=1, out_of_sequence=50)
    later = replace(early, t_ns=MS, foreign=2, stale=4)
    story = roce().add(early, later, replace(early, host="h1")).steps_to_the_end()
    check(story.trial, bad_packets=8)


def test_every_summary_opens_with_the_transport_and_explains_the_lower_bounds(tmp_path):
    story = flap(retry(1051, "nak"), stall_ms=45)
    story.events[0].jobs["job"]["ack_timeout_ns"] = 4096 << 18
    tables = analyse([story.events])
    texts = (
        terminal.summary(tables),
        markdown.summary({"campaign": {"name": "x"}}, tables, Gate.of(tables, [], 1)),
        (keep(tmp_path, [story.events]) / "report.html").read_text().partition("<h1>")[2],
    )
    for text in (" ".join(text.split()) for text in texts):
        assert "RoCEv2 with an ACK timeout of 1.07 s, each connection pinned" in text[:150]
        assert "1 of the stalls is a lower bound" in text
