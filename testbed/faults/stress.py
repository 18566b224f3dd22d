"""Stress: faults that leave every link healthy, so that any down verdict is a false alarm."""

from collections import Counter
from collections.abc import Iterable

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric, Link
from testbed.faults.actions import CpuLoad, Pause, Saturate
from testbed.faults.fault import Fault
from testbed.faults.targets import link_names
from testbed.spec import faults as spec
from testbed.spec import limits

_USUAL_CORES = 8  # what "all" counts as towards the limit, so that a plan holds on any machine


def stress(source: spec.Pause | spec.Cpu | spec.Saturate, fabric: Fabric) -> Fault:
    """The fault that `source` repeats, without its times."""
    if isinstance(source, spec.Pause):
        with at_field("node"):
            fabric.node(source.node)
        pause = Pause(kernel_too=source.scope == "node")
        return Fault("pause", source.node, source.scope, whole_node=True, action=pause, group=())
    if isinstance(source, spec.Cpu):
        target = f"cores: {source.cores or 'all'}"
        return Fault("cpu", target, None, action=CpuLoad(source.cores), group=())
    with at_field("links"):
        links = dict.fromkeys(fabric.port(name).link for name in link_names(source.links, fabric))
        _check_frames(links, fabric)
    target = source.links if isinstance(source.links, str) else " ".join(source.links)
    group = tuple(link.name for link in links)
    return Fault("saturate", target, None, action=Saturate(), group=group)


def check_load(faults: Iterable[Fault], fabric: Fabric) -> None:
    """The limits hold for all that are in force together."""
    loads = [fault for fault in faults if isinstance(fault.action, CpuLoad | Saturate)]
    changes = [(t_ns, sign, f) for f in loads for t_ns, sign in ((f.at_ns, 1), (f.end_ns, -1))]
    loops, filled = 0, Counter[Link]()
    for _, sign, fault in sorted(changes, key=lambda change: change[:2]):
        if isinstance(fault.action, CpuLoad):
            loops += sign * (fault.action.cores or _USUAL_CORES)
            if loops > limits.BUSY_CORES:
                raise FieldError(f"past the limit of {limits.BUSY_CORES} busy loops at once")
        else:
            filled.update({port.link: sign for port in fault.ports(fabric)})
            _check_frames(+filled, fabric)


def _check_frames(links: Iterable[Link], fabric: Fabric) -> None:
    frames_per_s = sum(2 * link.rate_bps for link in links) // (8 * fabric.mtu)
    if frames_per_s > limits.SATURATING_FRAMES:
        raise FieldError(
            f"filling these links takes {frames_per_s:,} frames a second, past the limit of "
            f"{limits.SATURATING_FRAMES:,}; name fewer, or lower their rate"
        )
