"""Reads a port's state back from the kernel: its carrier, its filters and its queue.

These run beside the injector and in the agents, so they pick out the one field they need.
"""

import errno
import fcntl
import sys
from struct import Struct
from typing import NamedTuple

from testbed.linux.netlink import DUMP, Message, Netlink, attributes, request

BYPASS_PRIORITY = 0x10000
"""The shaper's own handle. As a socket's priority, it sends frames round the queue."""
NETWORK_CONTROL_TOS = 0xC0
"""IP packets marked CS6 go round the queue too, at every hop."""
SHAPED_CLASS, FIFO = 0x10001, 0x20000
LINK_EVENTS = 0x1
UP, RUNNING, CARRIER = 0x1, 0x40, 0x10000

_LINK = Struct("xxHiII")  # type, index, flags, change
TC_MESSAGE = Struct("xxxxiIII")  # index, handle, parent, info
_STATS = Struct("Q4xI16xI")  # bytes, drops, backlog
_NEW_LINK, _GET_LINK, _GET_QDISC, _GET_CLASS, _GET_FILTER = 16, 18, 38, 42, 46
_INGRESS = 0xFFFF0000
_IFLA_IFNAME, _IFLA_STATS64, _IFLA_CARRIER_DOWN_COUNT = 3, 23, 48
_LINK_STATS = Struct("4Q")  # frames in and out, bytes in and out
_NAMED_INDEX, _GET_INDEX = Struct("16si20x"), 0x8933
_TCA_KIND, _TCA_OPTIONS, _TCA_STATS, _HTB_PARAMETERS = 1, 2, 3, 1


class QueueCounts(NamedTuple):
    """Control frames go round the queue, so are not counted."""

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
    found = attributes(body := _link(netlink, index), _LINK.size, until=_IFLA_STATS64)
    losses = int.from_bytes(found[_IFLA_CARRIER_DOWN_COUNT], sys.byteorder)
    carrier = bool(_LINK.unpack_from(body)[2] & CARRIER)
    return PortCounts(carrier, losses, *_LINK_STATS.unpack_from(found[_IFLA_STATS64]))


def link_flags(netlink: Netlink, index: int) -> int:
    """A device that has been deleted has none."""
    try:
        return int(_LINK.unpack_from(_link(netlink, index))[2])
    except OSError as error:
        if error.errno != errno.ENODEV:
            raise
        return 0


def link_index(netlink: Netlink, name: str) -> int:
    answer = fcntl.ioctl(netlink.socket, _GET_INDEX, _NAMED_INDEX.pack(name.encode(), 0))
    return int(_NAMED_INDEX.unpack(answer)[1])


def link_name(netlink: Netlink, index: int) -> bytes:
    """As the kernel takes it, with a closing zero."""
    return attributes(_link(netlink, index), _LINK.size)[_IFLA_IFNAME]


def _link(netlink: Netlink, index: int) -> bytes:
    (reply,) = netlink.execute([request(_GET_LINK, 0, _LINK.pack(0, index, 0, 0))])
    return reply.body


def carrier_event(message: Message) -> tuple[int, bool] | None:
    """The interface that a notification is about, and whether it has carrier."""
    if message.type != _NEW_LINK:
        return None
    _, index, flags, _ = _LINK.unpack_from(message.body)
    return index, bool(flags & CARRIER)


def filters(netlink: Netlink, index: int, hook: int = _INGRESS) -> set[int]:
    replies = netlink.execute([request(_GET_FILTER, DUMP, TC_MESSAGE.pack(index, 0, hook, 0))])
    return {TC_MESSAGE.unpack_from(reply.body)[1] for reply in replies}


def queue_counts(netlink: Netlink, index: int) -> QueueCounts:
    if (found := _shaped_class(netlink, index)) is None:
        raise OSError(errno.ENOENT, "a port's shaper has been removed")
    return QueueCounts(*_STATS.unpack_from(found[_TCA_STATS]))


def queue_depth_bytes(netlink: Netlink, index: int) -> int | None:
    for reply in netlink.execute([request(_GET_QDISC, DUMP, TC_MESSAGE.pack(index, 0, 0, 0))]):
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
    parameters = attributes(found[_TCA_OPTIONS])[_HTB_PARAMETERS]
    rate_bps = 8 * int.from_bytes(parameters[8:12], sys.byteorder)
    return QueueCounts(*_STATS.unpack_from(found[_TCA_STATS])), rate_bps


def _shaped_class(netlink: Netlink, index: int) -> dict[int, bytes] | None:
    for reply in netlink.execute([request(_GET_CLASS, DUMP, TC_MESSAGE.pack(index, 0, 0, 0))]):
        found = attributes(reply.body, TC_MESSAGE.size)
        if TC_MESSAGE.unpack_from(reply.body)[1] == SHAPED_CLASS and found[_TCA_KIND] == b"htb\0":
            return found
    return None
