"""Runs one routing daemon on one node, and reads its sessions' changes from its log.

The daemon logs to a socket, on which the kernel timestamps each line as it is written. So a verdict
has the time at which the daemon gave it, however long the node daemon takes to read it.
"""

import grp
import os
import re
import socket
import subprocess
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

from testbed.errors import MachineError, printable
from testbed.linux import namespaces as ns
from testbed.linux import priority, processes, timestamps
from testbed.node.routing_daemons import installed

RUN = Path("/run")
"""Where a daemon sees its node's own folder mounted."""

_MAX_LINES = 256  # in one read, so that no node starves the rest
_OPEN_WITHIN_S = 30
_REMOUNT_READ_ONLY = 0x21


@dataclass(frozen=True)
class Invocation:
    """How to start one daemon, and how to read its log."""

    program: str
    config: str
    arguments: tuple[str, ...]
    """The first is the flag that takes the configuration file's path. The rest follow that path."""
    change: re.Pattern[str] | None = None
    """Matches a log line about a session's new state, with the groups `peer` and (if up) `up`."""
    opens: str | None = None
    """A socket in `RUN` that this daemon must open before the node's next daemon starts."""


class SessionChange(NamedTuple):
    """A session has gone up or down. `peer` is the IPv4 address of its other end."""

    peer: int
    up: bool
    t_ns: int


class DaemonProcess:
    def __init__(
        self, invocation: Invocation, namespace: ns.Namespace, folder: Path, rt_priority: int
    ) -> None:
        self._invocation, self._folder, self._rt_priority = invocation, folder, rt_priority
        self.has_sessions = invocation.change is not None
        self._partial, self._last_lines = "", deque[str](maxlen=3)
        program, (config_flag, *more) = invocation.program, invocation.arguments
        (folder / f"{program}.conf").write_text(invocation.config)
        self.log, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        timestamps.enable_rx(self.log)
        self.log.setblocking(False)
        with theirs, namespace.entered():
            self._process = subprocess.Popen(
                [str(installed.find(program)), config_flag, f"{RUN}/{program}.conf", *more],
                env=installed.environment(),
                stdin=subprocess.DEVNULL,
                stdout=theirs.fileno(),
                stderr=theirs.fileno(),
                preexec_fn=self._isolate,
            )
        if invocation.opens:
            self._wait_for(folder / invocation.opens)

    @property
    def cpu_ns(self) -> int:
        return processes.cpu_ns(self._process.pid)

    def changes(self) -> Iterator[SessionChange]:
        for line, t_ns in self._lines():
            self._last_lines.append(line)
            if (change := self._invocation.change) and (found := change.search(line)):
                yield SessionChange(int(IPv4Address(found["peer"])), bool(found["up"]), t_ns)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self.log.close()

    def _lines(self) -> Iterator[tuple[str, int]]:
        with suppress(BlockingIOError):
            for _ in range(_MAX_LINES):
                data, ancillary, *_ = self.log.recvmsg(65536, timestamps.ANCILLARY_BYTES)
                if not data:
                    raise self._failure("ended")
                age_ns = timestamps.age_ns(ancillary[0][2])
                t_ns = time.monotonic_ns() - age_ns
                *whole, self._partial = (self._partial + data.decode(errors="replace")).split("\n")
                yield from ((line, t_ns) for line in whole)

    def _wait_for(self, path: Path) -> None:
        deadline = time.monotonic() + _OPEN_WITHIN_S
        while not path.exists():
            self._last_lines.extend(line for line, _ in self._lines())
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {_OPEN_WITHIN_S} s")
            time.sleep(0.005)

    def _failure(self, what: str) -> MachineError:
        words = printable(" ".join(self._last_lines))
        return MachineError(f"{self._invocation.program} {what}: {words}")

    def _isolate(self) -> None:
        """Give the daemon a private /run and /etc/group, just before it is executed.

        FRR writes to fixed paths, and wants its user in a group that only its package creates.
        """
        processes.die_with_parent()
        ns.unshare(ns.MOUNT)
        groups = self._folder / f"group.{os.getpid()}"
        groups.write_text(f"{grp.getgrgid(0).gr_name}:x:0:\nfrrvty:x:0:root\n")
        ns.mount(str(groups), "/etc/group", flags=ns.BIND)
        ns.mount(str(self._folder), str(RUN), flags=ns.BIND)
        with suppress(OSError):  # not allowed to a plain user, who can run only BIRD
            ns.mount("/var/tmp", "/var/tmp", flags=ns.BIND)
            ns.mount("none", "/var/tmp", flags=ns.BIND | _REMOUNT_READ_ONLY)
        priority.set_round_robin(self._rt_priority)
