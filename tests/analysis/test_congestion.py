"""Several jobs in one journal, and what the queues counted."""

from dataclasses import replace

from testbed import journal
from testbed.analysis.expectations import judge
from testbed.analysis.summary.terminal import summary
from testbed.analysis.tables import analyse
from testbed.spec.expect import Expectation
from tests.analysis.story import MS, Story, check


def with_rival(story, lengths_ms, links):
    """The story's own job is on h0-s0. The rival's steps repeat `lengths_ms`."""
    other = Story(job=False).job("start", -1000).steps(*lengths_ms * (11_000 // sum(lengths_ms)))
    header, *events = story.steps_to_the_end().events
    jobs = header.jobs | {"rival": header.jobs["job"]}
    header = replace(header, jobs=jobs, job_links={"job": ["h0-s0"], "rival": links})
    return analyse(
        [[header, *events, *(replace(event, job="rival") for event in other.events[2:])]]
    )


def verdict(tables, **expectation):
    return judge(Expectation(**expectation), tables).verdict


def test_an_unsteady_baseline_is_excused_only_by_a_job_on_the_same_links():
    assert list(with_rival(Story(), [100, 200], ["h0-s0"]).trials.status) == ["ok", "ok"]
    apart = with_rival(Story(), [100, 200], ["h1-s0"])
    assert list(apart.trials.status) == ["ok", "inconclusive"]
    assert verdict(apart, metric="goodput", job="job", above=0) == "pass"
    assert verdict(apart, metric="goodput", job="rival", above=0) == "inconclusive"


def test_one_jobs_full_link_does_not_vouch_for_anothers_pace():
    story = Story().add(
        journal.Traffic(-1000 * MS, {"h0-s0": (0, 0), "h1-s0": (0, 0)}),
        journal.Traffic(-200 * MS, {"h0-s0": (990_000, 0), "h1-s0": (200_000, 0)}),
    )
    assert list(with_rival(story, [200], ["h1-s0"]).trials.status) == ["ok", "inconclusive"]


def test_a_jobs_figures_count_for_each_job_and_the_fabrics_once():
    story = Story().say("h0-s0", "down", h0=500).say("h0-s0", "up", h0=600)
    tables = with_rival(story, [200], ["h1-s0"])
    assert verdict(tables, metric="baseline_step_ms", job="job", below=101) == "pass"
    assert verdict(tables, metric="baseline_step_ms", stat="max", below=101) == "fail"
    assert verdict(tables, metric="false_alarms", stat="sum", above=0, below=2) == "pass"
    text = " ".join(summary(tables).split())
    assert "token: job 95 ms 100 ms 20.0 Mbit 1.00" in text
    assert "token: rival 95 ms 200 ms 10.0 Mbit 1.00" in text
    assert "false alarms came from token (1);" in text
    assert "; job job survived every trial; job rival" in text


def test_drops_and_marks_are_counted_on_a_faults_links_while_it_lasts():
    story = Story().steps_to_the_end().fault("h0-s0", 1000, 2000, effect="degraded")
    sent = dict.fromkeys(("h0-s0", "h1-s0"), (0, 0))
    for ms, drops, marks in ((1001, 2, 0), (2001, 7, 30), (10_001, 8, 50)):
        dropped = {"h0-s0": (1, drops), "h1-s0": (ms, 0)}
        story.add(journal.Traffic(ms * MS, sent, dropped, {"h0-s0": (marks, 0)} if marks else {}))
    check(story.faults[0], queue_drops=5, ecn_marks=30)
    check(story.trial, queue_drops=10_010, ecn_marks=50)
