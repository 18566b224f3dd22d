"""A link's cable: two veth pairs, joined in a namespace of their own, the *middle*.

    port ==== middle end --join--> middle end ==== port

Faults act only on the middle. Taking its ends down drops carrier at both ports and leaves their
routes alone, which taking a port down would not. Dropping frames there tells the sender nothing,
as on a real wire.

Faults compose: the cable is in the state of all the cuts that it holds.
"""

from dataclasses import dataclass
from typing import NamedTuple

from testbed.errors import MachineError
from testbed.fabric.graph import Link
from testbed.lab.kernel import requests, state
from testbed.lab.kernel.netlink import Netlink

# Far from any port's index: the kernel batches carrier events, for up to a second, when both
# ends of a veth pair have the same one.
_FIRST_MIDDLE_INDEX = 1_000_000


def middle_index(port_id: int) -> int:
    return _FIRST_MIDDLE_INDEX + port_id


class Cut(NamedTuple):
    mode: str
    side: int
    """The first-named end. A one-way cut drops the frames that leave it."""


class Condition(NamedTuple):
    carrier: bool = True
    dropping: tuple[bool, ...] = (False, False)
    """By the side that the frames leave."""

    def __str__(self) -> str:
        ways = ("nothing", "one way", "both ways")[sum(self.dropping)]
        return f"{'carrier' if self.carrier else 'no carrier'}, dropping {ways}"


@dataclass(frozen=True)
class Jack:
    """A port, and a socket into its node."""

    netlink: Netlink
    ifindex: int


class Cable:
    def __init__(self, link: Link, middle: Netlink, jacks: tuple[Jack, Jack]) -> None:
        self.link = link
        self._middle = middle
        self._jacks = jacks
        self._ends = [middle_index(2 * link.index + side) for side in (0, 1)]
        self._cuts: dict[int, Cut] = {}
        self._condition = Condition()

    def lay(self, frame_bytes: int) -> None:
        """Shape both ports to the link's rate, join them, and bring the link up."""
        for jack in self._jacks:
            shaper = requests.shaper(jack.ifindex, self.link.rate_bps, frame_bytes)
            jack.netlink.execute([*shaper, requests.link_state(jack.ifindex, True)])
        a, b = self._ends
        ups = [requests.link_state(end, True) for end in self._ends]
        self._middle.execute([*requests.join(a, b), *requests.join(b, a), *ups])

    def prepare(self) -> None:
        """Compile every request that a cut can need, so that the cut itself is quick."""
        for end in self._ends:
            for on in (True, False):
                requests.drop(end, on)
                requests.link_state(end, on)

    def cut(self, key: int, cut: Cut) -> None:
        self._cuts[key] = cut
        self._apply()

    def mend(self, key: int) -> None:
        del self._cuts[key]
        self._apply()

    def verify(self) -> None:
        """Read the state back from the kernel. One that did not take effect is an error."""
        carriers = {self._has(state.CARRIER, jack) for jack in self._jacks}
        filters = [state.ingress_filters(self._middle, end) for end in self._ends]
        dropping = tuple(requests.DROP_HANDLE in handles for handles in filters)
        if carriers != {self._condition.carrier} or dropping != self._condition.dropping:
            found = Condition(all(carriers), dropping)
            raise MachineError(f"{self.link.name} should have {self._condition}, but has {found}")

    def running(self) -> bool:
        return all(self._has(state.RUNNING, jack) for jack in self._jacks)

    def sent_bytes(self) -> tuple[int, int]:
        a, b = (state.shaped_bytes(jack.netlink, jack.ifindex) for jack in self._jacks)
        return a, b

    @staticmethod
    def _has(flag: int, jack: Jack) -> bool:
        return bool(state.link_flags(jack.netlink, jack.ifindex) & flag)

    def _apply(self) -> None:
        cuts = set(self._cuts.values())
        modes = {cut.mode for cut in cuts}
        dropping = tuple("silent" in modes or Cut("one-way", side) in cuts for side in (0, 1))
        old, new = self._condition, Condition("carrier" not in modes, dropping)
        changes = [
            requests.drop(end, wanted)
            for end, held, wanted in zip(self._ends, old.dropping, new.dropping, strict=True)
            if wanted != held
        ]
        if new.carrier != old.carrier:
            changes += [requests.link_state(end, new.carrier) for end in self._ends]
        self._middle.execute(changes)
        self._condition = new
