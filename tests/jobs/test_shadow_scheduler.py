"""The shadow check when a spare does not answer, or cannot keep up."""

import pytest

from testbed.jobs.train.messages import Recomputed, Snapshot
from testbed.jobs.train.shadow_scheduler import MAX_BACKLOG_STEPS
from tests.jobs.test_remedies import HOSTS, Job

S = 10**9
AGREES = ((0,), (0,), (0,))


def unanswered(spares, steps=30, seconds=6, load_ns=0):
    """A job that has kept training since its first shadow request, and that request."""
    job = Job(["shadow"], ["cordon"], spares).train()
    spare, request = job.request(load_ns)
    assert spare == "s"
    job.train(steps).now_ns += seconds * S
    return job, request


def test_the_next_spare_takes_over_from_a_silent_one_and_nobody_is_accused():
    job, _ = unanswered("st")
    assert job.shadow() == [("t", 30)]
    assert not [e for e in job.events if e.type in ("alarm", "remedy")]


@pytest.mark.parametrize(
    ("steps", "seconds", "load_ns"), [(20, 3600, 0), (1000, 4, 0), (1000, 60, 30 * S)]
)
def test_neither_a_busy_machine_nor_a_quick_job_nor_a_long_load_times_a_spare_out(
    steps, seconds, load_ns
):
    job, request = unanswered("st", steps, seconds, load_ns)
    assert job.request() is None
    job.on_report(Recomputed(request.number, AGREES, 0))
    assert job.shadow() == [("s", steps)]


@pytest.mark.parametrize(
    ("spares", "silent", "recomputed"),
    [("st", "s", [("t", 31)]), ("st", "", [("t", 31)]), ("s", "s", []), ("s", "", [("s", 31)])],
)
def test_after_a_regroup_a_silent_spare_is_used_only_if_it_is_back_and_there_is_no_other(
    spares, silent, recomputed
):
    job, _ = unanswered(spares)
    job.request()
    job.regroup(silent)
    assert job.train().shadow() == recomputed


def test_a_spare_that_missed_the_roll_call_is_not_waited_for():
    job = Job(["shadow"], [], "st").train()
    job.regroup(silent="s")
    assert job.train().shadow() == [("t", 1)]


@pytest.mark.parametrize(("spares", "next_spare"), [("s", "s"), ("st", "t")])
def test_a_late_reply_is_no_evidence_but_puts_its_spare_back_in_line(spares, next_spare):
    job, request = unanswered(spares)
    job.shadow()
    job.on_report(Recomputed(request.number, ((7, 7), (0,), (0,)), 0))
    assert job.train(10).shadow() == [(next_spare, 40)]
    assert job.journaled_remedies == []


def test_checkpoints_are_not_kept_for_a_shadow_that_has_no_spare():
    job, _ = unanswered("s")
    assert job.request() is None
    assert job.train(10).oldest == 40


def test_the_backlog_of_checksums_is_bounded_and_the_check_goes_on_from_a_checkpoint():
    job, request = unanswered("s", steps=0, seconds=0)
    shadow_scheduler, last = job.health_checks.shadow_scheduler, 2 * MAX_BACKLOG_STEPS
    for step in range(1, last + 1):
        shadow_scheduler.on_checksums(step, dict.fromkeys(HOSTS, 0))
    assert len(shadow_scheduler._rank_checksums) == MAX_BACKLOG_STEPS
    (finding,) = shadow_scheduler.on_recomputed(Recomputed(request.number, ((7, 7), (0,), (0,)), 0))
    assert (finding.culprit, finding.step) == ("a", 0)
    assert shadow_scheduler.next_request(Snapshot(last), 0, 0)[1].step == last
