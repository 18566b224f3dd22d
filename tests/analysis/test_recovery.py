import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from testbed import journal
from testbed.analysis.summary.survival import ranking
from testbed.analysis.summary.terminal import summary
from testbed.analysis.tables import analyse
from tests.analysis.story import MS, Story, check

TRAINING = {"job_kinds": {"job": "train"}, "job_hosts": {"job": ["h0", "h1"]}}


def restarts(back_to=15, **which):
    """It hangs in step 20, is noticed at 4 s, has regrouped at 5 s and is restored at 5.5 s."""
    story = Story(**TRAINING, **which).fault("h0-s0", at=1050).steps(*[100] * 10).job("died", 4000)
    story.job("restarted", 5500, from_step=back_to)
    return story.add(journal.Restore(5500 * MS, "job", back_to, 5000 * MS, ["h0", "h1"], "storage"))


def test_the_four_parts_of_a_recovery_add_up_to_it():
    story = restarts().steps(*[100] * 6).steps_to_the_end(125)
    (fault,) = story.faults
    check(fault, notice_ms=2950, regroup_ms=1000, restore_ms=500, redo_ms=600, recovery_ms=5050)
    check(fault, outcome="restarted", lost_steps=5, degraded_ratio=0.8)
    check(story.trial, restarts=1, ending=None, goodput=0.422)


@given(st.lists(st.integers(0, 5000), min_size=5, max_size=5))
@example([0, 600, 1200, 1800, 2400])
def test_the_parts_add_up_to_the_last_decimal_whatever_nanosecond_each_ends_on(offsets_ns):
    onset, hung, regrouped, restored, past = offsets_ns
    story = Story(**TRAINING).steps(*[100] * 10)
    story.add(
        journal.Fault(1050 * MS + onset, 0, "start", ["h0-s0"], [], mode="silent"),
        journal.Job(4000 * MS + hung, "job", "died"),
        journal.Job(5500 * MS + restored, "job", "restarted"),
        journal.Restore(5500 * MS + restored, "job", 20, 5000 * MS + regrouped, ["h0"], "live"),
        journal.Step(5700 * MS + past, "job", 0, 20, 5600 * MS, True),
    )
    (fault,) = story.faults
    parts_ms = [fault[name] for name in ("notice_ms", "regroup_ms", "restore_ms", "redo_ms")]
    assert round(sum(parts_ms), 3) == fault["recovery_ms"]
    true_ns = (regrouped - hung + 1000 * MS, restored - regrouped + 500 * MS)
    assert parts_ms[1:3] == pytest.approx([ns / MS for ns in true_ns], abs=0.0011)


def test_steps_that_were_rolled_back_and_never_taken_again_are_no_goodput():
    story = restarts(back_to=12).steps(100)
    check(story.trial, goodput=0.03)
    assert {"redo_ms", "recovery_ms"} <= set(story.faults[0]["censored"].split())


def test_a_step_ends_with_the_last_of_the_ranks_that_are_left():
    story = Story(**TRAINING).add(journal.Restore(1, "job", 10, 0, ["h0"], "live"))
    story.add(*(journal.Step(n * MS, "job", 0, 9 + n, (n - 1) * MS, True) for n in (1, 2, 3)))
    check(story.trial, steps=3, restarts=0)


def test_steps_that_met_a_checkpoint_are_not_the_baseline():
    story = Story(**TRAINING)
    story.events = story.events[:3]
    story.job("start", -1000, from_step=0).steps(*[50, 150] * 5)
    story.add(*(journal.Checkpoint(t * MS, "job", 0, (t - 90) * MS) for t in range(-801, 0, 200)))
    check(story.trial, baseline_step_ms=50, checkpoint_ms=90, checkpoints=0, status="ok")


@pytest.mark.parametrize(
    ("links", "nodes", "ending"),
    [
        ("h0-s0", [], "stalled"),
        ("h0-s0 h1-s1", [], "no-path"),
        ("h0-s0 h0-s1", ["h0"], "host-lost"),
    ],
)
def test_a_job_that_dies_says_whether_a_path_was_left(links, nodes, ending):
    story = Story(job_hosts=TRAINING["job_hosts"]).fault(links, at=10, nodes=nodes)
    check(story.job("died", 3000).trial, outcome="died", ending=ending, restarts=None)


def test_strategies_are_ranked_by_goodput_on_the_faults_that_all_of_them_met():
    def given_up(**which):
        story = Story(**TRAINING, **which).fault("h0-s0", at=1050).steps(*[100] * 10)
        story.add(journal.Checkpoint(600 * MS, "job", 15, 500 * MS))
        return story.job("died", 4000).add(journal.Job(6000 * MS, "job", "end", None, "no-spare"))

    spare, restart = ({"sweep": {"workload.recovery": word}} for word in ("spare", "restart"))
    stories = [
        given_up(**spare),
        restarts(**restart).steps_to_the_end(),
        given_up(seed=2, **restart),
    ]
    text = summary(analyse(story.events for story in stories))
    lines = [" ".join(line.split()) for line in text.splitlines()]
    first = lines.index("restart 1 0.50 0.50-0.50 0 1 2.95 s 1.00 s 500 ms 600 ms")
    assert lines[first + 1] == "spare 1 0.05 0.05-0.05 1 0 - never - -"
    assert "died (no-spare)" in text
    assert "goodput ranged from 0.50 under restart to 0.05 under spare" in " ".join(lines)


def test_a_strategy_that_slows_every_step_is_ranked_for_it():
    slow = Story(**TRAINING, response="failover")
    slow.events = slow.events[:3]
    slow.job("start", -1000, from_step=0).steps_to_the_end(200)
    tables = analyse([slow.events, Story(**TRAINING).steps_to_the_end().events])
    assert list(tables.trials.goodput) == [1, 1]
    assert ranking(tables).to_dict() == {"reroute": 1, "failover": 0.5}


def test_the_time_that_a_host_takes_to_rejoin_is_part_of_the_next_step():
    story = Story(**TRAINING).steps(100).fault("h0-s0", at=150, until=900)
    story.add(journal.Restore(1000 * MS, "job", 11, 950 * MS, ["h0", "h1"], "live")).now_ms = 1000
    check(story.steps_to_the_end().faults[0], stall_ms=900, outcome="absorbed")


def test_steps_that_were_printed_in_bursts_give_no_baseline():
    story = Story(job_kinds={"job": "command"})
    story.events = story.events[:3]
    story.add(*(journal.Step(-MS, "job", r, n, -MS, True) for n in range(9) for r in (0, 1)))
    check(story.trial, status="inconclusive", baseline_step_ms=None)
    assert "in bursts" in story.trial["reason"]
