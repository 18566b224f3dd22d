"""Reads a port's carrier, counters, filters and queue, for code that is being timed.

Each function decodes by hand only the fields that it needs, because pyroute2 takes several times
as long (`make bench ARGS=netlink`). The callers are:

- the injector, which reads a fault back and counts traffic between two timed changes;
- the agents, which follow carrier and restore routes at real-time priority;
- the telemetry collector, whose CPU time is one of a trial's results;
- the building of a lab, which waits for every port to come up.
"""

import errno
import fcntl
import socket
import sys
from struct import Struct
from typing import NamedTuple

from testbed.linux.netlink import DUMP, Message, Netlink, Rtm, attributes, request

BYPASS_PRIORITY = 0x10000
"""The handle of the shaper's htb qdisc. A socket with this priority bypasses the queue."""
NETWORK_CONTROL_TOS = 0xC0
"""IP packets marked CS6 bypass the queue too, at every hop."""
SHAPED_CLASS, FIFO = 0x10001, 0x20000
"""The handles of the shaper's one class, and of the bfifo under it."""
INGRESS_QDISC = 0xFFFF0000
LINK_EVENTS = 0x1
UP, RUNNING, NO_ARP, CARRIER = 0x1, 0x40, 0x80, 0x10000

LINK_MESSAGE = Struct("xxxxiII")  # ifinfomsg: index, flags, changed flags
ADDRESS_MESSAGE = Struct("BBxxI")  # ifaddrmsg: family, prefix length, index
TC_MESSAGE = Struct("xxxxiIII")  # tcmsg: index, handle, parent, info

_QUEUE_STATS = Struct("Q4xI16xI")  # bytes, drops, backlog
_LINK_STATS = Struct("4Q")  # frames in and out, bytes in and out
_IFREQ, _SIOCGIFINDEX = Struct("16si20x"), 0x8933
_IFLA_IFNAME, _IFLA_STATS64, _IFLA_CARRIER_DOWN_COUNT = 3, 23, 48
_IFA_LOCAL = 2
_TCA_KIND, _TCA_OPTIONS, _TCA_STATS, _TCA_HTB_PARMS = 1, 2, 3, 1


class Interface(NamedTuple):
    """A network device's settings."""

    up: bool
    """The administrative state, which has nothing to do with carrier."""
    name: str
    mtu: int
    mac: bytes
    arp: bool = True


class QueueCounts(NamedTuple):
    """The counters of a port's queue. Control frames bypass it, so they are not counted."""

    sent_bytes: int
    drops: int
    queued_bytes: int


class PortCounts(NamedTuple):
    carrier: bool
    carrier_losses: int
    rx_frames: int
    tx_frames: int
    rx_bytes: int
    tx_bytes: int


def port_counts(netlink: Netlink, index: int) -> PortCounts:
    found = attributes(body := _link(netlink, index), LINK_MESSAGE.size, until=_IFLA_STATS64)
    losses = int.from_bytes(found[_IFLA_CARRIER_DOWN_COUNT], sys.byteorder)
    carrier = bool(LINK_MESSAGE.unpack_from(body)[1] & CARRIER)
    return PortCounts(carrier, losses, *_LINK_STATS.unpack_from(found[_IFLA_STATS64]))


def link_flags(netlink: Netlink, index: int) -> int:
    """The device's IFF_ flags, or 0 if it has been deleted."""
    try:
        return int(LINK_MESSAGE.unpack_from(_link(netlink, index))[1])
    except OSError as error:
        if error.errno != errno.ENODEV:
            raise
        return 0


def link_index(netlink: Netlink, name: str) -> int:
    answer = fcntl.ioctl(netlink.socket, _SIOCGIFINDEX, _IFREQ.pack(name.encode(), 0))
    return int(_IFREQ.unpack(answer)[1])


def link_name(netlink: Netlink, index: int) -> bytes:
    """The device's name with its terminating zero, ready to go into another request."""
    return attributes(_link(netlink, index), LINK_MESSAGE.size)[_IFLA_IFNAME]


def carrier_event(message: Message) -> tuple[int, bool] | None:
    """The ifindex that a link notification is about, and whether that device has carrier."""
    if message.type != Rtm.NEW_LINK:
        return None
    index, flags, _ = LINK_MESSAGE.unpack_from(message.body)
    return index, bool(flags & CARRIER)


def addresses(netlink: Netlink) -> set[tuple[int, int, int]]:
    """Every IPv4 address of a node, as its ifindex, the address and the prefix length."""
    found, query = set(), ADDRESS_MESSAGE.pack(socket.AF_INET, 0, 0)
    for reply in netlink.execute([request(Rtm.GET_ADDRESS, DUMP, query)]):
        _, length, index = ADDRESS_MESSAGE.unpack_from(reply.body)
        address = attributes(reply.body, ADDRESS_MESSAGE.size)[_IFA_LOCAL]
        found.add((index, int.from_bytes(address), length))
    return found


def filters(netlink: Netlink, index: int, hook: int = INGRESS_QDISC) -> set[int]:
    """The handles of the filters on one of a device's hooks."""
    replies = _tc_dump(netlink, Rtm.GET_FILTER, index, hook)
    return {TC_MESSAGE.unpack_from(reply.body)[1] for reply in replies}


def queue_counts(netlink: Netlink, index: int) -> QueueCounts:
    if (found := _shaped_class(netlink, index)) is None:
        raise OSError(errno.ENOENT, "a port's shaper has been removed")
    return QueueCounts(*_QUEUE_STATS.unpack_from(found[_TCA_STATS]))


def queue_depth_bytes(netlink: Netlink, index: int) -> int | None:
    """The limit of the shaper's bfifo, or None if the port has lost it."""
    for reply in _tc_dump(netlink, Rtm.GET_QDISC, index):
        if TC_MESSAGE.unpack_from(reply.body)[:2] == (index, FIFO):
            limit = attributes(reply.body, TC_MESSAGE.size)[_TCA_OPTIONS]
            return int.from_bytes(limit, sys.byteorder)
    return None


def shaped_rate_bps(netlink: Netlink, index: int) -> int:
    return queue_and_rate_bps(netlink, index)[1]


def queue_and_rate_bps(netlink: Netlink, index: int) -> tuple[QueueCounts, int]:
    """Everything is 0 at a port whose shaper has been removed or replaced by hand."""
    if (found := _shaped_class(netlink, index)) is None:
        return QueueCounts(0, 0, 0), 0
    parameters = attributes(found[_TCA_OPTIONS])[_TCA_HTB_PARMS]
    rate_bps = 8 * int.from_bytes(parameters[8:12], sys.byteorder)
    return QueueCounts(*_QUEUE_STATS.unpack_from(found[_TCA_STATS])), rate_bps


def _link(netlink: Netlink, index: int) -> bytes:
    (reply,) = netlink.execute([request(Rtm.GET_LINK, 0, LINK_MESSAGE.pack(index, 0, 0))])
    return reply.body


def _shaped_class(netlink: Netlink, index: int) -> dict[int, bytes] | None:
    for reply in _tc_dump(netlink, Rtm.GET_CLASS, index):
        found = attributes(reply.body, TC_MESSAGE.size)
        if TC_MESSAGE.unpack_from(reply.body)[1] == SHAPED_CLASS and found[_TCA_KIND] == b"htb\0":
            return found
    return None


def _tc_dump(netlink: Netlink, kind: int, index: int, parent: int = 0) -> list[Message]:
    return netlink.execute([request(kind, DUMP, TC_MESSAGE.pack(index, 0, parent, 0))])
