"""The protocol by which every node learns which of the `probe` detector's paths have failed.

A host with any failed path floods its whole list each round. A list that is not renewed expires, so
nothing needs acknowledging, and a node that restarts catches up within a round.
"""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from testbed.detect.wire import Layout, Protocol

_WORDS = 5
MAX_PATHS = 64 * _WORDS
"""The most paths that can end at one host, since its list must fit in one frame."""

_LAYOUT = Layout(Protocol.FAILED_PATHS, f"HI{_WORDS}Q")  # host, round, a bit for each path
_EXPIRY_ROUNDS = 3
_ROUND_MODULUS = 2**32


class _PathList(NamedTuple):
    round: int
    received_round: int
    paths: frozenset[int]


class Gossip:
    """One node's copy of each host's latest list of failed paths."""

    def __init__(self, arriving: Mapping[int, Sequence[int]]) -> None:
        """`arriving` gives, for each host's number, the paths that end at that host."""
        self._arriving = arriving
        self._lists: dict[int, _PathList] = {}

    def originate(self, host: int, failed: Set[int], this_round: int) -> bytes | None:
        """Record this host's own list. Returns the frame to flood, or None if none is needed."""
        previous = self._lists.get(host)
        if not failed and not (previous and previous.paths):
            return None
        bits = sum(1 << n for n, path in enumerate(self._arriving[host]) if path in failed)
        words = (bits >> 64 * n & 2**64 - 1 for n in range(_WORDS))
        frame = _LAYOUT.pack(host, this_round % _ROUND_MODULUS, *words)
        self.receive(frame, this_round)
        return frame

    def receive(self, payload: bytes, this_round: int) -> bool:
        """Record a flooded list. Returns whether it is new, and so must be flooded onward."""
        if (fields := _LAYOUT.unpack(payload)) is None or fields[0] not in self._arriving:
            return False
        host, sent_round, *words = fields
        previous = self._lists.get(host)
        if previous and (previous.round - sent_round) % _ROUND_MODULUS < _ROUND_MODULUS // 2:
            return False
        bits = sum(word << 64 * n for n, word in enumerate(words))
        paths = frozenset(path for n, path in enumerate(self._arriving[host]) if bits >> n & 1)
        self._lists[host] = _PathList(sent_round, this_round, paths)
        return True

    def failed(self, this_round: int) -> frozenset[int]:
        """The paths in all the lists that have not expired."""
        expired = this_round - _EXPIRY_ROUNDS
        fresh = (entry for entry in self._lists.values() if entry.received_round > expired)
        return frozenset[int]().union(*(entry.paths for entry in fresh))
