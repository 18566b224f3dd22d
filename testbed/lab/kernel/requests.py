"""The requests that build and change a lab, compiled by pyroute2 and ready to send.

Every node numbers its interfaces alike, so most requests repeat and are compiled once.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from pyroute2 import IPBatch

from testbed.lab.kernel.netlink import ACK, CREATE, attribute, request
from testbed.lab.kernel.state import (
    BYPASS_PRIORITY,
    FIFO,
    NETWORK_CONTROL_TOS,
    SHAPED_CLASS,
    TC_MESSAGE,
)

_INGRESS = 0xFFFF0000
_NEW_QDISC, _KIND, _OPTIONS = 36, 1, 2
_ETH_P_ALL, _ETH_P_IP = 0x0003, 0x0800
_NUD_PERMANENT = 0x80
_NO_PREFIX_ROUTE = 0x200
# Entries in one u32 table, tried in this order. Adding and removing the first two is quick;
# emptying the table would wait for an RCU grace period.
DROP_HANDLE, DIVERT_HANDLE, _JOIN_HANDLE = 0x80000001, 0x80000400, 0x80000800
SIEVE_HANDLES = range(DROP_HANDLE + 1, DIVERT_HANDLE)


@cache
def _compiler() -> Any:
    return IPBatch()


def _compile(build: Callable[[Any], object]) -> bytes:
    compiler = _compiler()
    compiler.reset()
    build(compiler)
    return bytes(compiler.asyncore.batch)


def veth(peer: dict[str, Any], **near: Any) -> bytes:
    return _compile(lambda ip: ip.link("add", kind="veth", peer=peer, **near))


@cache
def link_state(index: int, up: bool) -> bytes:
    return _compile(lambda ip: ip.link("set", index=index, state="up" if up else "down"))


def address(index: int, dotted: str, length: int, *, connected: bool) -> bytes:
    flags = {} if connected else {"flags": _NO_PREFIX_ROUTE}
    return _compile(
        lambda ip: ip.addr("add", index=index, address=dotted, prefixlen=length, **flags)
    )


def neighbour(index: int, dotted: str, mac: str) -> bytes:
    """A permanent entry: it needs no ARP, holds no packets, and counts towards no limit."""
    entry = {"ifindex": index, "dst": dotted, "lladdr": mac, "state": _NUD_PERMANENT}
    return _compile(lambda ip: ip.neigh("add", **entry))


@cache
def shaper(index: int, rate_bps: int, frame_bytes: int, depth_bytes: int) -> list[bytes]:
    """A FIFO drained at the link's rate. Frames that name the qdisc itself go round it."""
    control = {
        "parent": BYPASS_PRIORITY,
        "prio": 1,
        "protocol": _ETH_P_IP,
        "target": BYPASS_PRIORITY,
        "keys": [f"{NETWORK_CONTROL_TOS:#x}/0xfc+1"],
    }
    root, shaped = BYPASS_PRIORITY, SHAPED_CLASS
    return [
        _compile(lambda ip: ip.tc("add", "htb", index, root, default=shaped - root)),
        shape(index, rate_bps, frame_bytes),
        fifo(index, depth_bytes),
        _compile(lambda ip: ip.tc("add-filter", "u32", index, **control)),
    ]


def fifo(index: int, depth_bytes: int) -> bytes:
    """Make the shaper's queue, or change its depth. It keeps the frames that it holds."""
    limit = attribute(_OPTIONS, depth_bytes.to_bytes(4, sys.byteorder))
    where = TC_MESSAGE.pack(index, FIFO, SHAPED_CLASS, 0)
    return request(_NEW_QDISC, ACK | CREATE, where + attribute(_KIND, b"bfifo\0") + limit)


@cache
def shape(index: int, rate_bps: int, frame_bytes: int) -> bytes:
    """Set the shaper's rate. It keeps its queue and its counts."""
    bytes_per_s = rate_bps // 8
    burst = max(frame_bytes, bytes_per_s // 500)  # 2 ms, to make up for a late timer
    bucket = {"rate": bytes_per_s, "burst": burst, "cburst": burst, "quantum": frame_bytes}
    where = {"index": index, "handle": SHAPED_CLASS, "parent": BYPASS_PRIORITY}
    return _compile(lambda ip: ip.tc("replace-class", "htb", **where, **bucket))


def join(index: int, to_index: int) -> list[bytes]:
    """Whatever arrives on `index` leaves by `to_index`."""
    ingress = _compile(lambda ip: ip.tc("add", "ingress", index, _INGRESS))
    return [ingress, _redirect(index, _JOIN_HANDLE, to_index)]


@cache
def rejoin(index: int, to_index: int) -> bytes:
    """Change where a join leads, without losing a frame."""
    return _redirect(index, _JOIN_HANDLE, to_index)


@cache
def divert(index: int, to_index: int | None) -> bytes:
    """Take frames from the join, and have them leave by `to_index`; or give them back."""
    if to_index is None:
        return _match("del-filter", index, DIVERT_HANDLE)
    return _redirect(index, DIVERT_HANDLE, to_index)


@cache
def drop(index: int, on: bool) -> bytes:
    """Keep frames from the join. They go to a stack with no addresses, which discards them."""
    return _match("add-filter" if on else "del-filter", index, DROP_HANDLE)


def _redirect(index: int, handle: int, to_index: int) -> bytes:
    redirect = {"kind": "mirred", "direction": "egress", "action": "redirect", "ifindex": to_index}
    return _match("replace-filter", index, handle, action=redirect)


@cache
def discard(index: int, handle: int, keys: tuple[str, ...], on: bool) -> bytes:
    """As `drop`, for only the frames that match u32's `keys`. `handle` is one of SIEVE_HANDLES."""
    return _match("add-filter" if on else "del-filter", index, handle, keys)


def _match(
    command: str, index: int, handle: int, keys: tuple[str, ...] = ("0x0/0x0+0",), **more: Any
) -> bytes:
    match = {"parent": _INGRESS, "prio": 3, "protocol": _ETH_P_ALL, "keys": list(keys)}
    return _compile(lambda ip: ip.tc(command, "u32", index, handle, target=1, **match, **more))
