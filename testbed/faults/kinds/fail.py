"""The fault kind `fail`."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import model_validator

from testbed.errors import FieldError, at_field
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, FailureMode, FaultKind, Onset
from testbed.faults.traits import OUTAGE


class Fail(FaultKind):
    """A link, a switch or a host dies for good."""

    kind: Literal["fail"] = "fail"
    at: Onset
    link: str | None = None
    """The link that dies. Give either this or `node`."""
    node: str | None = None
    """The node that dies. It loses all its links, and its software stops."""
    mode: FailureMode = "carrier"

    family = Family.OUTAGE
    example = "{kind: fail, at: 2s, node: spine0}"
    traits = OUTAGE

    def expand(self, context: Context) -> Iterator[Fault]:
        whole_node = self.node is not None
        fault = Fault(self.kind, self.node or self.link or "", self.mode, self.at, None, whole_node)
        with at_field("node" if whole_node else "link"):
            fault.ports(context.fabric)
        yield fault

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.link is None) == (self.node is None):
            raise FieldError("give either link or node")
        return self
