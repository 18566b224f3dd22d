"""The nodes' own clocks: the truth about them, and the probes from which it is estimated.

Time zero is taken off every clock's readings alike, which changes no offset and no drift.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from testbed.journal.event import Event


def reference(links: Iterable[tuple[str, str]]) -> str:
    """The node that keeps true time, from the two nodes of every link."""
    return min(map(min, links))


@dataclass(frozen=True)
class Clock(Event):
    """The truth: at `t_ns` this node's clock is `offset_ns` ahead, and it gains `drift_ppm`."""

    type = "clock"
    node: str
    offset_ns: int
    drift_ppm: float

    def reading(self, t_ns: int) -> int:
        """What this clock shows at a true time."""
        return t_ns + self.offset_ns + round((t_ns - self.t_ns) * self.drift_ppm / 1e6)


@dataclass(frozen=True)
class Probes(Event):
    """Probes that `sender` put on a link. Each stamp is on the clock of the node that took it."""

    type = "probes"
    link: str
    sender: str
    sent_ns: list[int]
    """For each probe that arrived, when it was handed to the port's queue."""
    left_ns: list[int]
    """When it left that queue for the cable; as `sent_ns` if the sender did not see that."""
    received_ns: list[int]
    lost_ns: list[int]
    """When each lost probe was sent."""

    def __post_init__(self) -> None:
        if not len(self.sent_ns) == len(self.left_ns) == len(self.received_ns):
            raise ValueError("sent_ns, left_ns and received_ns must be equally long")

    def since(self, zero_ns: int) -> "Probes":
        return replace(
            self,
            t_ns=self.t_ns - zero_ns,
            sent_ns=[ns - zero_ns for ns in self.sent_ns],
            left_ns=[ns - zero_ns for ns in self.left_ns],
            received_ns=[ns - zero_ns for ns in self.received_ns],
            lost_ns=[ns - zero_ns for ns in self.lost_ns],
        )
