"""The fault kind `mtu`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from testbed.errors import FieldError
from testbed.faults.actions import DropOversize
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, LinkName, OpenEndedFault
from testbed.faults.targets import named_port
from testbed.faults.traits import Traits
from testbed.spec.model import Count


class MtuMismatch(OpenEndedFault):
    """A port has a lower MTU than its peer, and silently drops longer packets.

    That port is the first-named end. The link's class is `degraded`, since a link detector is
    right to find it up.
    """

    kind: Literal["mtu"] = "mtu"
    link: LinkName
    mtu: Annotated[Count, Field(ge=68)] = 1500
    """The port's MTU: at least 68, and below the topology's."""

    family = Family.FORWARDING
    example = '{kind: mtu, at: 1s, link: "leaf0:swp1"}'
    traits = Traits(trouble="loss", seen_by=())

    def expand(self, context: Context) -> Iterator[Fault]:
        named_port(self.link, context.fabric, "link")
        if self.mtu >= context.fabric.mtu:
            raise FieldError(f"must be below the topology's mtu of {context.fabric.mtu}", "mtu")
        fault = Fault(self.kind, self.link, "rx", action=DropOversize(self.mtu))
        return self.at_each_onset(fault, context)
