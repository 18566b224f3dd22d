"""The kernel's notifications about ports: the groups to subscribe to, and what each one says.

They are decoded by hand, because every fault causes some. An agent reads them between a port's loss
of carrier and its verdict, and a live lab reads them while it holds the injector's lock.
"""

import sys
from typing import NamedTuple

from testbed.linux.netlink import Message, Rtm, attributes
from testbed.linux.port_state import LINK_EVENTS, LINK_MESSAGE, NO_ARP, UP, Interface

NEIGHBOUR_EVENTS, TC_EVENTS, ADDRESS_EVENTS = 0x4, 0x8, 0x10
PORT_EVENTS = LINK_EVENTS | NEIGHBOUR_EVENTS | TC_EVENTS | ADDRESS_EVENTS

_IFLA_ADDRESS, _IFLA_IFNAME, _IFLA_MTU = 1, 3, 4


class LinkChange(NamedTuple):
    """What a notification says about a device."""

    interface: Interface
    changed_flags: int

    @property
    def taken_down(self) -> bool:
        return bool(self.changed_flags & UP) and not self.interface.up

    @property
    def flushes_neighbours(self) -> bool:
        """Whether the device went down or up, or had ARP turned off or on."""
        return bool(self.changed_flags & (UP | NO_ARP))


def ifindex(notification: Message) -> int:
    """The device that it is about. Link, address, neighbour and tc messages have it at byte 4."""
    return int.from_bytes(notification.body[4:8], sys.byteorder)


def link_change(notification: Message) -> LinkChange | None:
    """The device's settings, or None if the notification is not an RTM_NEWLINK."""
    if notification.type != Rtm.NEW_LINK:
        return None
    _, flags, changed_flags = LINK_MESSAGE.unpack_from(notification.body)
    found = attributes(notification.body, LINK_MESSAGE.size, until=_IFLA_ADDRESS)
    interface = Interface(
        up=bool(flags & UP),
        name=found[_IFLA_IFNAME].rstrip(b"\0").decode(errors="replace"),
        mtu=int.from_bytes(found[_IFLA_MTU], sys.byteorder),
        mac=found.get(_IFLA_ADDRESS, b""),
        arp=not flags & NO_ARP,
    )
    return LinkChange(interface, changed_flags)


def affects_routes(notification: Message) -> bool:
    """Whether the kernel may have deleted the routes through the port, or would accept them."""
    if notification.type == Rtm.NEW_LINK:
        _, _, changed_flags = LINK_MESSAGE.unpack_from(notification.body)
        return bool(changed_flags & UP)
    return notification.type in (Rtm.DELETE_LINK, Rtm.NEW_ADDRESS, Rtm.DELETE_ADDRESS)


def is_tc(notification: Message) -> bool:
    """Whether it is about a qdisc, a class or a filter."""
    return Rtm.NEW_QDISC <= notification.type <= Rtm.DELETE_FILTER
