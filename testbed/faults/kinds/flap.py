"""The fault kind `flap`."""

from collections.abc import Iterator
from typing import Literal

from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, FailureMode, LinkName, TimedFault
from testbed.faults.targets import named_port
from testbed.faults.traits import OUTAGE


class Flap(TimedFault):
    """A link goes down and comes back. With `repeat`, it bounces."""

    kind: Literal["flap"] = "flap"
    link: LinkName
    mode: FailureMode = "carrier"

    family = Family.OUTAGE
    example = '{kind: flap, at: 1s, link: "h0:rail1", duration: 500ms, mode: silent}'
    traits = OUTAGE

    def expand(self, context: Context) -> Iterator[Fault]:
        named_port(self.link, context.fabric, "link")
        return self.at_each_onset(Fault(self.kind, self.link, self.mode), context)
