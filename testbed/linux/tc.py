"""The traffic-control requests that shape a port and steer a cable's frames, ready to send."""

import math
import socket
import sys
from functools import cache
from struct import Struct
from typing import NamedTuple

from testbed.linux.netlink import CREATE, REPLACE, attribute, attributes, request, text, u32
from testbed.linux.port_state import (
    BYPASS_PRIORITY,
    FIFO,
    NETWORK_CONTROL_TOS,
    SHAPED_CLASS,
    TC_MESSAGE,
)

# Entries in one u32 table, tried in this order. Adding and removing the first two is quick;
# emptying the table would wait for an RCU grace period.
DROP_HANDLE, DIVERT_HANDLE, _JOIN_HANDLE = 0x80000001, 0x80000400, 0x80000800
SIEVE_HANDLES = range(DROP_HANDLE + 1, DIVERT_HANDLE)
ROOT = 0xFFFFFFFF

_NEW_QDISC, _DELETE_QDISC, _NEW_CLASS, _NEW_FILTER, _DELETE_FILTER = 36, 37, 40, 44, 45
_INGRESS, _INGRESS_PARENT = 0xFFFF0000, 0xFFFFFFF1
_KIND, _OPTIONS = 1, 2
_FOR_IP, _FOR_ALL = 1 << 16 | socket.htons(0x0800), 3 << 16 | socket.htons(0x0003)  # and priority

_HTB = Struct("III8x")  # version, rate to quantum, default class
_HTB_RATE = Struct("xB6xI")  # link layer, bytes a second
_HTB_CLASS = Struct("III8x")  # after two rates: their bursts in ticks, and the quantum
_HTB_PARAMETERS, _HTB_INIT, _ETHERNET, _TICK_NS = 1, 2, 1, 64

_TBF = Struct("xB6xI12xI8x")  # link layer, bytes a second, depth
_TBF_PARAMETERS, _TBF_BURST, _PLAIN_SHAPER = 1, 6, 0x30000

_HTB_RATES_AND_BURSTS, _TBF_RATES_AND_DEPTH = 32, 28  # how many bytes of the parameters they take

_SELECTOR = Struct("BxB13x")  # flags, how many keys
_KEY = Struct("4s4si4x")  # mask, value, offset
_CLASS, _SELECT, _ACTIONS, _TERMINAL = 1, 5, 7, 1
_MIRRED = Struct("8xi8xiI")  # verdict, what to do, interface
_MIRRED_PARAMETERS, _STOLEN, _REDIRECT = 2, 4, 1


class Match(NamedTuple):
    """Bits of an IP packet, within one aligned word."""

    offset: int
    value: int
    mask: int = 0xFF
    size: int = 1


_ANYTHING = (Match(0, 0, 0),)


def qdisc(kind: str, where: bytes, options: bytes | None = None) -> bytes:
    return _make(_NEW_QDISC, kind, where, options)


def remove_qdisc(index: int, parent: int) -> bytes:
    return request(_DELETE_QDISC, 0, TC_MESSAGE.pack(index, 0, parent, 0))


def classifier(kind: str, where: bytes, options: bytes, flags: int = 0) -> bytes:
    return _make(_NEW_FILTER, kind, where, options, flags)


@cache
def shaper(index: int, rate_bps: int, frame_bytes: int, depth_bytes: int) -> list[bytes]:
    """A FIFO drained at the link's rate. Frames that name the qdisc itself go round it."""
    root = BYPASS_PRIORITY
    htb = attribute(_HTB_INIT, _HTB.pack(3, 10, SHAPED_CLASS - root))
    control = _selection((Match(1, NETWORK_CONTROL_TOS, 0xFC),), root)
    return [
        _make(_NEW_QDISC, "htb", TC_MESSAGE.pack(index, root, ROOT, 0), htb, REPLACE),
        shape(index, rate_bps, frame_bytes),
        fifo(index, depth_bytes),
        classifier("u32", TC_MESSAGE.pack(index, 0, root, _FOR_IP), control),
    ]


def plain_shaper(index: int, rate_bps: int, frame_bytes: int, depth_bytes: int) -> bytes:
    """As `shaper`, with no way round the queue."""
    parameters = _TBF.pack(_ETHERNET, rate_bps // 8, depth_bytes)
    burst = attribute(_TBF_BURST, u32(_burst_bytes(rate_bps, frame_bytes)))
    where = TC_MESSAGE.pack(index, _PLAIN_SHAPER, ROOT, 0)
    return qdisc("tbf", where, attribute(_TBF_PARAMETERS, parameters) + burst)


def fifo(index: int, depth_bytes: int) -> bytes:
    """Make the shaper's queue, or change its depth. It keeps the frames that it holds."""
    where = TC_MESSAGE.pack(index, FIFO, SHAPED_CLASS, 0)
    return qdisc("bfifo", where, u32(depth_bytes))


def shape(index: int, rate_bps: int, frame_bytes: int) -> bytes:
    """Set the shaper's rate. It keeps its queue and its counts."""
    bucket = _bucket(rate_bps, frame_bytes)
    where = TC_MESSAGE.pack(index, SHAPED_CLASS, BYPASS_PRIORITY, 0)
    return _make(_NEW_CLASS, "htb", where, attribute(_HTB_PARAMETERS, bucket))


def has_shape(options: bytes, rate_bps: int, frame_bytes: int) -> bool:
    """Whether an htb class's options have the rates, overheads and bursts that `shape` sets."""
    return attributes(options)[_HTB_PARAMETERS].startswith(
        _bucket(rate_bps, frame_bytes)[:_HTB_RATES_AND_BURSTS]
    )


def has_plain_shape(options: bytes, rate_bps: int, frame_bytes: int, depth_bytes: int) -> bool:
    """Whether a tbf's options have the rate, depth and burst that `plain_shaper` sets."""
    found = attributes(options)[_TBF_PARAMETERS]
    wanted = _TBF.pack(_ETHERNET, rate_bps // 8, depth_bytes)[:_TBF_RATES_AND_DEPTH]
    ticks = int.from_bytes(found[len(wanted) : len(wanted) + 4], sys.byteorder)
    # The kernel turns the burst into ticks with an approximate division.
    same_burst = math.isclose(ticks, _burst_ticks(rate_bps, frame_bytes), rel_tol=1e-6, abs_tol=1)
    return found.startswith(wanted) and same_burst


def join(index: int, to_index: int) -> list[bytes]:
    """Whatever arrives on `index` leaves by `to_index`."""
    ingress = TC_MESSAGE.pack(index, _INGRESS, _INGRESS_PARENT, 0)
    return [qdisc("ingress", ingress, b""), rejoin(index, to_index)]


def rejoin(index: int, to_index: int) -> bytes:
    """Change where a join leads, without losing a frame."""
    return _redirect(index, _JOIN_HANDLE, to_index)


def divert(index: int, to_index: int | None) -> bytes:
    """Take frames from the join, and have them leave by `to_index`; or give them back."""
    if to_index is None:
        return _remove(index, DIVERT_HANDLE)
    return _redirect(index, DIVERT_HANDLE, to_index)


def drop(index: int, on: bool) -> bytes:
    """Keep frames from the join. They go to a stack with no addresses, which discards them."""
    return discard(index, DROP_HANDLE, _ANYTHING, on)


@cache
def discard(index: int, handle: int, matches: tuple[Match, ...], on: bool) -> bytes:
    """As `drop`, for only the frames that meet all `matches`. `handle` is one of SIEVE_HANDLES."""
    return _add(index, handle, _selection(matches)) if on else _remove(index, handle)


def _burst_bytes(rate_bps: int, frame_bytes: int) -> int:
    return max(frame_bytes, rate_bps // 8 // 500)  # 2 ms, to make up for a late timer


def _burst_ticks(rate_bps: int, frame_bytes: int) -> int:
    return _burst_bytes(rate_bps, frame_bytes) * 10**9 // (rate_bps // 8) // _TICK_NS


def _bucket(rate_bps: int, frame_bytes: int) -> bytes:
    ticks = _burst_ticks(rate_bps, frame_bytes)
    return 2 * _HTB_RATE.pack(_ETHERNET, rate_bps // 8) + _HTB_CLASS.pack(ticks, ticks, frame_bytes)


def _redirect(index: int, handle: int, to_index: int) -> bytes:
    parameters = attribute(_MIRRED_PARAMETERS, _MIRRED.pack(_STOLEN, _REDIRECT, to_index))
    mirred = attribute(_KIND, text("mirred")) + attribute(_OPTIONS, parameters)
    return _add(index, handle, _selection(_ANYTHING) + attribute(_ACTIONS, attribute(1, mirred)))


@cache
def _selection(matches: tuple[Match, ...], target: int = 1) -> bytes:
    selector = _SELECTOR.pack(_TERMINAL, len(matches))
    for offset, value, mask, size in matches:
        shift = 8 * (4 - offset % 4 - size)
        words = ((bits << shift).to_bytes(4) for bits in (mask, value & mask))
        selector += _KEY.pack(*words, offset - offset % 4)
    return attribute(_CLASS, u32(target)) + attribute(_SELECT, selector)


def _add(index: int, handle: int, options: bytes) -> bytes:
    where = TC_MESSAGE.pack(index, handle, _INGRESS, _FOR_ALL)
    return classifier("u32", where, options, REPLACE)


def _remove(index: int, handle: int) -> bytes:
    return request(_DELETE_FILTER, 0, TC_MESSAGE.pack(index, handle, _INGRESS, _FOR_ALL))


def _make(what: int, kind: str, where: bytes, options: bytes | None, flags: int = 0) -> bytes:
    body = where + attribute(_KIND, text(kind))
    body += b"" if options is None else attribute(_OPTIONS, options)
    return request(what, CREATE | flags, body)
