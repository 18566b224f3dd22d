"""Which fault each of a RoCE job's retries counts for, and which stalls are only lower bounds."""

from dataclasses import replace

import pytest

from testbed import journal
from testbed.analysis.expectations import judge
from testbed.analysis.gate import Gate
from testbed.analysis.regressions import against
from testbed.analysis.summary import terminal
from testbed.analysis.tables import analyse
from testbed.fleet.from_campaign import CampaignMeasurements
from testbed.report import markdown
from testbed.spec.expect import Expectation
from testbed.spec.retries import NEVER_NS
from tests.analysis.story import MS, Story, check, keep

BOUNDS = "stall_ms recovery_ms lost_ms timeouts failback_ms"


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
        (flap(retry(1080, "told"), detect_ms=80, response="failover"), 0, 0, BOUNDS),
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
        {"metric": "failback_ms", "below": 500},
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
    story.events[0].jobs["job"] |= {"ack_timeout_ns": 4096 << 18, "retry_count": 7}
    tables = analyse([story.events])
    texts = (
        terminal.summary(tables),
        markdown.summary({"campaign": {"name": "x"}}, tables, Gate.of(tables, [], 1)),
        (keep(tmp_path, [story.events]) / "report.html").read_text().partition("<h1>")[2],
    )
    for text in (" ".join(text.split()) for text in texts):
        assert (
            "RoCEv2, fixed ACK timeout 1.07 s, retry count 7, each connection pinned" in text[:150]
        )
        assert "1 of the stalls is a lower bound" in text
        assert "oodput was at most 1.00" in text


def test_no_ratio_or_baseline_is_settled_by_a_goodput_that_is_only_an_upper_bound():
    def runs(detector, *retries, **more):
        return [flap(*retries, detector=detector, seed=n, **more).events for n in range(3)]

    spared = runs("token", retry(1051, "nak"), stall_ms=45)
    ratio = Expectation(metric="goodput", detector="bfd", over="token", below=0.8)
    assert (
        judge(ratio, analyse(spared + runs("bfd", retry(4000, "timeout"), stall_ms=3000))).verdict
        == "inconclusive"
    )
    waited = analyse(runs("token", retry(4000, "timeout"), stall_ms=3000))
    for now, before in ((waited, analyse(spared)), (analyse(spared), waited)):
        lost = [it for it in against(now, before, 0.5) if "lost_share" in it.expectation]
        assert [it.verdict for it in lost] == ["inconclusive"]


def test_a_baseline_over_another_transport_settles_nothing():
    runs = (analyse([story.steps_to_the_end().events]) for story in (roce(), Story()))
    assert [it.detail for it in against(*runs, 0.5) if it.verdict != "pass"] == [
        "this run is over RoCEv2 and the baseline over TCP; run the baseline again"
    ]


@pytest.mark.parametrize(
    ("timeout_ns", "count", "status"),
    [(10**9, 7, "ok"), (10**9, 0, "inconclusive"), (NEVER_NS, 7, "inconclusive")],
)
def test_a_job_that_could_not_have_outlived_the_timeout_it_was_spared_proves_nothing(
    timeout_ns, count, status
):
    story = flap(stall_ms=0)
    budget = {"ack_timeout_ns": timeout_ns, "retry_count": count, "step_limit_ns": 600 * 10**9}
    story.events[0].jobs["job"] |= {key: value for key, value in budget.items() if value}
    check(story.trial, status=status)


@pytest.mark.parametrize(("fault_ms", "status"), [(900, "ok"), (5000, "inconclusive")])
def test_a_death_by_a_nak_in_a_healthy_fabric_is_the_labs_own_doing(fault_ms, status):
    story = roce().fault("h0-s0", at=fault_ms, until=fault_ms + 50).steps(*[100] * 10)
    story.add(replace(retry(1020, "nak"), exceeded=True)).job("died", 1021)
    check(story.trial, outcome="died", status=status)


def test_the_fleet_model_takes_no_resume_time_from_a_bound_or_from_a_wait_for_the_timer(tmp_path):
    def measured(name, *retries, **which):
        story = flap(*retries, **which).carry("h0-s0", 1010, 10**6)
        inputs = CampaignMeasurements.load(keep(tmp_path / name, [story.events])).detectors()
        return "resume_time" in inputs["token"]

    assert measured("told", retry(1012, "told"), response="failover")
    assert not measured("waited", retry(1400, "timeout"))
    assert not measured("spared", retry(1051, "nak"))
