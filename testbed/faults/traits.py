"""What analysis needs to know about a fault kind, beyond what the journal says about each fault.

Analysis asks for a trait and never compares a kind's name, so a new kind needs no change there.
"""

from dataclasses import dataclass
from typing import Literal

from testbed.health.symptoms import Trouble

Method = Literal[
    "detector",
    "carrier",
    "silence",
    "loss",
    "queues",
    "one-way delay",
    "optics",
    "straggler",
    "audit",
    "known-answer",
    "shadow",
    "ecc",
]
"""The methods of monitoring that are scored, in the order in which they are listed."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    trouble: Trouble | None
    """The trouble that a right diagnosis names. None if no trouble describes the fault."""
    trouble_on_node: Trouble | None = None
    """Takes the place of `trouble` when the fault is on a whole node."""
    trouble_when_dead: Trouble | None = None
    """Takes the place of `trouble` when the fault is bad enough to leave its link dead."""
    seen_by: tuple[Method, ...]
    """The methods that are meant to see the fault. It counts towards their recall.

    Leave out those that follow from the fault's action: `detector` and `carrier` are meant to see
    every dead link, `silence` every dead node, and `loss` every black hole.
    """
    healthy_modes: tuple[str, ...] = ()
    """The modes in which the fault has harmed nothing yet, so that there is no culprit to name."""
    sends_traffic: bool = False
    """It sends traffic of its own, so a link's counters cannot show that the job used the link."""
    starves_cpu: bool = False
    """It is meant to starve the lab of CPU, so a starved detector does not invalidate the trial."""
    congests: bool = False
    """It is meant to change the job's throughput, so the summary has its table of throughput."""
    stops_node: bool = False
    """It stops a node's processes, so it can halt a step although no link is dead."""
    corrupts_results: bool = False
    """It can make a training step's result wrong."""
    flaps_while_degraded: bool = False
    """It schedules flaps within a degraded stage. The summary counts that stage as one fault."""

    @property
    def loads_machine(self) -> bool:
        """Whether it uses enough CPU to make the injector late, through no fault of the lab's."""
        return self.sends_traffic or self.starves_cpu


OUTAGE = Traits(trouble="link-down", trouble_on_node="node-down", seen_by=())
"""The traits of a fault that takes either one link or a whole node down."""
