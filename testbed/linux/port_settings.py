"""Reads how a port is configured, and which of the kernel's notifications may have changed that.

An operator can change anything on a port, so nothing here assumes that it is as the lab made it.
"""

import errno
import socket
import sys
from struct import Struct
from typing import NamedTuple

from testbed.linux.netlink import DUMP, Message, Netlink, attribute, attributes, request
from testbed.linux.port_state import LINK_EVENTS, TC_MESSAGE

NEIGHBOUR_EVENTS, TC_EVENTS, ADDRESS_EVENTS = 0x4, 0x8, 0x10
PORT_EVENTS = LINK_EVENTS | NEIGHBOUR_EVENTS | TC_EVENTS | ADDRESS_EVENTS

_LINK, _ADDRESS, _NEIGHBOUR = Struct("xxxxiII"), Struct("BBxxI"), Struct("BxxxiHxx")
_NEW_LINK, _DELETE_LINK, _GET_LINK = 16, 17, 18
_NEW_ADDRESS, _DELETE_ADDRESS, _GET_ADDRESS = 20, 21, 22
_GET_QDISC, _GET_CLASS, _GET_FILTER = 38, 42, 46
_UP, _MAC, _NAME, _MTU, _LOCAL = 0x1, 1, 3, 4, 2
_NO_ARP, _GET_NEIGHBOUR, _PERMANENT, _DESTINATION, _LINK_LAYER = 0x80, 30, 0x80, 1, 2
_KIND, _OPTIONS = 1, 2


class Interface(NamedTuple):
    up: bool
    """Its administrative state, which has nothing to do with carrier."""
    name: str
    mtu: int
    mac: bytes
    arp: bool = True


class TcEntry(NamedTuple):
    """A qdisc, a class or a filter."""

    kind: str
    handle: int
    parent: int
    info: int
    """For a filter, its priority and protocol."""
    options: bytes


def interface(netlink: Netlink, index: int) -> Interface | None:
    """The device's settings, or None if it has been deleted or moved to another namespace."""
    try:
        (reply,) = netlink.execute([request(_GET_LINK, 0, _LINK.pack(index, 0, 0))])
    except OSError as error:
        if error.errno != errno.ENODEV:
            raise
        return None
    return announced(reply)


def addresses(netlink: Netlink) -> set[tuple[int, int, int]]:
    """Every IPv4 address of a node, as its interface, the address, and the prefix's length."""
    found = set()
    for reply in netlink.execute(
        [request(_GET_ADDRESS, DUMP, _ADDRESS.pack(socket.AF_INET, 0, 0))]
    ):
        _, length, index = _ADDRESS.unpack_from(reply.body)
        found.add((index, int.from_bytes(attributes(reply.body, _ADDRESS.size)[_LOCAL]), length))
    return found


def permanent_neighbour(netlink: Netlink, index: int, ip: int) -> bytes | None:
    """The MAC address in a device's permanent entry for `ip`, if it has one."""
    query = _NEIGHBOUR.pack(socket.AF_INET, index, 0) + attribute(_DESTINATION, ip.to_bytes(4))
    try:
        (reply,) = netlink.execute([request(_GET_NEIGHBOUR, 0, query)])
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENODEV):
            raise
        return None
    if not _NEIGHBOUR.unpack_from(reply.body)[2] & _PERMANENT:
        return None
    return attributes(reply.body, _NEIGHBOUR.size).get(_LINK_LAYER)


def qdiscs(netlink: Netlink, index: int) -> list[TcEntry]:
    return _dump(netlink, _GET_QDISC, index)


def classes(netlink: Netlink, index: int) -> list[TcEntry]:
    return _dump(netlink, _GET_CLASS, index)


def filters(netlink: Netlink, index: int, parent: int) -> list[TcEntry]:
    """The filters themselves, without the headings that the kernel lists for each priority."""
    return [entry for entry in _dump(netlink, _GET_FILTER, index, parent) if entry.handle]


def subject(notification: Message) -> int:
    """The interface that it is about. Every kind of notification has that in the same place."""
    return int.from_bytes(notification.body[4:8], sys.byteorder)


def announced(message: Message) -> Interface | None:
    """The settings that a message about a link gives, or None for any other message."""
    if message.type != _NEW_LINK:
        return None
    found = attributes(message.body, _LINK.size)
    return Interface(
        bool(_LINK.unpack_from(message.body)[1] & _UP),
        _text(found[_NAME]),
        int.from_bytes(found[_MTU], sys.byteorder),
        found.get(_MAC, b""),
        not _LINK.unpack_from(message.body)[1] & _NO_ARP,
    )


def affects_routes(notification: Message) -> bool:
    """Whether the kernel may have deleted the routes through the port, or would now take them."""
    if notification.type == _NEW_LINK:
        return bool(_LINK.unpack_from(notification.body)[2] & _UP)
    return notification.type in (_DELETE_LINK, _NEW_ADDRESS, _DELETE_ADDRESS)


def was_taken_down(notification: Message) -> bool:
    if notification.type != _NEW_LINK:
        return False
    _, flags, changed = _LINK.unpack_from(notification.body)
    return bool(changed & ~flags & _UP)


def flushes_neighbours(notification: Message) -> bool:
    """Whether the device went down or up, lost an address, or had ARP turned off or on."""
    if notification.type == _NEW_LINK:
        return bool(_LINK.unpack_from(notification.body)[2] & (_UP | _NO_ARP))
    return notification.type == _DELETE_ADDRESS


def _dump(netlink: Netlink, what: int, index: int, parent: int = 0) -> list[TcEntry]:
    entries = []
    for reply in netlink.execute([request(what, DUMP, TC_MESSAGE.pack(index, 0, parent, 0))]):
        owner, *place = TC_MESSAGE.unpack_from(reply.body)
        if owner == index:  # the kernel lists the qdiscs of every device
            found = attributes(reply.body, TC_MESSAGE.size)
            handle, above, info = place
            kind, options = _text(found[_KIND]), found.get(_OPTIONS, b"")
            entries.append(TcEntry(kind, handle, above, info, options))
    return entries


def _text(value: bytes) -> str:
    return value.rstrip(b"\0").decode(errors="replace")
