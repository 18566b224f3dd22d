"""Stress: faults that leave every link healthy, so that any down verdict is a false alarm."""

from dataclasses import dataclass

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric
from testbed.faults.fault import Action, Fault
from testbed.faults.targets import link_names
from testbed.spec import faults as spec
from testbed.spec import limits


@dataclass(frozen=True)
class Pause(Action):
    effect = "stress"
    kernel_too: bool


@dataclass(frozen=True)
class Burn(Action):
    effect = "stress"
    cores: int | None
    """None for all that the lab has."""


@dataclass(frozen=True)
class Saturate(Action):
    effect = "stress"


def stress(source: spec.Pause | spec.Cpu | spec.Saturate, fabric: Fabric) -> Fault:
    """The fault that `source` repeats, without its times."""
    if isinstance(source, spec.Pause):
        with at_field("node"):
            fabric.node(source.node)
        pause = Pause(kernel_too=source.scope == "node")
        return Fault("pause", source.node, source.scope, whole_node=True, action=pause, group=())
    if isinstance(source, spec.Cpu):
        target = f"cores: {source.cores or 'all'}"
        return Fault("cpu", target, None, action=Burn(source.cores), group=())
    with at_field("links"):
        links = dict.fromkeys(fabric.port(name).link for name in link_names(source.links, fabric))
        frames_per_s = sum(2 * link.rate_bps for link in links) // (8 * fabric.mtu)
        if frames_per_s > limits.SATURATING_FRAMES:
            raise FieldError(
                f"filling these takes {frames_per_s:,} frames a second, past the limit of "
                f"{limits.SATURATING_FRAMES:,}; name fewer links, or lower their rate"
            )
    target = source.links if isinstance(source.links, str) else " ".join(source.links)
    group = tuple(link.name for link in links)
    return Fault("saturate", target, None, action=Saturate(), group=group)
