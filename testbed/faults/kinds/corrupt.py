"""The fault kind `corrupt`."""

from typing import Literal

from testbed.fabric.graph import Link
from testbed.faults.impairments import SteadyImpairment
from testbed.faults.quality import Quality
from testbed.faults.traits import Traits
from testbed.spec.units import Ratio


class Corrupt(SteadyImpairment):
    """Frames arrive damaged, and fail the frame check sequence.

    They are discarded whole, as a port would discard them. No damaged byte reaches a node, so on
    the wire this measures as `loss` does. Corruption that passes the check is not modelled.
    """

    kind: Literal["corrupt"] = "corrupt"
    ratio: Ratio
    """The share of frames that is damaged."""

    example = '{kind: corrupt, at: 1s, link: "h0:rail0", ratio: 1%}'
    traits = Traits(trouble="loss", trouble_when_dead="link-down", seen_by=("loss",))

    def quality(self, link: Link) -> Quality:
        return Quality(loss=self.ratio)
