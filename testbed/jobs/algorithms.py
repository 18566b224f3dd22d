"""The built-in engines' collectives, as a series of exchanges. It has no I/O.

A reduce-scatter passes the rows round the ring in n - 1 phases, summing them. An all-gather passes
them round unchanged. An all-reduce is a reduce-scatter followed by an all-gather. For all-to-all,
each rank is connected to every other, and swaps rows with each in turn.
"""

from collections.abc import Iterator
from typing import NamedTuple, assert_never

import numpy as np

from testbed.jobs.buffers import Buffer
from testbed.spec.collectives import COLLECTIVES, CollectiveName


class Exchange(NamedTuple):
    """Send one row to the rank `distance` ahead while receiving one from as far behind."""

    outgoing_row: Buffer
    incoming_row: Buffer
    distance: int = 1


def distances(collective: CollectiveName, ranks: int) -> range:
    """How far ahead in the ring are the ranks to which each rank sends."""
    return range(1, ranks if COLLECTIVES[collective].all_pairs else 2)


def exchanges(
    collective: CollectiveName, rank: int, ranks: int, rows: Buffer, result: Buffer
) -> Iterator[Exchange]:
    """The caller fills each exchange's incoming row before it asks for the next."""
    match collective:
        case "allreduce":
            yield from _reduce_scatter(rank, rows)
            yield from _all_gather(rank, result)
        case "reducescatter":
            yield from _reduce_scatter(rank, rows)
            result[0] = rows[rank]
        case "allgather":
            result[rank] = rows[0]
            yield from _all_gather(rank, result)
        case "alltoall":
            result[rank] = rows[rank]
            for distance in range(1, ranks):
                yield Exchange(rows[(rank + distance) % ranks], result[rank - distance], distance)
        case _:
            assert_never(collective)


def _reduce_scatter(rank: int, rows: Buffer) -> Iterator[Exchange]:
    """Leave the sum over all ranks in this rank's own row."""
    incoming_row = np.empty_like(rows[0])
    for behind in range(1, len(rows)):
        yield Exchange(rows[rank - behind], incoming_row)
        rows[rank - behind - 1] += incoming_row


def _all_gather(rank: int, rows: Buffer) -> Iterator[Exchange]:
    for behind in range(len(rows) - 1):
        yield Exchange(rows[rank - behind], rows[rank - behind - 1])
