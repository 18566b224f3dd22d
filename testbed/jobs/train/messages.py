"""What the coordinator and the hosts say to each other, as if over a management network.

No state travels this way, and a host that is stopped neither hears nor answers.
"""

from dataclasses import dataclass
from typing import NamedTuple

from testbed import journal


class Shard(NamedTuple):
    name: str
    """It begins with its step and a dot."""
    holders: tuple[str, ...] = ()
    """The hosts that have it in memory. With none, it is in storage."""


class Snapshot(NamedTuple):
    """A whole state, from which `step` is the next to take. With no shards, the initial one."""

    step: int = 0
    shards: tuple[Shard, ...] = ()
    source: str = "scratch"


@dataclass(frozen=True)
class Start:
    generation: int
    hosts: tuple[str, ...]
    snapshot: Snapshot


@dataclass(frozen=True)
class Halt:
    pass


@dataclass(frozen=True)
class RollCall:
    number: int


@dataclass(frozen=True)
class Forget:
    """A checkpoint of this step is committed, so earlier ones are not needed."""

    step: int


Order = Start | Halt | RollCall | Forget


@dataclass(frozen=True)
class Present:
    number: int
    host: str
    reaches: frozenset[str]
    """On every rail."""
    live: Snapshot | None
    """The state that its rank had when it was halted."""


@dataclass(frozen=True)
class Restored:
    connected_ns: int
    t_ns: int


@dataclass(frozen=True)
class Stepped:
    step: journal.Step
    fingerprint: int


@dataclass(frozen=True)
class Prepared:
    """The first phase of a commit: this rank's shard is whole, and where it belongs."""

    step: int
    rank: int
    shard: Shard
    start_ns: int


RankNews = Restored | Stepped | Prepared | journal.Event


class FromRank(NamedTuple):
    generation: int
    news: RankNews
