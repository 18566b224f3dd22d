"""Which mechanism carries out which impairment, given what a machine has."""

from collections.abc import Iterable, Mapping
from math import inf
from typing import get_args

from testbed.errors import MachineError
from testbed.fabric.graph import Fabric, Port
from testbed.faults.actions import Impair, senders
from testbed.faults.fault import Fault
from testbed.spec import limits
from testbed.spec.mechanisms import Means

Lacks = Mapping[Means, str | None]
"""Why a machine cannot use a mechanism, where it cannot."""

# netem treats frames of every length alike, which bit errors do not; and BPF cannot hold a frame.
# `slow` is not here: it is the port's own shaper at a lower rate.
_ABLE: dict[str, tuple[Means, ...]] = {
    "loss": ("netem", "bpf", "relay"),
    "corrupt": ("netem", "bpf", "relay"),
    "duplicate": ("netem", "bpf", "relay"),
    "delay": ("netem", "relay"),
    "reorder": ("netem", "relay"),
    "ber": ("bpf", "relay"),
}


def choose(lacks: Lacks, wanted: Means | None = None) -> dict[str, Means]:
    """For each kind, the best mechanism there is, from the one `wanted` on down."""
    if wanted and (lack := lacks.get(wanted)):
        raise MachineError(f"topology.impair_with asks for {wanted}, but {lack}; leave it out")
    ranked: tuple[Means, ...] = get_args(Means)
    usable = [means for means in ranked[ranked.index(wanted or "netem") :] if not lacks.get(means)]
    best = {kind: [means for means in able if means in usable] for kind, able in _ABLE.items()}
    return {kind: found[0] for kind, found in best.items() if found}


def require(fabric: Fabric, schedule: Iterable[Fault], lacks: Lacks) -> None:
    """Refuse a standing delay or an impairment that such a machine cannot apply."""
    chosen = choose(lacks, fabric.physical.impair_with)
    relayed_until_ns: dict[Port, float] = {}

    def admit(kind: str, ports: Iterable[Port], from_ns: int, to_ns: float) -> None:
        if kind not in chosen:
            causes = "; ".join(lacks.get(means) or f"{means} is ruled out" for means in _ABLE[kind])
            raise MachineError(f"{kind} cannot be applied here: {causes}")
        if chosen[kind] == "relay":
            for port in ports:
                relayed_until_ns[port] = max(to_ns, relayed_until_ns.get(port, 0))
            busy = (port for port, until_ns in relayed_until_ns.items() if until_ns > from_ns)
            _check_load(kind, busy, fabric.mtu)

    if delayed := fabric.physical.delay_ns:
        admit("delay", (port for link in delayed for port in fabric.ends(link)), 0, inf)
    for fault in schedule:
        if isinstance(fault.action, Impair) and fault.action.levels and fault.kind in _ABLE:
            admit(fault.kind, senders(fault, fabric), fault.at_ns, fault.end_ns)


def _check_load(kind: str, ports: Iterable[Port], mtu: int) -> None:
    frames_per_s = sum(port.link.rate_bps for port in ports) // (8 * mtu)
    if frames_per_s > limits.RELAYED_FRAMES:
        raise MachineError(
            f"{kind} needs the relay here, and the links on it can carry {frames_per_s:,} "
            f"frames a second, past the relay's limit of {limits.RELAYED_FRAMES:,}; "
            "lower topology.rate, or run as root on a kernel with sch_netem"
        )
