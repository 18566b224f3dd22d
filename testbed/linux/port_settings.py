"""The kernel's notifications about ports: the groups to subscribe to, and a first look at each.

That look is decoded by hand, because the agents take it at real-time priority, between a port's
loss of carrier and their verdict on it. `testbed.linux.port_config` decodes a notification in full.
"""

import sys

from testbed.linux.netlink import Message, Rtm
from testbed.linux.port_state import LINK_EVENTS, LINK_MESSAGE, UP

NEIGHBOUR_EVENTS, TC_EVENTS, ADDRESS_EVENTS = 0x4, 0x8, 0x10
PORT_EVENTS = LINK_EVENTS | NEIGHBOUR_EVENTS | TC_EVENTS | ADDRESS_EVENTS


def subject(notification: Message) -> int:
    """The ifindex that it is about. Link, address, neighbour and tc messages have it at byte 4."""
    return int.from_bytes(notification.body[4:8], sys.byteorder)


def affects_routes(notification: Message) -> bool:
    """Whether the kernel may have deleted the routes through the port, or would accept them."""
    if notification.type == Rtm.NEW_LINK:
        _, _, changed_flags = LINK_MESSAGE.unpack_from(notification.body)
        return bool(changed_flags & UP)
    return notification.type in (Rtm.DELETE_LINK, Rtm.NEW_ADDRESS, Rtm.DELETE_ADDRESS)
