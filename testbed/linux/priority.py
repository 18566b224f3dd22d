"""Who gets the CPU first in a lab: from the injector, through detectors, down to the job."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INJECTOR, PACER, AGENTS, LOAD = 20, 15, 10, 1
DAEMONS, CROWDED_DAEMONS = PACER, 5  # ones that could fill every core must not starve the agents
STREAM = AGENTS + 1
JOB_NICENESS = 10
RELAY = 18  # it stands for a wire, which does not wait for a detector


@contextmanager
def real_time(priority: int) -> Iterator[bool]:
    """Run the calling thread ahead of ordinary ones, where that is allowed; say whether it is."""
    granted = len(os.sched_getaffinity(0)) > 1  # on one core, a busy thread would stop the machine
    if granted:
        try:
            os.sched_setscheduler(
                0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority)
            )
        except PermissionError:
            granted = False
    try:
        yield granted
    finally:
        if granted:
            os.sched_setscheduler(0, os.SCHED_OTHER | os.SCHED_RESET_ON_FORK, os.sched_param(0))


def take_turns(priority: int) -> None:
    """Run this process and its threads ahead of ordinary ones for good, where that is allowed."""
    if len(os.sched_getaffinity(0)) > 1:
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(priority))


def keep_to_relays_core() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def visit_relays_core() -> None:
    """Return once the relay, which outranks the caller, has delivered every frame that is due.

    Whoever counts rounds does this before each, so that a late relay does not pass for a dead link.
    """
    cores = os.sched_getaffinity(0)
    keep_to_relays_core()
    os.sched_setaffinity(0, cores)
