"""Reads how a port is configured: its device, addresses, neighbours, qdiscs, classes and filters.

An operator can change anything on a port, so nothing here assumes that it is as the lab made it.
pyroute2 does the decoding, so timed code reads through `testbed.linux.port_state` instead.
"""

import errno
import socket
from ipaddress import IPv4Address
from typing import NamedTuple

from testbed.linux import codec, notifications
from testbed.linux.netlink import DUMP, Netlink, Rtm
from testbed.linux.port_state import NO_ARP, UP, Interface

_NUD_PERMANENT = 0x80


class TcEntry(NamedTuple):
    """A qdisc, a class or a filter."""

    kind: str
    handle: int
    parent: int
    info: int
    """For a filter, its priority and protocol."""
    options: codec.Decoded


def interface(netlink: Netlink, index: int) -> Interface | None:
    """The device's settings, or None if it has been deleted or moved to another namespace."""
    try:
        return _interface(codec.get(netlink, Rtm.GET_LINK, index=index))
    except OSError as error:
        if error.errno != errno.ENODEV:
            raise
        return None


def addresses(netlink: Netlink, index: int) -> set[tuple[int, int]]:
    """The device's IPv4 addresses, each with its prefix length."""
    found = _dump(netlink, index, codec.encode(Rtm.GET_ADDRESS, DUMP, family=socket.AF_INET))
    return {(int(IPv4Address(entry.get("local"))), entry["prefixlen"]) for entry in found}


def permanent_neighbour(netlink: Netlink, index: int, ip: int) -> bytes | None:
    """The MAC address in the device's permanent entry for `ip`, if it has one."""
    key = {"family": socket.AF_INET, "ifindex": index, "NDA_DST": str(IPv4Address(ip))}
    try:
        entry = codec.get(netlink, Rtm.GET_NEIGHBOUR, **key)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENODEV):
            raise
        return None
    return _mac(entry.get("lladdr")) if entry["state"] & _NUD_PERMANENT else None


def qdiscs(netlink: Netlink, index: int) -> list[TcEntry]:
    return _tc_entries(netlink, Rtm.GET_QDISC, index)


def classes(netlink: Netlink, index: int) -> list[TcEntry]:
    return _tc_entries(netlink, Rtm.GET_CLASS, index)


def filters(netlink: Netlink, index: int, parent: int) -> list[TcEntry]:
    """The filters themselves, without the heading that the kernel lists for each priority."""
    return [entry for entry in _tc_entries(netlink, Rtm.GET_FILTER, index, parent) if entry.handle]


def _tc_entries(netlink: Netlink, kind: int, index: int, parent: int = 0) -> list[TcEntry]:
    return [
        TcEntry(tc.get("kind"), tc["handle"], tc["parent"], tc["info"], tc.get("options"))
        for tc in _dump(netlink, index, codec.encode(kind, DUMP, index=index, parent=parent))
    ]


def _dump(netlink: Netlink, index: int, query: bytes) -> list[codec.Decoded]:
    """The kernel lists the addresses and qdiscs of every device. Only this one's are decoded."""
    replies = netlink.execute([query])
    return [codec.decode(reply) for reply in replies if notifications.ifindex(reply) == index]


def _interface(link: codec.Decoded) -> Interface:
    name = link.get("ifname")  # pyroute2 leaves a name that is not UTF-8 as bytes
    return Interface(
        up=bool(link["flags"] & UP),
        name=name.decode(errors="replace") if isinstance(name, bytes) else name,
        mtu=link.get("mtu"),
        mac=_mac(link.get("address", "")),
        arp=not link["flags"] & NO_ARP,
    )


def _mac(written: str) -> bytes:
    return bytes.fromhex(written.replace(":", ""))
