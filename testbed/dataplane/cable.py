"""A link's cable: two veth pairs, joined in a namespace of their own, the *middle*.

    port ==== middle end --join--> middle end ==== port

Faults act only on the middle. Taking its ends down drops carrier at both ports and leaves their
routes alone, which taking a port down would not. Dropping frames there tells the sender nothing,
as on a real wire.

Faults compose: the cable is in the state of all the cuts that it holds. The frames that no cut
drops can be diverted, each way apart, through the stages of `testbed.inject.impair`.

The kernel searches one machine-wide list whenever it makes or removes a place for filters, and a
cable has six. So the cables of a very large lab start *light*, with none.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from testbed.dataplane.fastpath import FastPath
from testbed.dataplane.shaper import Shaper
from testbed.errors import MachineError
from testbed.fabric.graph import Link
from testbed.linux import attach, link_requests, port_state, tc
from testbed.linux.netlink import Batch, Netlink

# Far from any port's index: the kernel batches carrier events, for up to a second, when both
# ends of a veth pair have the same one. It is even, for the splice.
_FIRST_MIDDLE_INDEX = 1_000_000


def middle_index(port_id: int) -> int:
    return _FIRST_MIDDLE_INDEX + port_id


class Cut(NamedTuple):
    mode: str
    side: int
    """The first-named end. A one-way cut drops the frames that leave it, and a one-end cut
    takes its carrier."""


class Condition(NamedTuple):
    """Each by side. For frames, that is the side that they leave."""

    carrier: tuple[bool, ...] = (True, True)
    dropping: tuple[bool, ...] = (False, False)
    diverted: tuple[bool, ...] = (False, False)

    def __str__(self) -> str:
        carrier = ("no carrier", "carrier at one end", "carrier")[sum(self.carrier)]
        ways = ("nothing", "one way", "both ways")
        return (
            f"{carrier}, dropping {ways[sum(self.dropping)]}, impairing {ways[sum(self.diverted)]}"
        )


@dataclass(frozen=True)
class CableEnd:
    """A port, and a socket into its node."""

    netlink: Netlink
    ifindex: int
    programs: set[attach.Attached] = field(default_factory=set)
    """The BPF programs that the lab has put on the port."""


class Cable:
    def __init__(
        self, link: Link, middle: Netlink, express: FastPath, jacks: tuple[CableEnd, CableEnd]
    ) -> None:
        self.link = link
        self._middle, self._express = middle, express
        self.jacks = jacks
        self._ends = [middle_index(2 * link.index + side) for side in (0, 1)]
        self._destinations = self._ends[::-1]
        self._cuts: dict[Hashable, Cut] = {}
        self._diversions: list[int | None] = [None, None]
        self._watched = False
        self._unrecorded_hooks: set[tuple[int, int]] = set()
        self._shut: set[int] = set()
        """The sides whose ports are administratively down."""
        self.deleted: set[int] = set()
        """The sides whose ports were deleted. The cable is then dead, and ignores faults."""
        self._condition = Condition()

    def lay(self, frame_bytes: int, batch: Batch, *, light: bool) -> None:
        """Shape both ports to the link's rate, join them, and bring the link up."""
        self._light = light
        self.usual_depth_bytes = max(128 * frame_bytes, self.link.rate_bps // 8 // 20)  # 50 ms
        shape = self.link.rate_bps, frame_bytes, self.usual_depth_bytes
        self.shapers = [Shaper(jack.netlink, jack.ifindex, *shape) for jack in self.jacks]
        for jack, shaper in zip(self.jacks, self.shapers, strict=True):
            shaper.light = light
            batch.add(jack.netlink, *shaper.requests())
        if light:
            batch.add(self._middle, *self._express.splicing(self._ends, True))
        else:
            self._join(batch)
        for jack, end in zip(self.jacks, self._ends, strict=True):
            batch.add(jack.netlink, link_requests.link_state(jack.ifindex, True))
            batch.add(self._middle, link_requests.link_state(end, True))

    def equip(self) -> None:
        """Make a light cable whole, for a fault or a tap. The frames in its queues are lost."""
        if self._light and not self.deleted:
            for shaper in self.shapers:
                shaper.light = False
                shaper.rebuild()
            self._join(batch := Batch())
            batch.add(self._middle, *self._express.splicing(self._ends, False))
            batch.execute()
            self._light = False

    def watch(self) -> None:
        """Expect changes by hand: a port that is administratively down stops being an error."""
        self._watched = True
        while self._unrecorded_hooks:
            self.record_programs(*self._unrecorded_hooks.pop())

    def record_programs(self, side: int, hook: int) -> None:
        """Record the BPF programs on a hook of this side's port as the lab's own.

        Reading them imports pyroute2, which could make a trial's first fault late. Only a watched
        cable needs them, so the reading waits for `watch`.
        """
        if not self._watched:
            self._unrecorded_hooks.add((side, hook))
            return
        jack = self.jacks[side]
        found = attach.attached(jack.netlink, jack.ifindex, hook)
        jack.programs.update(program for program in found if program.program_id)

    def cut(self, key: Hashable, cut: Cut) -> None:
        self._cuts[key] = cut
        self._apply()

    def mend(self, *keys: Hashable) -> None:
        self._cuts = {key: cut for key, cut in self._cuts.items() if key not in keys}
        self._apply()

    def follow_port(self, side: int, *, up: bool) -> None:
        """While a port is administratively down it sends no signal, so its peer has no carrier."""
        if up == (side in self._shut):
            self._shut ^= {side}
            self._apply()

    def destroy(self, side: int) -> None:
        """This side's port has been deleted, and its middle end with it."""
        self.deleted.add(side)
        with suppress(OSError):  # the other port may have been deleted too
            self._middle.execute([link_requests.link_state(self._ends[1 - side], False)])

    def destination(self, side: int) -> int:
        """The middle end by which the frames from this side leave."""
        return self._destinations[side]

    def reconnect(self, side: int, to_end: int) -> None:
        """Have the frames from this side leave by any cable's middle end."""
        if self.deleted:
            return
        self._middle.execute([tc.rejoin(self._ends[side], to_end)])
        self._destinations[side] = to_end
        self._set_express()

    def divert(self, side: int, entrance: int | None) -> None:
        """Send the frames from this side to a device in the middle, or else straight across."""
        if entrance != self._diversions[side] and not self.deleted:
            self._middle.execute([tc.divert(self._ends[side], entrance)])
            self._diversions[side] = entrance
            diverted = tuple(index is not None for index in self._diversions)
            self._condition = self._condition._replace(diverted=diverted)
            self._set_express()

    def set_rate(self, side: int, rate_bps: int | None) -> None:
        """Have this side's port send at a rate, or else at the link's own."""
        jack, rate_bps = self.jacks[side], rate_bps or self.link.rate_bps
        if rate_bps != self.shapers[side].rate_bps and side not in self.deleted:
            self.shapers[side].set_rate(rate_bps)
            if port_state.shaped_rate_bps(jack.netlink, jack.ifindex) != rate_bps // 8 * 8:
                raise MachineError(f"{self.link.name} did not take its new rate")

    def verify(self) -> None:
        """Read the state back from the kernel. One that did not take effect is an error."""
        if not self.deleted and (found := self._read()) != (wanted := self._condition):
            self._condition = found._replace(diverted=wanted.diverted)  # so a retry starts from it
            raise MachineError(f"{self.link.name} should have {wanted}, but has {found}")

    def running(self) -> bool:
        return all(self._has(port_state.RUNNING, jack) for jack in self.jacks)

    @staticmethod
    def _has(flag: int, jack: CableEnd) -> bool:
        return bool(port_state.link_flags(jack.netlink, jack.ifindex) & flag)

    def _read(self) -> Condition:
        filters = [port_state.filters(self._middle, end) for end in self._ends]
        return Condition(
            tuple(map(self._gives_carrier, (0, 1))),
            tuple(tc.DROP_HANDLE in handles for handles in filters),
            tuple(tc.DIVERT_HANDLE in handles for handles in filters),
        )

    def _gives_carrier(self, side: int) -> bool:
        """A port that is administratively down shows no carrier, so its middle end must tell."""
        flags = port_state.link_flags(self.jacks[side].netlink, self.jacks[side].ifindex)
        if flags & port_state.UP or not self._watched:
            return bool(flags & port_state.CARRIER)
        return bool(port_state.link_flags(self._middle, self._ends[side]) & port_state.UP)

    def _join(self, batch: Batch) -> None:
        a, b = self._ends
        batch.add(self._middle, *tc.join(a, b), *tc.join(b, a), *self._express.attaching([a, b]))
        self._set_express()

    def _apply(self) -> None:
        if self.deleted:
            return
        cuts = set(self._cuts.values())
        modes = {cut.mode for cut in cuts}
        lost = "silent" in modes or "one-end" in modes
        dark = {cut.side for cut in cuts if cut.mode == "one-end"} | {1 - s for s in self._shut}
        old = self._condition
        new = old._replace(
            carrier=tuple("carrier" not in modes and side not in dark for side in (0, 1)),
            dropping=tuple(lost or Cut("one-way", side) in cuts for side in (0, 1)),
        )
        self._condition = new
        self._set_express()
        changes = [
            change(end, wanted)
            for change, before, after in (
                (tc.drop, old.dropping, new.dropping),
                (link_requests.link_state, old.carrier, new.carrier),
            )
            for end, held, wanted in zip(self._ends, before, after, strict=True)
            if wanted != held
        ]
        try:
            self._middle.execute(changes)
        except OSError:
            self._condition = self._read()  # so that a retry starts from what is there
            raise

    def _set_express(self) -> None:
        perfect = self._condition == Condition()
        for side, dropping in enumerate(self._condition.dropping):
            exit_end = self._destinations[side] if perfect else None
            self._express.set(self._ends[side], exit_end, dropping)
