"""The base class of host faults: defects in a host's accelerator, which leave links healthy."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import AfterValidator

from testbed.errors import FieldError, at_field, did_you_mean, quote
from testbed.fabric.graph import Fabric
from testbed.fabric.placement import check_host
from testbed.faults.actions import GpuDefect
from testbed.faults.families import Family
from testbed.faults.fault import Fault, starts_and_ends
from testbed.faults.kind import Context, OpenEndedFault
from testbed.faults.traits import Traits
from testbed.spec.limits import GPU_DEFECTS
from testbed.spec.units import Ratio

CORRUPTION_TRAITS = Traits(
    trouble="corruption", seen_by=("audit", "known-answer", "shadow"), corrupts_results=True
)


def above_zero(amount: float) -> float:
    if not amount:
        raise ValueError("must be above zero")
    return amount


PositiveRatio = Annotated[Ratio, AfterValidator(above_zero)]


class HostFault(OpenEndedFault):
    """`testbed.jobs.train.accelerator` gives each kind of defect its behaviour."""

    family = Family.HOST

    node: str
    """One of the training job's hosts or spares."""

    @abstractmethod
    def defect(self, seed: int) -> GpuDefect:
        """The defect for one onset. `seed` is for the accelerator's own random choices."""

    def expand(self, context: Context) -> Iterator[Fault]:
        self._check_node(context)
        stream = context.random_stream(self.kind, self.node, self.at)
        for at_ns in self.onsets(context):
            action, times = self.defect(stream.getrandbits(64)), (at_ns, self.duration)
            yield Fault(
                self.kind, self.node, None, *times, whole_node=True, action=action, group=()
            )

    @staticmethod
    def check_together(faults: Sequence[Fault], fabric: Fabric) -> None:
        in_force = Counter[str]()
        for step, fault in starts_and_ends(it for it in faults if isinstance(it.action, GpuDefect)):
            in_force[host := fault.target] += step
            if in_force[host] > GPU_DEFECTS:
                message = f"past the limit of {GPU_DEFECTS} faults at once in {host}'s accelerator"
                raise FieldError(f"{message}; give them a duration")

    def _check_node(self, context: Context) -> None:
        if not context.trainers:
            raise FieldError(
                f"{self.kind} acts on what a training job computes, "
                "so it needs a campaign with `workload: train`"
            )
        with at_field("node"):
            check_host(self.node, context.fabric)
            if self.node not in context.trainers:
                hint = did_you_mean("", context.trainers)
                raise FieldError(f"{quote(self.node)} is neither in the job nor a spare; {hint}")


class GradientFault(HostFault):
    """A host fault that changes one element of a gradient."""

    ratio: PositiveRatio | None = None
    """The share of the host's gradients that are affected. By default only the next one is."""
