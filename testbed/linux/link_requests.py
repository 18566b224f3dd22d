"""The requests that make a lab's devices and give them addresses, ready to send.

They are packed by hand. A netlink library takes several times longer to build a request than the
kernel takes to carry it out, and a large lab needs a hundred thousand.
"""

import socket
from struct import Struct
from typing import NamedTuple

from testbed.linux.netlink import CREATE, REPLACE, attribute, request, text, u32

_LINK = Struct("xxxxiII")  # index, flags, which of them to change
_ADDRESS = Struct("BBxxI")  # family, length of the prefix, index
_NEIGHBOUR = Struct("BxxxiHxx")  # family, index, state
_NEW_LINK, _NEW_ADDRESS, _NEW_NEIGHBOUR = 16, 20, 28
_MAC, _NAME, _MTU, _LINK_INFO, _NAMESPACE, _TX_QUEUES, _RX_QUEUES = 1, 3, 4, 18, 28, 31, 32
_GSO_MAX_SEGS, _KIND, _DATA, _PEER = 40, 1, 2, 1
_XDP, _XDP_FD, _XDP_FLAGS, _GENERIC = 43, 1, 3, 2
_UP, _NO_ARP, _PERMANENT = 0x1, 0x80, 0x80
_LOCAL, _FLAGS, _NO_PREFIX_ROUTE = 2, 8, 0x200
_DESTINATION, _LINK_LAYER = 1, 2
_VETH = attribute(_KIND, text("veth"))
_NO_OFFLOAD = attribute(_GSO_MAX_SEGS, u32(1))
_ONE_QUEUE = attribute(_TX_QUEUES, u32(1)) + attribute(_RX_QUEUES, u32(1))


class Device(NamedTuple):
    name: str
    mtu: int = 1500
    ifindex: int = 0
    """The kernel chooses by default, as it does `mac`."""
    mac: bytes | None = None
    namespace_fd: int | None = None


def veth(near: Device, far: Device) -> bytes:
    """Both ends start down, with segmentation offload off."""
    info = _VETH + attribute(_DATA, attribute(_PEER, _device(far)))
    return request(_NEW_LINK, CREATE, _device(near) + attribute(_LINK_INFO, info))


def link_state(index: int, up: bool) -> bytes:
    return request(_NEW_LINK, 0, _LINK.pack(index, _UP if up else 0, _UP))


def bring_up(index: int, mtu: int, name: str | None, mac: bytes | None) -> bytes:
    """Bring a device up with ARP and this MTU, and with any name or MAC address given."""
    body = _LINK.pack(index, _UP, _UP | _NO_ARP) + attribute(_MTU, u32(mtu))
    body += attribute(_NAME, text(name)) if name else b""
    return request(_NEW_LINK, 0, body + (attribute(_MAC, mac) if mac else b""))


def xdp(index: int, program: int | None) -> bytes:
    """Give a device its XDP program, or take that away."""
    fd = attribute(_XDP_FD, u32(0xFFFFFFFF if program is None else program))
    setting = attribute(_XDP, fd + attribute(_XDP_FLAGS, u32(_GENERIC)))
    return request(_NEW_LINK, 0, _LINK.pack(index, 0, 0) + setting)


def address(index: int, ip: int, length: int, *, connected: bool, again: bool = False) -> bytes:
    """With `again`, an address that the device already has is announced once more."""
    body = _ADDRESS.pack(socket.AF_INET, length, index) + attribute(_LOCAL, ip.to_bytes(4))
    flags = attribute(_FLAGS, u32(0 if connected else _NO_PREFIX_ROUTE))
    return request(_NEW_ADDRESS, REPLACE if again else CREATE, body + flags)


def neighbour(index: int, ip: int, mac: bytes) -> bytes:
    """A permanent entry: it needs no ARP, holds no packets, and counts towards no limit."""
    entry = attribute(_DESTINATION, ip.to_bytes(4)) + attribute(_LINK_LAYER, mac)
    body = _NEIGHBOUR.pack(socket.AF_INET, index, _PERMANENT) + entry
    return request(_NEW_NEIGHBOUR, CREATE | REPLACE, body)


def _device(device: Device) -> bytes:
    packed = _LINK.pack(device.ifindex, 0, 0) + attribute(_NAME, text(device.name)) + _ONE_QUEUE
    packed += attribute(_MTU, u32(device.mtu)) + _NO_OFFLOAD
    if device.mac:
        packed += attribute(_MAC, device.mac)
    if device.namespace_fd is not None:
        packed += attribute(_NAMESPACE, u32(device.namespace_fd))
    return packed
