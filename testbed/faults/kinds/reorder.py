"""The fault kind `reorder`."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from testbed.errors import FieldError
from testbed.fabric.graph import Fabric, Link, Port
from testbed.faults.actions import Impair, senders
from testbed.faults.fault import Fault
from testbed.faults.impairments import FrameDelay, SteadyImpairment
from testbed.faults.quality import Quality
from testbed.faults.traits import Traits
from testbed.spec import limits
from testbed.spec.model import written
from testbed.spec.units import TIME, Ratio, percent


class Reorder(SteadyImpairment):
    """Some frames are held back, and those behind them overtake."""

    kind: Literal["reorder"] = "reorder"
    ratio: Ratio
    """The share of frames that is held back: 0, or at least 0.1%."""
    delay: FrameDelay = written("10ms")
    """How long they are held, from 1us to 1s. Reorderings that overlap in one direction of a link
    must have the same `delay`."""

    example = '{kind: reorder, at: 1s, link: "h0:rail0", ratio: 5%}'
    # No method looks for reordering. The nearest trouble is loss, which TCP can mistake it for.
    traits = Traits(trouble="loss", seen_by=())

    def quality(self, link: Link) -> Quality:
        return Quality(held=self.ratio, hold_ns=self.delay if self.ratio else 0)

    @staticmethod
    def check_together(faults: Sequence[Fault], fabric: Fabric) -> None:
        """One direction of a link can hold frames back for only one length of time."""
        holding: dict[Port, tuple[int, float]] = {}
        for fault in faults:
            levels = fault.action.levels if isinstance(fault.action, Impair) else ()
            if not (levels and (hold_ns := levels[0].quality.hold_ns)):
                continue
            for port in senders(fault, fabric):
                other_ns, until_ns = holding.get(port, (hold_ns, 0))
                if other_ns != hold_ns and until_ns > fault.at_ns:
                    raise FieldError(
                        f"at {TIME.show(fault.at_ns)}, {port.link.name} is already reordered by "
                        f"{TIME.show(other_ns)}; give both the same delay, or end that one first"
                    )
                holding[port] = hold_ns, max(until_ns, fault.end_ns)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if 0 < self.ratio < limits.LEAST_REORDERED:
            least = percent(limits.LEAST_REORDERED)
            raise FieldError(f"{percent(self.ratio)} is below the limit of {least}", "ratio")
        return self
