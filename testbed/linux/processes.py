"""Finding and signalling a lab's processes. Inside a lab, /proc shows no others."""

import ctypes
import os
import signal
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from testbed.linux import libc
from testbed.linux.namespaces import Namespace

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def die_with_parent() -> None:
    """Have the kernel kill this process when its parent ends."""
    libc.call("prctl", _PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def become_subreaper() -> None:
    """Adopt descendants whose parents have ended, so that none escapes `kill_descendants`."""
    libc.call("prctl", _PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def set_title(title: str) -> None:
    """Overwrite the command line that `ps` shows for this process, as far as there is room."""
    start, end = map(int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:47])
    if room := end - start:
        ctypes.memmove(start, title.encode()[: room - 1].ljust(room, b"\0"), room)


def cpu_ns(pid: int) -> int:
    """A process's CPU time. The kernel derives the id of its CPU clock from its pid."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def descendants() -> list[int]:
    children = defaultdict(list)
    for pid in _all_pids():
        with suppress(OSError):  # it has just ended
            parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
            children[int(parent)].append(pid)
    found = list(children[os.getpid()])
    for pid in found:
        found += children[pid]
    return found


def holds_socket(pid: int, inode: int) -> bool:
    with suppress(OSError):  # it has just ended
        return any(
            fd.resolve().name == f"socket:[{inode}]" for fd in Path(f"/proc/{pid}/fd").iterdir()
        )
    return False


def kill_descendants() -> None:
    pids = descendants()
    # All stop before any dies, or the last ones would report the first ones' closed sockets.
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)


def signal_all_in(namespace: Namespace, number: int) -> None:
    """Signal every other process that is in this network namespace."""
    inode = Path(namespace.paths[0]).stat().st_ino
    for pid in _all_pids():
        with suppress(OSError):  # it has just ended
            # The injector is waiting, and pathlib would take several times as long.
            if os.stat(f"/proc/{pid}/ns/net").st_ino == inode and pid != os.getpid():  # noqa: PTH116
                os.kill(pid, number)


def _all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208
