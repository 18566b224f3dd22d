"""A fabric's physical layer: delay, link training, debounce, queues and optical wear."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from testbed.errors import FieldError, at_field
from testbed.spec import limits

if TYPE_CHECKING:
    from testbed.fabric.graph import Fabric, Link, Port
    from testbed.spec.mechanisms import Mechanism
    from testbed.spec.physical import EcnThreshold, PhysicalLayer


class Queueing(NamedTuple):
    """A port's queue, in bytes. None leaves a setting as it would otherwise be."""

    depth: int | None = None
    ecn: EcnThreshold | None = None

    @property
    def marks(self) -> bool:
        return isinstance(self.ecn, int)


@dataclass(frozen=True)
class Physical:
    """The physical settings. A time of zero or a default queue is left out."""

    delay_ns: dict[Link, int] = field(default_factory=dict)
    training_ns: dict[Link, int] = field(default_factory=dict)
    debounce_ns: dict[Port, int] = field(default_factory=dict)
    impair_with: Mechanism | None = None
    queues: dict[Port, Queueing] = field(default_factory=dict)
    catch_up_ns: int = 0
    """How much idle time a port may make up for in a burst, if more than its shaper's usual."""


def apply_physical_layer(fabric: Fabric, spec: PhysicalLayer) -> Fabric:
    """Set a fabric's physical layer, and add the longest delay to its round-trip time."""
    ports = [port for link in fabric.links for port in fabric.ends(link)]
    debounce_ns = dict.fromkeys(ports, spec.debounce)
    for name, settings in (spec.ports or {}).items():
        with at_field("ports", name):
            port = fabric.port(name)
        if settings.debounce is not None:
            debounce_ns[port] = settings.debounce
    fabric.physical = Physical(
        _by_link(fabric, spec, "delay") | fabric.physical.delay_ns,
        _by_link(fabric, spec, "training"),
        {port: time_ns for port, time_ns in debounce_ns.items() if time_ns},
        spec.impair_with,
        _queues(fabric, spec),
    )
    fabric.round_trip_ns += 2 * max(fabric.physical.delay_ns.values(), default=0)
    return fabric


def check_depth(depth: int | None, fabric: Fabric, *path: str) -> None:
    if depth is not None and depth < fabric.frame_bytes:
        from testbed.spec.units import SIZE  # a lab's processes start faster without pydantic

        message = f"{SIZE.show(depth)} does not hold one full frame of {fabric.frame_bytes:,} bytes"
        raise FieldError(f"{message}; raise it, or lower topology.mtu", *path)


def _queues(fabric: Fabric, spec: PhysicalLayer) -> dict[Port, Queueing]:
    """Each port's queue. A host's models its NIC, and drops or marks only if `ports` says so."""
    check_depth(spec.queue, fabric, "queue")
    switched = [
        port for node in filter(fabric.forwards, fabric.nodes) for port in fabric.ports[node]
    ]
    queues = dict.fromkeys(switched, Queueing(spec.queue, spec.ecn))
    for name, settings in (spec.ports or {}).items():
        check_depth(settings.queue, fabric, "ports", name, "queue")
        depth, ecn = queues.get(port := fabric.port(name), Queueing())
        queues[port] = Queueing(settings.queue or depth, settings.ecn or ecn)
    return {port: queue for port, queue in queues.items() if queue.depth or queue.marks}


def _by_link(fabric: Fabric, spec: PhysicalLayer, key: str) -> dict[Link, int]:
    exceptions: dict[Link, int] = {}
    for name, settings in (spec.ports or {}).items():
        link, time_ns = fabric.port(name).link, getattr(settings, key)
        if time_ns is not None and exceptions.setdefault(link, time_ns) != time_ns:
            raise FieldError(f"{link.name} already has another {key}", "ports", name, key)
    times_ns = dict.fromkeys(fabric.links, getattr(spec, key)) | exceptions
    return {link: time_ns for link, time_ns in times_ns.items() if time_ns}


class Wear(NamedTuple):
    """How far an optical module has degraded. Wear from several causes adds up."""

    ber: tuple[float, ...] = (0.0,) * limits.LANES
    dimming_db: tuple[float, ...] = (0.0,) * limits.LANES
    extra_bias: tuple[float, ...] = (0.0,) * limits.LANES
    """The rise in laser bias current, as a share of day one's."""
    heat_c: float = 0
    uncorrectables_per_s: float = 0
