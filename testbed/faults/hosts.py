"""Faults of a host's accelerator. They leave every link healthy."""

from collections import Counter
from collections.abc import Collection, Iterable

from testbed.errors import FieldError, at_field, did_you_mean, quote
from testbed.fabric.graph import Fabric
from testbed.fabric.placement import check_host
from testbed.faults.actions import GpuDefect
from testbed.faults.fault import Fault
from testbed.spec.hosts import BitFlip, Ecc, HostFault, Miscompute, Nan, Straggler
from testbed.spec.limits import GPU_DEFECTS

_DAY_S = 24 * 3600


def defect(source: HostFault, fabric: Fabric, trainers: Collection[str], seed: int) -> Fault:
    """The fault that `source` repeats, without its times."""
    if not trainers:
        raise FieldError(
            f"{source.kind} acts on what a training job computes, "
            "so it needs a campaign with `workload: train`"
        )
    with at_field("node"):
        check_host(source.node, fabric)
        if source.node not in trainers:
            hint = did_you_mean("", trainers)
            raise FieldError(f"{quote(source.node)} is neither in the job nor a spare; {hint}")
    match source:
        case Straggler():
            spoil = GpuDefect(seed, amount=source.factor)
        case BitFlip():
            spoil = GpuDefect(seed, amount=source.bit, ratio=source.ratio or 0)
        case Nan() | Miscompute():
            spoil = GpuDefect(seed, ratio=source.ratio or 0)
        case Ecc():
            spoil = GpuDefect(seed, amount=source.rate / _DAY_S)
    return Fault(source.kind, source.node, None, whole_node=True, action=spoil, group=())


def check_defects(faults: Iterable[Fault], fabric: Fabric) -> None:
    defects = [fault for fault in faults if isinstance(fault.action, GpuDefect)]
    changes = [(t, sign, f.target) for f in defects for t, sign in ((f.at_ns, 1), (f.end_ns, -1))]
    in_force = Counter[str]()
    for _, sign, host in sorted(changes):
        in_force[host] += sign
        if in_force[host] > GPU_DEFECTS:
            message = f"past the limit of {GPU_DEFECTS} faults at once in {host}'s accelerator"
            raise FieldError(f"{message}; give them a duration")
