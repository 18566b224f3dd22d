"""A stage that impairs frames with tc netem.

netem's own `reorder` lets frames skip its whole delay, which would undo a delay on the same link.
So delay, jitter and held frames all go into its table of delays, and one is drawn for each frame.
"""

import errno
import struct
from array import array
from dataclasses import replace
from functools import lru_cache

from testbed.errors import MachineError
from testbed.faults.quality import Quality
from testbed.inject.impair.divert import Divert
from testbed.linux import tc
from testbed.linux.netlink import Netlink, attribute, attributes, request
from testbed.linux.port_state import TC_MESSAGE

_DELETE_QDISC, _GET_QDISC = 37, 38
_ECHO = 0x8
_HANDLE, _ROOT, _LOOPBACK = 0x10000, 0xFFFFFFFF, 1
_OPTIONS = 2
_DELAY_TABLE, _LOSS, _LATENCY, _JITTER, _SEED, _GILBERT_ELLIOTT = 2, 5, 10, 11, 14, 2
_BASICS = struct.Struct("4xI4x4xI4x")  # the queue's limit, and the chance of a duplicate
_TABLE_SIZE, _TABLE_UNIT, _TABLE_REACH = 16384, 8192, 3
_SHORTEST_FRAME_BITS = 8 * 34
_SPARE_FRAMES = 100_000  # for control frames, which the link's rate does not bound


def unavailable(middle: Netlink) -> str | None:
    """Why this kernel cannot be used, or None if it can."""
    where = TC_MESSAGE.pack(_LOOPBACK, _HANDLE, _ROOT, 0)
    try:
        middle.execute([_setting(_LOOPBACK, _options(Quality(), 0))])
    except OSError as error:
        return "this kernel has no sch_netem" if error.errno == errno.ENOENT else str(error)
    middle.execute([request(_DELETE_QDISC, 0, where)])
    return None


class Netem:
    def __init__(self, divert: Divert, rate_bps: int) -> None:
        self.divert, self._rate_bps = divert, rate_bps
        self._may_hold_frames = self._blocked = False
        self.set(Quality())

    @property
    def mechanism(self) -> str:
        return "netem, seeded" if _SEED in attributes(self._read(), _BASICS.size) else "netem"

    def prepare(self, quality: Quality) -> None:
        _options(quality, self._rate_bps)

    def set(self, quality: Quality) -> None:
        """Frames that are on their way keep the times that they were given."""
        self._quality, self._options = quality, _options(quality, self._rate_bps)
        self._may_hold_frames |= bool(quality.delay_ns or quality.jitter_ns or quality.hold_ns)
        self.divert.middle.execute([_setting(self.divert.entrance, self._options)])

    def cut(self) -> None:
        if self._may_hold_frames and not self._blocked:
            self.divert.block(True)
            self._blocked = True

    def finish_cut(self) -> None:
        """netem gives its frames up only when it is removed, which waits for the other cores.

        The new one gets the next seed, or the same frames would be lost after every cut.
        """
        if self._blocked:
            where = TC_MESSAGE.pack(self.divert.entrance, _HANDLE, _ROOT, 0)
            self.divert.middle.execute([request(_DELETE_QDISC, 0, where)])
            self._may_hold_frames = self._blocked = False
            self.set(replace(self._quality, seed=(self._quality.seed + 1) % 2**64))
            self.divert.block(False)

    def verify(self) -> None:
        if _essentials(self._read()) != _essentials(self._options):
            raise MachineError("netem did not take the settings that it was given")

    def _read(self) -> bytes:
        where = TC_MESSAGE.pack(self.divert.entrance, _HANDLE, _ROOT, 0)
        (reply,) = self.divert.middle.execute([request(_GET_QDISC, _ECHO, where)])
        return attributes(reply.body, TC_MESSAGE.size)[_OPTIONS]


def _setting(index: int, options: bytes) -> bytes:
    return tc.qdisc("netem", TC_MESSAGE.pack(index, _HANDLE, _ROOT, 0), options)


@lru_cache(maxsize=256)
def _options(quality: Quality, rate_bps: int) -> bytes:
    """The queue has room for all that the link can send within the longest delay, twice over."""
    spread_ns, bursts = quality.jitter_ns + quality.hold_ns, quality.bursts
    in_flight = rate_bps * (quality.delay_ns + spread_ns) // 10**9 // _SHORTEST_FRAME_BITS
    chances = (bursts.begin, bursts.end, 1 - quality.loss_in_burst, quality.loss)
    chain = attribute(_GILBERT_ELLIOTT, struct.pack("4I", *map(_of_32_bits, chances)))
    unit_ns = -(-spread_ns // _TABLE_REACH)
    return (
        _BASICS.pack(min(2 * in_flight + _SPARE_FRAMES, 2**31), _of_32_bits(quality.duplicate))
        + attribute(_LOSS, chain)
        + attribute(_LATENCY, struct.pack("q", quality.delay_ns))
        + attribute(_JITTER, struct.pack("q", unit_ns))
        + attribute(_SEED, struct.pack("Q", quality.seed))  # older kernels pass over it
        + (attribute(_DELAY_TABLE, _table(quality, unit_ns)) if unit_ns else b"")
    )


def _table(quality: Quality, unit_ns: int) -> bytes:
    """netem's distribution table: equally likely departures from the base delay."""
    held, table = round(quality.held * _TABLE_SIZE), array("h")
    jitter = quality.jitter_ns * _TABLE_UNIT / unit_ns
    for count, centre in ((_TABLE_SIZE - held, 0), (held, quality.hold_ns * _TABLE_UNIT / unit_ns)):
        table.extend([round(centre + jitter * ((2 * n + 1) / count - 1)) for n in range(count)])
    return table.tobytes()


def _essentials(options: bytes) -> tuple[object, ...]:
    more = attributes(options, _BASICS.size)
    return _BASICS.unpack_from(options), *(more.get(key) for key in (_LOSS, _LATENCY, _JITTER))


def _of_32_bits(chance: float) -> int:
    return round(chance * (2**32 - 1))
