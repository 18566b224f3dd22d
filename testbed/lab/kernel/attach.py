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


def program(netlink: Netlink, ifindexes: Iterable[int], fd: int, hook: int) -> None:
    options = attribute(_BPF_FD, fd.to_bytes(4, sys.byteorder))
    options += attribute(_BPF_FLAGS, _DIRECT_ACTION.to_bytes(4, sys.byteorder))
    classifier = attribute(_KIND, b"bpf\0") + attribute(_OPTIONS, options)
    requests = []
    for index in ifindexes:
        qdisc = TC_MESSAGE.pack(index, _CLSACT_HANDLE, _CLSACT_PARENT, 0)
        where = TC_MESSAGE.pack(index, 0, hook, socket.htons(_ETH_P_ALL))
        requests.append(request(_NEW_QDISC, ACK | CREATE, qdisc + attribute(_KIND, b"clsact\0")))
        requests.append(request(_NEW_FILTER, ACK | CREATE, where + classifier))
    netlink.execute(requests)
