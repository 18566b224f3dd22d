"""The watchdog that enforces `stall_limit`."""

from testbed.jobs.watchdog import Watchdog
from testbed.journal import Step


def test_the_watchdog_counts_from_the_last_rank_of_the_last_whole_step():
    watchdog = Watchdog(ranks=2, limit_ns=100)
    for t_ns, rank, step in [(10, 0, 0), (20, 1, 0), (90, 0, 1)]:
        watchdog.on_step(Step(t_ns, "job", rank, step, 0, True))
    assert (watchdog.steps, watchdog.expired(120), watchdog.expired(121)) == (1, False, True)
