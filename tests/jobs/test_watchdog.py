"""The watchdog that enforces `stall_limit`."""

import pytest

from testbed.jobs.watchdog import Watchdog
from testbed.journal import Step


def test_the_watchdog_counts_from_the_last_rank_of_the_last_whole_step():
    watchdog = Watchdog(ranks=2, limit_ns=100)
    for t_ns, rank, step in [(10, 0, 0), (20, 1, 0), (90, 0, 1)]:
        watchdog.on_step(Step(t_ns, "job", rank, step, 0, True))
    assert (watchdog.steps, watchdog.expired(120), watchdog.expired(121)) == (1, False, True)


@pytest.mark.parametrize(("step_ns", "steps_needed"), [(40, 1), (60, 3)])
def test_a_job_is_under_way_after_one_step_unless_that_comes_near_its_limit(step_ns, steps_needed):
    watchdog, seen = Watchdog(ranks=1, limit_ns=100), []
    for step in range(4):
        seen.append(watchdog.is_under_way)
        watchdog.on_step(Step((step + 1) * step_ns, "job0", 0, step, step * step_ns, True))
    assert seen.index(True) == steps_needed
