"""Chooses the next generation's hosts and state from the replies to a roll call. It has no I/O."""

from collections.abc import Mapping
from dataclasses import replace
from typing import assert_never

from testbed.jobs.settings import Training
from testbed.jobs.train.messages import RollCallReply, Snapshot, Start
from testbed.journal import Ending

Replies = Mapping[str, RollCallReply]


def fit_hosts(replies: Replies, preferred: tuple[str, ...]) -> set[str]:
    """A set of hosts that all reach each other, found by dropping the worst connected first."""
    fit = set(replies)

    def removal_order(host: str) -> tuple[int, bool, str]:
        others = fit - {host}
        failures = (
            o not in replies[host].reaches or host not in replies[o].reaches for o in others
        )
        return sum(failures), host not in preferred, host

    while fit and (worst := max(map(removal_order, fit)))[0]:
        fit.remove(worst[-1])
    return fit


def regroup(
    training: Training, placed: tuple[str, ...], last: Start, replies: Replies, saved: Snapshot
) -> Start | Ending:
    """The next generation, or the reason why there is none. `placed` are the job's own hosts."""
    fit = fit_hosts(replies, last.hosts)
    match training.recovery:
        case "restart":
            hosts = last.hosts
        case "spare":
            standing_by = dict.fromkeys((*training.spares, *placed))
            spares = (host for host in standing_by if host in fit and host not in last.hosts)
            hosts = tuple(host if host in fit else next(spares, host) for host in last.hosts)
            if not fit.issuperset(hosts) and len(fit) >= min(2, len(replies)):
                return "no-spare"
        case "elastic":
            hosts = tuple(host for host in placed if host in fit)
            if len(hosts) < training.min_hosts:
                return "no-path" if len(replies) > len(hosts) <= 1 else "too-few-hosts"
        case _:
            assert_never(training.recovery)
    if not fit.issuperset(hosts):
        return "no-path" if replies.keys() >= set(hosts) else "host-lost"
    states = filter(
        None, (_latest_live_state([replies[host] for host in hosts]), _still_available(saved, fit))
    )
    if (snapshot := max(states, key=lambda state: state.step, default=None)) is None:
        return "no-checkpoint"
    return replace(last, generation=last.generation + 1, hosts=hosts, snapshot=snapshot)


def _latest_live_state(replies: list[RollCallReply]) -> Snapshot | None:
    """The most advanced state that any halted rank left in memory, with all hosts that hold it."""
    states = [reply.live for reply in replies if reply.live]
    if not (best := max(states, default=None)):
        return None
    holders = tuple(state.shards[0].holders[0] for state in states if state.step == best.step)
    return best._replace(shards=(best.shards[0]._replace(holders=holders),))


def _still_available(snapshot: Snapshot, fit: set[str]) -> Snapshot | None:
    """The snapshot with only its fit holders, or None if a shard has lost all of its holders."""
    shards = []
    for shard in snapshot.shards:
        holders = tuple(host for host in shard.holders if host in fit)
        if shard.holders and not holders:
            return None
        shards.append(shard._replace(holders=holders))
    return snapshot._replace(shards=tuple(shards))
