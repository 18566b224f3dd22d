"""The fault kind `swap`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from pydantic import Field

from testbed.errors import FieldError
from testbed.fabric.graph import Fabric, Link
from testbed.faults.actions import SwapCables
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, LinkName, OpenEndedFault
from testbed.faults.targets import named_port
from testbed.faults.traits import Traits
from testbed.spec.units import TIME


class Swap(OpenEndedFault):
    """The first-named ends of two cables are in each other's ports.

    Carrier stays up, but both links count as dead. A link can be in one swap at a time.
    """

    kind: Literal["swap"] = "swap"
    link: LinkName
    other: str = Field(alias="with")
    """The other link."""

    family = Family.FORWARDING
    example = '{kind: swap, at: 1s, link: "h0:rail0", with: "h0:rail1"}'
    traits = Traits(trouble="miswired", seen_by=())

    def expand(self, context: Context) -> Iterator[Fault]:
        one = named_port(self.link, context.fabric, "link")
        if one.link is named_port(self.other, context.fabric, "with").link:
            raise FieldError("this is the same cable; name another", "with")
        names = (self.link, self.other)
        fault = Fault(self.kind, " with ".join(names), None, action=SwapCables(), group=names)
        return self.at_each_onset(fault, context)

    @staticmethod
    def check_together(faults: Sequence[Fault], fabric: Fabric) -> None:
        by_link: dict[Link, list[Fault]] = defaultdict(list)
        for fault in faults:
            for port in fault.ports(fabric) if isinstance(fault.action, SwapCables) else ():
                by_link[port.link].append(fault)
        for link, swaps in by_link.items():
            for earlier, later in pairwise(swaps):
                if later.at_ns < earlier.end_ns:
                    when = TIME.show(later.at_ns)
                    raise FieldError(f"{link.name} is still swapped at {when}; end that swap first")
