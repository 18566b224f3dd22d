"""Lists a namespace's TCP connections that have unacknowledged data, as `ss` would.

It is asked many times a second under a running job, so the messages are packed by hand.
"""

import socket
from struct import Struct
from typing import NamedTuple

from testbed.linux.netlink import DUMP, Netlink, attributes, request

_NETLINK_SOCK_DIAG, _BY_FAMILY, _TCP_INFO = 4, 20, 2
_ESTABLISHED_OR_SYN_SENT = 1 << 1 | 1 << 2
_QUERY = Struct("BBBxI48x")  # family, protocol, extensions, states
_ENDS = Struct("!4xHH16s16s")  # after the family and the state: both ports, and both addresses
_COUNTS = Struct("60xI4xI")  # the bytes that are not acknowledged, and the inode
_BYTES_ACKED = Struct("120xQ")  # in tcp_info
_MAPPED_PREFIX = bytes(10) + b"\xff\xff"
_REQUESTS = [
    request(
        _BY_FAMILY,
        DUMP,
        _QUERY.pack(family, socket.IPPROTO_TCP, 1 << _TCP_INFO - 1, _ESTABLISHED_OR_SYN_SENT),
    )
    for family in (socket.AF_INET, socket.AF_INET6)[: 1 + socket.has_ipv6]
]


class Connection(NamedTuple):
    source: tuple[str, int]
    destination: tuple[str, int]
    inode: int


class Sending(NamedTuple):
    acknowledged_bytes: int
    unacknowledged_bytes: int


class TcpSockets:
    """It belongs to the namespace in which it was made."""

    def __init__(self) -> None:
        self._netlink = Netlink(protocol=_NETLINK_SOCK_DIAG)

    def sending(self) -> dict[Connection, Sending]:
        found = {}
        for query in _REQUESTS:
            for _, body, _ in self._netlink.execute([query]):
                unacknowledged, inode = _COUNTS.unpack_from(body)
                if unacknowledged:
                    port, peer_port, *addresses = _ENDS.unpack_from(body)
                    own, peer = (
                        socket.inet_ntoa(a.removeprefix(_MAPPED_PREFIX)[:4]) for a in addresses
                    )
                    (acknowledged,) = _BYTES_ACKED.unpack_from(
                        attributes(body, _COUNTS.size)[_TCP_INFO]
                    )
                    connection = Connection((own, port), (peer, peer_port), inode)
                    found[connection] = Sending(acknowledged, unacknowledged)
        return found
