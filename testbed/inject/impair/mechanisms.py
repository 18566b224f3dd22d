"""Chooses the mechanism (netem, BPF or the relay) for an impairment, from those that a machine has.

The choice follows from what the impairment does to frames, so a new fault kind needs no line here.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import get_args

from testbed.errors import MachineError
from testbed.fabric.graph import Fabric, Port
from testbed.faults.actions import Impair, senders
from testbed.faults.fault import Fault
from testbed.faults.quality import Quality
from testbed.spec import limits
from testbed.spec.mechanisms import Means

Lacks = Mapping[Means, str | None]
"""For each mechanism, the reason why a machine cannot use it, or None if it can."""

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
    """For each basic impairment, the best mechanism there is, from the one `wanted` on down."""
    usable = _usable(lacks, wanted)
    ranked = {kind: [means for means in able if means in usable] for kind, able in _ABLE.items()}
    return {kind: found[0] for kind, found in ranked.items() if found}


def best(kind: str, qualities: Sequence[Quality], fabric: Fabric, lacks: Lacks) -> Means | None:
    """The best mechanism that can give all these qualities, or None for the port's own shaper."""
    if any(quality.rate_bps for quality in qualities):
        if any(it != Quality(rate_bps=it.rate_bps, seed=it.seed) for it in qualities):
            raise TypeError(f"{kind} both slows a link and impairs its frames; make it two faults")
        return None
    needs = ["loss"]
    if any(quality.codeword_loss for quality in qualities):
        needs.append("ber")
    if any(quality.delay_ns or quality.jitter_ns or quality.hold_ns for quality in qualities):
        needs.append("delay")
    able = [means for means in get_args(Means) if all(means in _ABLE[need] for need in needs)]
    for means in _usable(lacks, fabric.physical.impair_with):
        if means in able:
            return means
    causes = "; ".join(lacks.get(means) or f"{means} is ruled out" for means in able)
    raise MachineError(f"{kind} cannot be applied here: {causes}")


def _usable(lacks: Lacks, wanted: Means | None) -> list[Means]:
    if wanted and (lack := lacks.get(wanted)):
        raise MachineError(f"topology.impair_with asks for {wanted}, but {lack}; leave it out")
    ranked: tuple[Means, ...] = get_args(Means)
    return [means for means in ranked[ranked.index(wanted or "netem") :] if not lacks.get(means)]


def require(fabric: Fabric, schedule: Iterable[Fault], lacks: Lacks) -> None:
    """Refuse a standing delay or an impairment that such a machine cannot apply."""
    _usable(lacks, fabric.physical.impair_with)
    relayed_until_ns: dict[Port, float] = {}

    def admit(
        kind: str, qualities: list[Quality], ports: Iterable[Port], from_ns: int, to_ns: float
    ) -> None:
        if best(kind, qualities, fabric, lacks) == "relay":
            for port in ports:
                relayed_until_ns[port] = max(to_ns, relayed_until_ns.get(port, 0))
            busy = (port for port, until_ns in relayed_until_ns.items() if until_ns > from_ns)
            _check_load(kind, busy, fabric.mtu)

    if delayed := fabric.physical.delay_ns:
        ports = (port for link in delayed for port in fabric.ends(link))
        admit("delay", [Quality(delay_ns=max(delayed.values()))], ports, 0, inf)
    for fault in schedule:
        if isinstance(fault.action, Impair) and fault.action.levels:
            qualities = [level.quality for level in fault.action.levels]
            admit(fault.kind, qualities, senders(fault, fabric), fault.at_ns, fault.end_ns)


def _check_load(kind: str, ports: Iterable[Port], mtu: int) -> None:
    frames_per_s = sum(port.link.rate_bps for port in ports) // (8 * mtu)
    if frames_per_s > limits.RELAYED_FRAMES:
        raise MachineError(
            f"{kind} needs the relay here, and the links on it can carry {frames_per_s:,} "
            f"frames a second, past the relay's limit of {limits.RELAYED_FRAMES:,}; "
            "lower topology.rate, or run as root on a kernel with sch_netem"
        )
