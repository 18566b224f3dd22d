"""The fault kind `duplicate`."""

from typing import Literal

from testbed.fabric.graph import Link
from testbed.faults.impairments import SteadyImpairment
from testbed.faults.quality import Quality
from testbed.faults.traits import Traits
from testbed.spec.units import Ratio


class Duplicate(SteadyImpairment):
    """Some frames arrive twice."""

    kind: Literal["duplicate"] = "duplicate"
    ratio: Ratio
    """The share of frames that is duplicated."""

    example = '{kind: duplicate, at: 1s, link: "h0:rail0", ratio: 5%}'
    # No method looks for duplicates. The nearest trouble is loss, which TCP can mistake them for.
    traits = Traits(trouble="loss", seen_by=())

    def quality(self, link: Link) -> Quality:
        return Quality(duplicate=self.ratio)
