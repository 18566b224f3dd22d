import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from testbed.jobs.rank import Gradients
from testbed.jobs.ring import Ring, all_reduce
from testbed.jobs.watchdog import Watchdog
from testbed.journal import Step


@pytest.mark.parametrize(("ranks", "rails", "size"), [(2, 1, 8), (3, 2, 1004), (4, 3, 4 << 20)])
def test_every_rank_ends_with_the_sum(ranks, rails, size):
    wires = [[socket.socketpair() for _ in range(rails)] for _ in range(ranks)]
    gradients = [Gradients(rank, ranks, size) for rank in range(ranks)]

    def step(rank):
        rings = [Ring(rank, ranks, wires[rank][r][0], wires[rank - 1][r][1]) for r in range(rails)]
        all_reduce(rings, np.array_split(gradients[rank].buffer, rails))

    for own in gradients:
        own.fill(step=7)
    expected = sum(own.buffer for own in gradients)
    with ThreadPoolExecutor(ranks) as pool:
        list(pool.map(step, range(ranks), timeout=60))
    assert all(np.array_equal(own.buffer, expected) and own.is_sum(7) for own in gradients)


def test_the_check_catches_a_stale_a_shifted_and_a_slightly_wrong_sum():
    mine, theirs = Gradients(0, 2, 4096), Gradients(1, 2, 4096)
    mine.fill(3)
    theirs.fill(3)
    right = mine.buffer + theirs.buffer
    off_by_one = right.copy()
    off_by_one[500] += 1
    verdicts = []
    for result, step in [(right, 3), (right, 4), (np.roll(right, 1), 3), (off_by_one, 3)]:
        mine.buffer[:] = result
        verdicts.append(mine.is_sum(step))
    assert verdicts == [True, False, False, False]


def test_the_watchdog_counts_from_the_last_rank_of_the_last_whole_step():
    watchdog = Watchdog(ranks=2, stall_limit_ns=100)
    for t_ns, rank, step in [(10, 0, 0), (20, 1, 0), (90, 0, 1)]:
        watchdog.on_step(Step(t_ns, "job", rank, step, 0, True))
    assert (watchdog.steps, watchdog.expired(120), watchdog.expired(121)) == (1, False, True)
