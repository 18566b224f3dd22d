"""Attaches BPF programs to ports as tc filters, and lists the filters that a port has.

The requests are packed by hand, since they are part of building a lab.
"""

import socket
from collections.abc import Iterable
from typing import NamedTuple

from testbed.linux import port_config, tc
from testbed.linux.netlink import Netlink, attribute, u32
from testbed.linux.port_state import TC_MESSAGE

INGRESS, EGRESS = 0xFFFFFFF2, 0xFFFFFFF3
CLSACT_PARENT = 0xFFFFFFF1

_CLSACT_HANDLE = 0xFFFF0000
_BPF_FD, _BPF_FLAGS, _DIRECT_ACTION = 6, 8, 1
_ETH_P_ALL, _ETH_P_IP = 0x0003, 0x0800
_FIRST_PRIORITY, _SECOND_PRIORITY = 1 << 16, 2 << 16


class Attached(NamedTuple):
    """A filter on one of a port's two hooks."""

    hook: int
    priority_and_protocol: int
    program_id: int
    """0 for a filter that is not a BPF program."""


def attached(netlink: Netlink, index: int, hook: int) -> list[Attached]:
    found = []
    for entry in port_config.filters(netlink, index, hook):
        program_id = entry.options.get_attr("TCA_BPF_ID", 0) if entry.kind == "bpf" else 0
        found.append(Attached(hook, entry.info, program_id))
    return found


def reattach(netlink: Netlink, index: int, previous: Attached, fd: int) -> None:
    """Attach a program at the hook and priority that it had before."""
    netlink.execute(
        [_clsact(index), _filter(index, previous.hook, previous.priority_and_protocol, fd)]
    )


def program(netlink: Netlink, ifindexes: Iterable[int], fd: int, hook: int) -> None:
    """Run a program on every frame that passes one hook of these devices."""
    requests = []
    for index in ifindexes:
        requests += [_clsact(index), _filter(index, hook, socket.htons(_ETH_P_ALL), fd)]
    netlink.execute(requests)


def first_on_ingress(index: int, fd: int) -> bytes:
    """The request that puts a program ahead of the filters of an existing ingress qdisc."""
    return _filter(index, INGRESS, _FIRST_PRIORITY | socket.htons(_ETH_P_ALL), fd)


def before_queue(netlink: Netlink, index: int, fd: int) -> None:
    """Run a program on the IP packets that a port is about to queue."""
    netlink.execute([_clsact(index), _filter(index, EGRESS, socket.htons(_ETH_P_IP), fd)])


def on_cable_entry(middle: Netlink, index: int, fd: int) -> None:
    """Run a program on the IP packets that enter a cable, before they are impaired or sent on."""
    middle.execute([_filter(index, INGRESS, _SECOND_PRIORITY | socket.htons(_ETH_P_IP), fd)])


def _clsact(index: int) -> bytes:
    """One clsact qdisc holds all of a port's programs. Creating it a second time does nothing."""
    return tc.qdisc("clsact", TC_MESSAGE.pack(index, _CLSACT_HANDLE, CLSACT_PARENT, 0))


def _filter(index: int, hook: int, priority_and_protocol: int, fd: int) -> bytes:
    options = attribute(_BPF_FD, u32(fd)) + attribute(_BPF_FLAGS, u32(_DIRECT_ACTION))
    return tc.classifier("bpf", TC_MESSAGE.pack(index, 0, hook, priority_and_protocol), options)
