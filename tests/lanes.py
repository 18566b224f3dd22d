"""The suite runs in two lanes, so that the machine is not idle while a trial waits for its time.

Tests that build labs run one at a time in the first. All the others run in the second, at the
lowest priority.
"""

import fcntl
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

SESSIONS_SHARE = Path("/proc/self/autogroup")


def builds_labs(item):
    return item.get_closest_marker("live") and not item.get_closest_marker("background")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group("labs" if builds_labs(item) else "rest"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with _lab_lock() if builds_labs(item) else _scheduled(os.SCHED_IDLE):
        return (yield)


@contextmanager
def _lab_lock():
    """The lock is the machine's, so the labs of two test runs do not disturb each other."""
    with Path(tempfile.gettempdir(), f"flap-testbed-{os.geteuid()}-turn").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        with _scheduled(os.SCHED_OTHER):
            yield


@contextmanager
def _scheduled(policy):
    """Only root can leave the lowest priority, and with one lane there is no need for it."""
    if "PYTEST_XDIST_WORKER" not in os.environ or os.geteuid():
        yield
        return
    usual = os.sched_getscheduler(0)
    _schedule(policy)
    try:
        yield
    finally:
        _schedule(usual)


def _schedule(policy):
    """Where the kernel shares the CPU out by session first, the lane needs one of its own."""
    os.sched_setscheduler(0, policy, os.sched_param(0))
    if SESSIONS_SHARE.exists():
        if os.getsid(0) != os.getpid():
            os.setsid()
        SESSIONS_SHARE.write_text("19" if policy == os.SCHED_IDLE else "0")
