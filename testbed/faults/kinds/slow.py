"""The fault kind `slow`."""

from typing import Annotated, Literal

from testbed.errors import FieldError
from testbed.fabric.graph import Link
from testbed.faults.impairments import SteadyImpairment
from testbed.faults.quality import Quality
from testbed.faults.traits import Traits
from testbed.spec import limits
from testbed.spec.units import RATE, Rate


class Slow(SteadyImpairment):
    """The link runs below its rated speed.

    The port sends from the same queue as before, and control frames still bypass that queue.
    """

    kind: Literal["slow"] = "slow"
    rate: Annotated[Rate, RATE.between(limits.RATE_BPS[0], limits.SIMULATED.rate_bps)]
    """The speed that it runs at: at least 100kbit, and below the link's own rate."""

    example = '{kind: slow, at: 1s, link: "h0:rail0", rate: 5Mbit}'
    traits = Traits(trouble="slow-link", seen_by=("queues", "one-way delay", "optics"))

    def quality(self, link: Link) -> Quality:
        if self.rate >= link.rate_bps:
            message = f"must be below the rate of {link.name} ({RATE.show(link.rate_bps)})"
            raise FieldError(message, "rate")
        return Quality(rate_bps=self.rate)
