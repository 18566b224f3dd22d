"""Attaches a BPF program to ports. The agents do this, and start faster without pyroute2."""

import socket
import sys
from collections.abc import Iterable

from testbed.lab.kernel.netlink import ACK, CREATE, Netlink, attribute, request
from testbed.lab.kernel.state import TC_MESSAGE

INGRESS, EGRESS = 0xFFFFFFF2, 0xFFFFFFF3

_NEW_QDISC, _NEW_FILTER = 36, 44
_CLSACT_HANDLE, _CLSACT_PARENT = 0xFFFF0000, 0xFFFFFFF1
_KIND, _OPTIONS = 1, 2
_BPF_FD, _BPF_FLAGS, _DIRECT_ACTION = 6, 8, 1
_ETH_P_ALL = 3
_FIRST_PRIORITY = 1 << 16


def program(netlink: Netlink, ifindexes: Iterable[int], fd: int, hook: int) -> None:
    requests = []
    for index in ifindexes:
        qdisc = TC_MESSAGE.pack(index, _CLSACT_HANDLE, _CLSACT_PARENT, 0)
        requests.append(request(_NEW_QDISC, ACK | CREATE, qdisc + attribute(_KIND, b"clsact\0")))
        requests.append(_filter(index, hook, socket.htons(_ETH_P_ALL), fd))
    netlink.execute(requests)


def ahead_of_others(netlink: Netlink, ifindexes: Iterable[int], fd: int) -> None:
    """On ports that already filter what arrives."""
    first = _FIRST_PRIORITY | socket.htons(_ETH_P_ALL)
    netlink.execute([_filter(index, INGRESS, first, fd) for index in ifindexes])


def _filter(index: int, hook: int, priority_and_protocol: int, fd: int) -> bytes:
    options = attribute(_BPF_FD, fd.to_bytes(4, sys.byteorder))
    options += attribute(_BPF_FLAGS, _DIRECT_ACTION.to_bytes(4, sys.byteorder))
    classifier = attribute(_KIND, b"bpf\0") + attribute(_OPTIONS, options)
    where = TC_MESSAGE.pack(index, 0, hook, priority_and_protocol)
    return request(_NEW_FILTER, ACK | CREATE, where + classifier)
