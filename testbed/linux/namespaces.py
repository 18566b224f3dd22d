"""Namespaces held by file descriptor. They have no names, so they end with their holders."""

import ctypes
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from testbed.linux import libc

MOUNT, UTS, IPC, USER, PID, NET = 0x20000, 0x4000000, 0x8000000, 1 << 28, 1 << 29, 1 << 30
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000
NO_SUID_DEV_EXEC = 0xE


def unshare(kinds: int) -> None:
    libc.call("unshare", kinds)


def mount(source: str, target: str, filesystem: str = "", flags: int = 0) -> None:
    libc.call(
        "mount", source.encode(), target.encode(), filesystem.encode(), ctypes.c_ulong(flags), None
    )


@dataclass(frozen=True)
class Namespace:
    """A node's network and UTS namespaces, as descriptors that the process `holder` keeps open.

    Any process in the lab can enter them through /proc. They may belong to a container.
    """

    holder: int
    net_fd: int
    uts_fd: int

    @classmethod
    def create(cls, hostname: str) -> "Namespace":
        with _restoring_namespaces():
            unshare(NET | UTS)
            return cls._from_current(hostname)

    @classmethod
    def adopt(cls, net_fd: int, hostname: str) -> "Namespace":
        """Take over a network namespace that another program has made."""
        with _restoring_namespaces():
            _setns_and_close(net_fd)
            unshare(UTS)
            return cls._from_current(hostname)

    @classmethod
    def _from_current(cls, hostname: str) -> "Namespace":
        socket.sethostname(hostname.encode()[:64].decode(errors="ignore"))
        return cls(os.getpid(), *_open_current())

    @property
    def paths(self) -> list[str]:
        return [f"/proc/{self.holder}/fd/{fd}" for fd in (self.net_fd, self.uts_fd)]

    def enter(self) -> None:
        """Move the calling thread in permanently. Its later threads and children start there."""
        for path in self.paths:
            _setns_and_close(os.open(path, os.O_RDONLY))

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Move the calling thread in for the block. Sockets opened meanwhile stay inside."""
        with _restoring_namespaces():
            self.enter()
            yield


def _open_current() -> list[int]:
    return [os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY) for kind in ("net", "uts")]


def _setns_and_close(fd: int) -> None:
    try:
        libc.call("setns", fd, 0)
    finally:
        os.close(fd)


@contextmanager
def _restoring_namespaces() -> Iterator[None]:
    original = _open_current()
    try:
        yield
    finally:
        for fd in original:
            _setns_and_close(fd)
