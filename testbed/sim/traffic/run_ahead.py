"""How far the other ranks can go while some of a collective's messages are held up.

A rank posts each phase's row once it has received the one before. So a held message stops its
receiver first, and the stop spreads by one rank in each phase.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable


class RunAhead:
    def __init__(
        self,
        ranks: int,
        phases: int,
        distance_in: Callable[[int], int],
        held: Iterable[tuple[int, int]],
    ) -> None:
        """`held` has the sender and the phase of each message that does not arrive."""
        senders: dict[int, int] = {}
        for rank, phase in held:
            senders[phase] = senders.get(phase, 0) | 1 << rank
        self._first = min(senders, default=phases)
        self._posting: list[int] = []
        """For each phase from the first that is held, a bit for each rank that gets to post it."""
        posting = (1 << ranks) - 1
        for phase in range(self._first, phases):
            self._posting.append(posting)
            sent, distance = posting & ~senders.get(phase, 0), distance_in(phase)
            if not (posting := posting & (sent << distance | sent >> ranks - distance)):
                break

    def phases_posted(self, rank: int) -> int:
        return self._first + bisect_left(self._posting, True, key=lambda bits: not bits >> rank & 1)
