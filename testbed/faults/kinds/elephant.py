"""The fault kind `elephant`."""

from typing import Literal

from pydantic import Field

from testbed.fabric.graph import Fabric
from testbed.fabric.placement import check_host
from testbed.faults.background_flows import FLOW_TRAITS, BackgroundFlows


class Elephant(BackgroundFlows):
    """One host sends to another as fast as TCP will go."""

    kind: Literal["elephant"] = "elephant"
    sender: str = Field(alias="from")
    """The host that sends."""

    example = "{kind: elephant, at: 1s, from: h0, to: h2, rail: 1, duration: 2s}"
    traits = FLOW_TRAITS

    def sending_hosts(self, fabric: Fabric) -> tuple[str, ...]:
        check_host(self.sender, fabric)
        return (self.sender,)

    def burst(self) -> None:
        return None
