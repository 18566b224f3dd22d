"""What becomes of the shadow check when a spare does not answer, or cannot keep up."""

import pytest

from testbed.jobs.train.messages import Redone, Snapshot
from testbed.jobs.train.shadow_scheduler import MOST_CLAIMS
from tests.jobs.test_remedies import HOSTS, Job

S = 10**9
AGREES = ((0,), (0,), (0,))


def unanswered(spares, steps=30, seconds=6, load_ns=0):
    """A job that has gone on since its first order, and that order."""
    job = Job(["shadow"], ["cordon"], spares).train()
    spare, order = job.order(load_ns)
    assert spare == "s"
    job.train(steps).now_ns += seconds * S
    return job, order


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
    job, order = unanswered("st", steps, seconds, load_ns)
    assert job.order() is None
    job.hear(Redone(order.number, AGREES, 0))
    assert job.shadow() == [("s", steps)]


@pytest.mark.parametrize(
    ("spares", "silent", "redone"),
    [("st", "s", [("t", 31)]), ("st", "", [("t", 31)]), ("s", "s", []), ("s", "", [("s", 31)])],
)
def test_after_a_regroup_a_silent_spare_is_used_only_if_it_is_back_and_there_is_no_other(
    spares, silent, redone
):
    job, _ = unanswered(spares)
    job.order()
    job.regroup(silent)
    assert job.train().shadow() == redone


def test_a_spare_that_missed_the_roll_call_is_not_waited_for():
    job = Job(["shadow"], [], "st").train()
    job.regroup(silent="s")
    assert job.train().shadow() == [("t", 1)]


@pytest.mark.parametrize(("spares", "next_spare"), [("s", "s"), ("st", "t")])
def test_a_late_answer_is_no_evidence_but_puts_its_spare_back_in_line(spares, next_spare):
    job, order = unanswered(spares)
    job.shadow()
    job.hear(Redone(order.number, ((7, 7), (0,), (0,)), 0))
    assert job.train(10).shadow() == [(next_spare, 40)]
    assert job.done == []


def test_checkpoints_are_not_kept_for_a_shadow_that_has_no_spare():
    job, _ = unanswered("s")
    assert job.order() is None
    assert job.train(10).oldest == 40


def test_only_so_many_claims_are_kept_and_the_check_goes_on_from_a_checkpoint():
    job, order = unanswered("s", steps=0, seconds=0)
    shadowing, last = job.inspector.shadowing, 2 * MOST_CLAIMS
    for step in range(1, last + 1):
        shadowing.on_claims(step, dict.fromkeys(HOSTS, 0))
    assert len(shadowing._claims) == MOST_CLAIMS
    (finding,) = shadowing.on_redone(Redone(order.number, ((7, 7), (0,), (0,)), 0))
    assert (finding.culprit, finding.step) == ("a", 0)
    assert shadowing.next_order(Snapshot(last), 0, 0)[1].step == last
