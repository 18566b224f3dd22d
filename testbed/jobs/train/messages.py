"""The messages between the coordinator and the hosts, sent as if over a management network.

They carry no model state, and a host that is stopped neither receives nor answers them.
"""

from dataclasses import dataclass
from typing import NamedTuple

from testbed import journal


class Shard(NamedTuple):
    """One rank's part of a checkpoint."""

    name: str
    """The shard's file name, which begins with its step and a dot."""
    holders: tuple[str, ...] = ()
    """The hosts that hold the shard in memory. Empty if it is in shared storage."""


class Snapshot(NamedTuple):
    """A whole model state, before `step` is taken. No shards means the initial state."""

    step: int = 0
    shards: tuple[Shard, ...] = ()
    source: str = "scratch"


@dataclass(frozen=True)
class Start:
    """Start a generation's ranks on these hosts, from this state."""

    generation: int
    hosts: tuple[str, ...]
    snapshot: Snapshot


@dataclass(frozen=True)
class Halt:
    """Stop the host's rank or shadow worker."""


@dataclass(frozen=True)
class RollCall:
    """Ask a host which others it reaches, and which state it holds."""

    number: int
    live_since: int
    """Ignore live states from before this generation: the job has abandoned their history."""


@dataclass(frozen=True)
class DeleteCheckpoints:
    """Delete the checkpoints from before this step."""

    step: int


@dataclass(frozen=True)
class Recompute:
    """Ask a spare to recompute a step, for which the ranks' gradients had these checksums."""

    number: int
    step: int
    rank_checksums: tuple[int, ...]
    snapshot: Snapshot | None
    """The state to load first, if the spare does not have the job's."""


Request = Start | Halt | RollCall | DeleteCheckpoints | Recompute
"""A message from the coordinator to a host's agent."""


@dataclass(frozen=True)
class RollCallReply:
    number: int
    host: str
    reaches: frozenset[str]
    """The hosts that this one reaches on every rail."""
    live: Snapshot | None
    """The state that the host's rank had when it was halted."""


@dataclass(frozen=True)
class Restored:
    """A rank has connected to the others and loaded its state."""

    connected_ns: int
    t_ns: int


@dataclass(frozen=True)
class StepDone:
    """A rank has finished a step, leaving weights with this checksum."""

    step: journal.Step
    fingerprint: int


@dataclass(frozen=True)
class ShardPrepared:
    """The first phase of a checkpoint's commit: this rank's shard is completely stored."""

    step: int
    rank: int
    shard: Shard
    start_ns: int


@dataclass(frozen=True)
class GradientSummary:
    """The largest element and the checksum of a rank's gradient, before the all-reduce."""

    host: str
    step: int
    peak: float
    checksum: int
    cpu_ns: dict[str, int]
    """The CPU time that each check took."""


@dataclass(frozen=True)
class KnownAnswerResult:
    """The result of a rank's known-answer test, which it ran before `step`."""

    host: str
    step: int
    wrong: int
    asked: int
    cpu_ns: int


@dataclass(frozen=True)
class Recomputed:
    """A spare's answer to `Recompute`."""

    number: int
    checksums: tuple[tuple[int, ...], ...]
    """For each rank, the checksum of each attempt. Empty if the spare could not load the state."""
    cpu_ns: int


@dataclass(frozen=True)
class EccReading:
    """A host's ECC counter, and the CPU time that reading it took."""

    reading: journal.Ecc
    cpu_ns: int


Evidence = GradientSummary | KnownAnswerResult | Recomputed | EccReading
RankReport = (
    Restored | StepDone | ShardPrepared | GradientSummary | KnownAnswerResult | journal.Event
)


class FromRank(NamedTuple):
    generation: int
    report: RankReport


HostReport = FromRank | Recomputed | EccReading


class Finding(NamedTuple):
    """A check's accusation of a host."""

    method: str
    culprit: str
    evidence: str
    step: int | None = None
    corrupts_from: int | None = None
    """The first step that may have gone wrong. None if the job's state is not in doubt."""
