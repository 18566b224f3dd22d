"""Health checks and remedies, from the hosts' reports to the next generation, without a lab."""

from dataclasses import replace

import pytest

from testbed import journal
from testbed.jobs.settings import Training
from testbed.jobs.train.commits import Commits
from testbed.jobs.train.health_checks import HealthChecks
from testbed.jobs.train.messages import (
    GradientSummary,
    KnownAnswerResult,
    Recomputed,
    RollCallReply,
    Shard,
    ShardPrepared,
    Snapshot,
    Start,
)
from testbed.jobs.train.regroup import fit_hosts
from testbed.jobs.train.remedies import MAX_ROLLBACKS, Remedies
from tests.analysis.story import MS, Story, check

HOSTS = ("a", "b", "c")


class Job:
    """Three ranks, with a checkpoint every ten steps."""

    def __init__(self, checks, remedies, spares="", recovery="restart"):
        training = Training(0, 0, recovery, tuple(spares), 2, 0, 0, "sync", 10, 1, checks, remedies)
        self.events, self.step, self._everyone = [], 0, {*HOSTS, *spares}
        self.start, self.commits = Start(0, HOSTS, Snapshot()), Commits("storage")
        self.now_ns = 0
        self.health_checks = HealthChecks(training, self.start, self.events.append)
        self.remedies = Remedies(training, HOSTS, self.commits, self.events.append)

    def on_report(self, report):
        for finding in self.health_checks.on_report(report):
            self.remedies.on_finding(finding, self.start.hosts)

    def train(self, steps=1, corrupting="", failing=""):
        for _ in range(steps):
            for host in self.start.hosts:
                self.on_report(
                    GradientSummary(host, self.step, 100 if host in corrupting else 1, 0, {})
                )
            self.step += 1
            for rank, host in enumerate(() if self.step % 10 else self.start.hosts):
                self.on_report(KnownAnswerResult(host, self.step, host in failing, 32, 0))
                prepared = ShardPrepared(self.step, rank, Shard(f"{self.step}.0.{rank}"), 0)
                if (
                    not self.remedies.rolling_back
                    and self.commits.on_prepared(self.start, prepared) == 0
                ):
                    self.oldest = self.commits.release(self.health_checks.trusted_before)
        return self

    def request(self, load_ns=0):
        return self.health_checks.shadow_scheduler.next_request(
            self.commits.latest, self.now_ns, load_ns
        )

    def shadow(self, steps=1, checksums=((0,), (0,), (0,))):
        """Answer the shadow check's requests. Returns the spare and step of each."""
        recomputed = []
        while len(recomputed) < steps and (assigned := self.request()):
            self.on_report(Recomputed(assigned[1].number, checksums, 0))
            recomputed.append((assigned[0], assigned[1].step))
        return recomputed

    def regroup(self, silent="", hung=False):
        present = frozenset(self._everyone - set(silent))
        answers = {host: RollCallReply(1, host, present, None) for host in present}
        for host in present.intersection(self.start.hosts):
            live = Snapshot(self.step, (Shard("live", (host,)),), "live")
            answers[host] = replace(answers[host], live=live)
        if isinstance(start := self.remedies.regroup(self.start, answers, hung), str):
            return start
        self.remedies.apply(start)
        self.health_checks.begin(start, fit_hosts(answers, start.hosts))
        self.start, self.step = start, start.snapshot.step
        return "".join(start.hosts), self.step, start.snapshot.source

    @property
    def journaled_remedies(self):
        return [(e.policy, e.target, e.refused) for e in self.events if e.type == "remedy"]


@pytest.mark.parametrize("recovery", ["restart", "spare", "elastic"])
def test_a_cordoned_host_is_replaced_by_a_spare_and_is_never_used_again(recovery):
    job = Job(["audit"], ["cordon"], "s", recovery).train(14).train(corrupting="b")
    assert job.regroup() == ("asc", 15, "live")
    assert job.start.snapshot.shards[0].holders == ("a", "c")
    job.train(3, corrupting="c")
    assert not job.remedies.due
    assert job.journaled_remedies == [("cordon", "b", None), ("cordon", "c", "no spare is left")]
    without_a = {"restart": "host-lost", "spare": "no-spare", "elastic": ("sc", 18, "live")}
    assert job.regroup(silent="a", hung=True) == without_a[recovery]


def test_a_host_stays_if_the_spare_does_not_answer():
    job = Job(["audit"], ["cordon"], "s").train(corrupting="b")
    assert job.regroup(silent="s") == ("abc", 1, "live")
    assert job.journaled_remedies == [("cordon", "b", "no spare is fit")]


@pytest.mark.parametrize(
    ("spares", "hosts", "refused"), [("s", "abs", "no spare is left"), ("st", "sbt", None)]
)
def test_a_lost_host_is_replaced_before_an_accused_one_is_drained(spares, hosts, refused):
    job = Job(["audit"], ["cordon"], spares, "spare").train(14).train(corrupting="a")
    assert job.regroup(silent="c", hung=True) == (hosts, 10, "storage")
    assert job.journaled_remedies == [("cordon", "a", refused)]


@pytest.mark.parametrize("recovery", ["restart", "spare", "elastic"])
def test_of_two_accused_hosts_the_one_that_is_lost_gets_the_spare(recovery):
    job = Job(["known-answer"], ["cordon"], "st", recovery).train(10, failing="ac")
    assert job.regroup(silent="ct", hung=True)[0] == "abs"
    assert job.journaled_remedies == [("cordon", "a", "no spare is left"), ("cordon", "c", None)]


def test_an_accused_host_stays_if_it_holds_the_last_copy_of_a_lost_hosts_checkpoint():
    job = Job(["audit"], ["cordon"], "st", "spare").train(corrupting="a")
    for rank, holders in enumerate(["ab", "bc", "ca"]):
        job.commits.on_prepared(job.start, ShardPrepared(1, rank, Shard("1.0", tuple(holders)), 0))
    assert job.regroup(silent="c", hung=True)[:2] == ("abs", 1)
    assert job.journaled_remedies == [("cordon", "a", "the job cannot recover without it")]


@pytest.mark.parametrize(
    ("checks", "spares", "silent", "stops"),
    [
        (["audit", "shadow"], "s", "", True),
        (["audit", "shadow"], "st", "t", True),
        (["audit", "shadow"], "st", "", False),
        (["audit"], "s", "", False),
    ],
)
def test_a_cordon_that_takes_the_shadows_last_spare_says_so(checks, spares, silent, stops):
    job = Job(checks, ["cordon"], spares).train(corrupting="b")
    assert job.regroup(silent)[0] == "asc"
    (reason,) = (e.reason for e in job.events if e.type == "remedy")
    assert reason.startswith("audit: ")
    assert ("leaves the shadow check no spare" in reason) == stops


@pytest.mark.parametrize(("spares", "stops"), [("s", True), ("st", False)])
def test_a_cordon_of_the_shadows_last_spare_itself_says_so(spares, stops):
    job = Job(["shadow"], ["cordon"], spares).train()
    job.shadow(checksums=((7, 0), (0,), (0,)))
    (reason,) = (e.reason for e in job.events if e.type == "remedy")
    assert ("leaves the shadow check no spare" in reason) == stops


def test_a_hang_still_restarts_from_the_checkpoint():
    assert Job([], ["cordon"], "s").train(14).regroup(hung=True) == ("abc", 10, "storage")


def test_an_alarm_is_not_repeated_on_every_step():
    job = Job(["audit"], []).train(9, corrupting="b")
    assert [(e.culprit, e.step) for e in job.events if e.type == "alarm"] == [("b", 0)]


@pytest.mark.parametrize(("step", "back_to"), [(5, 0), (19, 10), (20, 20)])
def test_a_roll_back_goes_to_the_last_checkpoint_without_the_corrupted_step(step, back_to):
    job = Job(["audit"], ["roll-back"], recovery="elastic").train(step).train(corrupting="b")
    assert job.regroup()[:2] == ("abc", back_to)


def test_a_failed_known_answer_test_rolls_back_to_when_the_host_last_passed():
    job = Job(["known-answer"], ["roll-back", "cordon"], "s").train(20).train(10, failing="c")
    assert job.regroup() == ("abs", 20, "storage")


def test_a_host_that_keeps_corrupting_is_rolled_back_a_limited_number_of_times():
    job = Job(["audit"], ["roll-back"]).train(10)
    for _ in range(MAX_ROLLBACKS):
        assert job.train(corrupting="b").regroup() == ("abc", 10, "storage")
    assert not job.train(30, corrupting="b").remedies.due
    assert [bool(refused) for *_, refused in job.journaled_remedies] == [False] * MAX_ROLLBACKS + [
        True
    ]


def test_a_checkpoint_is_kept_until_the_shadow_has_verified_a_later_one():
    job = Job(["shadow"], ["roll-back"], "s")
    for _ in range(18):
        job.train().shadow()
    assert job.train(4).oldest == 10
    assert job.shadow(checksums=((0,), (7, 7), (0,))) == [("s", 18)]
    assert job.regroup() == ("abc", 10, "storage")


def test_steps_that_the_shadow_skipped_are_in_doubt_until_it_has_checked_enough_more():
    def after_a_skip(checked):
        job = Job(["shadow"], ["roll-back"], "s").train(29)
        assert job.shadow(checked) == [("s", 20 + n) for n in range(checked)]
        job.shadow(checksums=((7, 7), (0,), (0,)))
        return job.regroup()[1]

    assert (after_a_skip(2), after_a_skip(8)) == (0, 20)


def test_a_bad_spare_costs_the_job_nothing_and_the_next_takes_over_at_a_checkpoint():
    job = Job(["shadow"], ["roll-back", "cordon"], "st").train(5)
    assert job.shadow(5, checksums=((7, 0), (0,), (0,))) == [("s", 0)]
    assert (job.journaled_remedies, job.remedies.due) == ([("cordon", "s", None)], False)
    assert job.train(6).shadow() == [("t", 10)]


def rolled_back():
    """Step 13 is corrupted, and after step 14 the job returns to step 8."""
    hosts = {"h0": [], "h1": []}
    story = Story(hosts=hosts, job_kinds={"job": "train"}, job_hosts={"job": list(hosts)})
    story.fault("", at=250, nodes=["h1"], effect="stress").steps(100, 100, 100)
    story.steps(100, 100, ok=False).add(journal.Checkpoint(499 * MS, "job", 15, 450 * MS))
    story.add(journal.Remedy(500 * MS, "roll-back", "h1", "a NaN"))
    story.add(journal.Restore(1000 * MS, "job", 8, 900 * MS, ["h0", "h1"], "storage"))
    return story.job("restarted", 1000, from_step=8)


def test_the_steps_that_a_remedy_undid_are_lost_to_the_fault_and_count_once_when_redone():
    story = rolled_back().steps_to_the_end()
    check(story.faults[0], lost_steps=7)
    check(story.trial, wrong_steps=2, restarts=0, goodput=0.88)


def test_a_job_that_dies_does_not_keep_a_checkpoint_that_it_had_rolled_back():
    check(rolled_back().steps(100).job("died", 5000).trial, goodput=0)
