"""The choice of the next generation's hosts and state, and the commit of checkpoints."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.jobs.settings import Training
from testbed.jobs.train.commits import Commits
from testbed.jobs.train.messages import RollCallReply, Shard, ShardPrepared, Snapshot, Start
from testbed.jobs.train.regroup import regroup

HOSTS = ("a", "b", "c", "d")
FIRST = Start(0, HOSTS, Snapshot())
STORED = Snapshot(20, (Shard("20.0.0"),), "storage")
IN_MEMORY = Snapshot(20, (Shard("20.0.0", ("a", "b")), Shard("20.0.1", ("c", "b"))), "memory")


def choose(recovery, silent="", cut_off="", spares="", last=FIRST, saved=STORED, live=()):
    training = Training(0, 0, recovery, tuple(spares), 2, 0, 0, "sync", 20, 1)
    present = [host for host in (*HOSTS, *spares) if host not in silent]
    answers = {
        host: RollCallReply(
            1, host, frozenset(() if host in cut_off else set(present) - {*cut_off}), None
        )
        for host in present
    }
    for host, step in dict(live).items():
        state = Snapshot(step, (Shard(f"{step}.live", (host,)),), "live")
        answers[host] = replace(answers[host], live=state)
    return regroup(training, HOSTS, last, answers, saved)


@pytest.mark.parametrize(
    ("recovery", "trouble", "expected"),
    [
        ("restart", {}, "a b c d"),
        ("restart", {"cut_off": "b"}, "no-path"),
        ("restart", {"silent": "b"}, "host-lost"),
        ("spare", {"spares": "s"}, "a b c d"),
        ("spare", {"spares": "s", "cut_off": "b"}, "a s c d"),
        ("spare", {"spares": "st", "silent": "bs"}, "a t c d"),
        ("spare", {"spares": "s", "silent": "bc"}, "no-spare"),
        ("spare", {"silent": "b"}, "no-spare"),
        ("spare", {"spares": "s", "cut_off": "abcds"}, "no-path"),
        ("elastic", {"cut_off": "a", "silent": "c"}, "b d"),
        ("elastic", {"silent": "abc"}, "too-few-hosts"),
        ("elastic", {"cut_off": "abcd"}, "no-path"),
    ],
)
def test_each_strategy_picks_its_hosts_or_says_why_it_cannot(recovery, trouble, expected):
    choice = choose(recovery, **trouble)
    assert (choice if isinstance(choice, str) else " ".join(choice.hosts)) == expected


def test_a_host_that_was_replaced_is_the_next_spare():
    second = choose("spare", spares="s", silent="b")
    assert choose("spare", spares="s", silent="d", last=second).hosts == ("a", "s", "c", "b")


def test_a_checkpoint_in_memory_is_lost_only_with_both_holders_of_a_shard():
    shards = choose("spare", spares="st", silent="b", saved=IN_MEMORY).snapshot.shards
    assert [shard.holders for shard in shards] == [("a",), ("c",)]
    assert choose("spare", spares="st", silent="ab", saved=IN_MEMORY) == "no-checkpoint"


def test_survivors_go_on_from_the_furthest_state_that_any_of_them_has():
    snapshot = choose("elastic", cut_off="d", live={"a": 30, "b": 31, "c": 31, "d": 32}).snapshot
    assert snapshot == Snapshot(31, (Shard("31.live", ("b", "c")),), "live")
    assert choose("elastic", live={"a": 3}).snapshot == STORED


@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from([5, 10]), st.integers(0, 1))))
def test_a_checkpoint_is_committed_only_with_every_shard_of_one_step_and_generation(votes):
    commits = Commits("storage")
    for generation, step, rank in sorted(votes, key=lambda vote: vote[0]):
        prepared = ShardPrepared(step, rank, Shard(f"{step}.{generation}.{rank}"), 0)
        commits.on_prepared(Start(generation, ("a", "b"), Snapshot()), prepared)
    names = [shard.name for shard in commits.latest.shards]
    whole = [(g, s) for g, s, _ in votes if {(g, s, 0), (g, s, 1)} <= set(votes)]
    assert bool(names) == bool(whole)
    assert not names or names in [[f"{s}.{g}.0", f"{s}.{g}.1"] for g, s in whole]
