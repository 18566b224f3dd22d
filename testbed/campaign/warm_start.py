"""Has the modules of a run's labs imported once, in the background, before its first trial."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.campaign.series import Series


@contextmanager
def keeping_starter(series: Series, scheduler: str | None) -> Iterator[None]:
    """Keep one starter for the block, if the series' trials are to run in labs on this machine."""
    if scheduler or series.plans[0].simulated or sys.platform != "linux":
        yield
        return
    from testbed.campaign.trial import imported_modules
    from testbed.lab.starter import kept

    with kept() as starter:
        starter.warm_up(imported_modules(*series.trials[0]))
        yield
