"""Attaches a BPF program to ports."""

import socket
import sys
from collections.abc import Iterable
from typing import NamedTuple

from testbed.linux import port_settings, tc
from testbed.linux.netlink import Netlink, attribute, attributes, u32
from testbed.linux.port_state import TC_MESSAGE

INGRESS, EGRESS = 0xFFFFFFF2, 0xFFFFFFF3
CLSACT_PARENT = 0xFFFFFFF1

_CLSACT_HANDLE = 0xFFFF0000
_BPF_FD, _BPF_FLAGS, _BPF_ID, _DIRECT_ACTION = 6, 8, 11, 1
_ETH_P_ALL, _ETH_P_IP = 0x0003, 0x0800
_FIRST_PRIORITY, _SECOND_PRIORITY = 1 << 16, 2 << 16


class Attached(NamedTuple):
    """A filter on one of a port's two hooks."""

    hook: int
    priority_and_protocol: int
    program_id: int
    """It is 0 for a filter that is not a BPF program."""


def attached(netlink: Netlink, index: int, hook: int) -> list[Attached]:
    found = []
    for entry in port_settings.filters(netlink, index, hook):
        packed = attributes(entry.options).get(_BPF_ID, b"") if entry.kind == "bpf" else b""
        found.append(Attached(hook, entry.info, int.from_bytes(packed, sys.byteorder)))
    return found


def again(netlink: Netlink, index: int, was: Attached, fd: int) -> None:
    """Put a program back where it was."""
    netlink.execute([_clsact(index), _filter(index, was.hook, was.priority_and_protocol, fd)])


def program(netlink: Netlink, ifindexes: Iterable[int], fd: int, hook: int) -> None:
    requests = []
    for index in ifindexes:
        requests += [_clsact(index), _filter(index, hook, socket.htons(_ETH_P_ALL), fd)]
    netlink.execute(requests)


def ahead_of_others(index: int, fd: int) -> bytes:
    """The request, for a port that already filters what arrives."""
    return _filter(index, INGRESS, _FIRST_PRIORITY | socket.htons(_ETH_P_ALL), fd)


def before_queue(netlink: Netlink, index: int, fd: int) -> None:
    """For the IP packets that a port is about to queue."""
    netlink.execute([_clsact(index), _filter(index, EGRESS, socket.htons(_ETH_P_IP), fd)])


def before_join(middle: Netlink, index: int, fd: int) -> None:
    """For the IP packets that reach a cable's middle end, before they are impaired or sent on."""
    middle.execute([_filter(index, INGRESS, _SECOND_PRIORITY | socket.htons(_ETH_P_IP), fd)])


def _clsact(index: int) -> bytes:
    """A port has one for all its programs. Without options, asking again changes nothing."""
    return tc.qdisc("clsact", TC_MESSAGE.pack(index, _CLSACT_HANDLE, CLSACT_PARENT, 0))


def _filter(index: int, hook: int, priority_and_protocol: int, fd: int) -> bytes:
    options = attribute(_BPF_FD, u32(fd)) + attribute(_BPF_FLAGS, u32(_DIRECT_ACTION))
    return tc.classifier("bpf", TC_MESSAGE.pack(index, 0, hook, priority_and_protocol), options)
