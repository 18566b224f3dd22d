"""How every node learns which of the probe mesh's paths fail, without I/O.

A host that misses any path floods its whole list each round. A list that is not renewed lapses, so
nothing needs acknowledging, and a node that restarts has caught up within a round.
"""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from testbed.detect.wire import Layout, Protocol

_WORDS = 5
MAX_PATHS = 64 * _WORDS
"""That end at one host."""

_LAYOUT = Layout(Protocol.FAILED_PATHS, f"HI{_WORDS}Q")  # host, round, a bit for each path
_LAPSES_AFTER = 3  # rounds
_ROUNDS = 2**32


class _List(NamedTuple):
    round: int
    heard_in: int
    paths: frozenset[int]


class Gossip:
    def __init__(self, arriving: Mapping[int, Sequence[int]]) -> None:
        """By host, the paths that end there."""
        self._arriving = arriving
        self._lists: dict[int, _List] = {}

    def tell(self, host: int, failed: Set[int], this_round: int) -> bytes | None:
        """A host's own list. Returns the frame to flood, unless it has nothing to say."""
        before = self._lists.get(host)
        if not failed and not (before and before.paths):
            return None
        bits = sum(1 << n for n, path in enumerate(self._arriving[host]) if path in failed)
        words = (bits >> 64 * n & 2**64 - 1 for n in range(_WORDS))
        frame = _LAYOUT.pack(host, this_round % _ROUNDS, *words)
        self.hear(frame, this_round)
        return frame

    def hear(self, payload: bytes, this_round: int) -> bool:
        """Whether it was news, to be passed on."""
        if (fields := _LAYOUT.unpack(payload)) is None or fields[0] not in self._arriving:
            return False
        host, its_round, *words = fields
        before = self._lists.get(host)
        if before and (before.round - its_round) % _ROUNDS < _ROUNDS // 2:
            return False
        bits = sum(word << 64 * n for n, word in enumerate(words))
        paths = frozenset(path for n, path in enumerate(self._arriving[host]) if bits >> n & 1)
        self._lists[host] = _List(its_round, this_round, paths)
        return True

    def failed(self, this_round: int) -> frozenset[int]:
        fresh = (one for one in self._lists.values() if this_round - one.heard_in < _LAPSES_AFTER)
        return frozenset[int]().union(*(one.paths for one in fresh))
