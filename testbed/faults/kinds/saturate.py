"""The fault kind `saturate`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric, Link
from testbed.faults import actions
from testbed.faults.families import Family
from testbed.faults.fault import Fault, starts_and_ends
from testbed.faults.kind import Context, Links, TimedFault
from testbed.faults.targets import link_names
from testbed.faults.traits import Traits
from testbed.spec import limits


class Saturate(TimedFault):
    """UDP fills links to their rate, and keeps a standing queue both ways.

    Its traffic counts in `carried_bytes`. All the links that are saturated at one time may carry
    at most 60,000 full frames a second.
    """

    kind: Literal["saturate"] = "saturate"
    links: Links = "all"
    """`access` (host to leaf), `fabric` (switch to switch), `all`, or links by name."""

    family = Family.STRESS
    example = "{kind: saturate, at: 1s, duration: 2s, links: fabric}"
    traits = Traits(trouble="congestion", seen_by=("queues", "one-way delay"), sends_traffic=True)

    def expand(self, context: Context) -> Iterator[Fault]:
        fabric = context.fabric
        with at_field("links"):
            links = dict.fromkeys(fabric.port(name).link for name in link_names(self.links, fabric))
            _check_frame_rate(links, fabric)
        target = self.links if isinstance(self.links, str) else " ".join(self.links)
        group = tuple(link.name for link in links)
        fault = Fault(self.kind, target, None, action=actions.Saturate(), group=group)
        return self.at_each_onset(fault, context)

    @staticmethod
    def check_together(faults: Sequence[Fault], fabric: Fabric) -> None:
        filled = Counter[Link]()
        for step, fault in starts_and_ends(
            it for it in faults if isinstance(it.action, actions.Saturate)
        ):
            filled.update({port.link: step for port in fault.ports(fabric)})
            _check_frame_rate(+filled, fabric)


def _check_frame_rate(links: Iterable[Link], fabric: Fabric) -> None:
    frames_per_s = sum(2 * link.rate_bps for link in links) // (8 * fabric.mtu)
    if frames_per_s > limits.SATURATING_FRAMES:
        raise FieldError(
            f"filling these links takes {frames_per_s:,} frames a second, past the limit of "
            f"{limits.SATURATING_FRAMES:,}; name fewer, or lower their rate"
        )
