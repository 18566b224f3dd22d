"""A flow, which is one queue pair's data, and a stage: the flows of a lane that send together."""

from dataclasses import dataclass, field
from typing import NamedTuple

from testbed.fabric.graph import ETHERNET_HEADER
from testbed.jobs.settings import JobSettings
from testbed.sim.agenda import NEVER_NS
from testbed.sim.forwarding import Path
from testbed.transport.roce import packets

OVERHEAD_BYTES = ETHERNET_HEADER + packets.HEADER_BYTES
ACK_BYTES = OVERHEAD_BYTES + 4
PACKETS_AN_ACK = 4


class Loss(NamedTuple):
    """What a lossy path does to a queue pair. Each chance is for one packet."""

    gap: float
    """The chance that a packet is the first of a gap."""
    resent: float
    """The packets that go-back-N sends again for each gap."""
    wait: float
    """The chance that no NAK mends a gap, or that a whole window's ACKs are lost."""
    failed_retry: float
    tail: float
    """The chance that a transfer's last packet is lost, which nothing follows."""


@dataclass(eq=False, slots=True)
class Flow:
    stage: "Stage"
    rank: int
    index: int
    """Which of its connection's queue pairs it is."""
    sender: str
    receiver: str
    rail: int
    """The rail whose NICs carry it. It is its lane's, unless it has been moved."""
    out: Path = Path((), False)  # noqa: RUF009
    back: Path = Path((), False)  # noqa: RUF009
    usual: tuple[Path, Path] | None = None
    delivers: bool = True
    """Its data gets to the receiver."""
    is_whole: bool = True
    """Its ACKs come back too."""
    loss: Loss | None = None
    counted: tuple[int, int] = (0, 0)
    """Its stage's bytes and packets when the ports' counters last took account of it."""
    naks: float = 0
    """Those that its losses have drawn, and that are not yet in the journal."""
    waits_at: int = NEVER_NS
    tail_lost_in: int = NEVER_NS
    """The packet of its stage, and the transfer, at which a loss will leave it to its timer."""


@dataclass(eq=False)
class Stage:
    """A ring has one stage for all its phases. An all-to-all has one for each."""

    job: JobSettings
    rail: int
    distance: int
    phases: range
    window_bytes: int
    """Of one queue pair."""
    flows: list[Flow] = field(default_factory=list)
    broken: dict[Flow, None] = field(default_factory=dict)
    lossy: dict[Flow, None] = field(default_factory=dict)
    delay_ns: int = 0
    """The sum over its flows of their paths' delays."""
    transfers: int = 0
    done: tuple[int, int] = (0, 0)
    """The bytes on the wire and the packets that each flow sent in those transfers."""
    row: tuple[int, int] = (1, 1)
    """The same for one phase of the present transfer."""
    position: float = 0
    """How many phases of the present transfer its lane has been through."""

    @property
    def latency_ns(self) -> float:
        return self.delay_ns / len(self.flows)

    @property
    def sent(self) -> tuple[int, int]:
        """The bytes and the packets of each flow so far."""
        phases = min(max(0, self.position - self.phases.start), len(self.phases))
        return self.done[0] + int(phases * self.row[0]), self.done[1] + int(phases * self.row[1])
