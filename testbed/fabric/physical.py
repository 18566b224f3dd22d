"""How a fabric's cables and ports behave. By default they are ideal: everything is instant."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from testbed.errors import FieldError, at_field

if TYPE_CHECKING:
    from testbed.fabric.graph import Fabric, Link, Port
    from testbed.spec.physical import Means, PhysicalLayer


@dataclass(frozen=True)
class Physical:
    """Only the times above zero are listed."""

    delay_ns: dict[Link, int] = field(default_factory=dict)
    training_ns: dict[Link, int] = field(default_factory=dict)
    debounce_ns: dict[Port, int] = field(default_factory=dict)
    impair_with: Means | None = None


def equip(fabric: Fabric, spec: PhysicalLayer) -> Fabric:
    """Give a fabric its physical layer, and have its detectors allow for the longest delay."""
    ports = [port for link in fabric.links for port in fabric.ends(link)]
    debounce_ns = dict.fromkeys(ports, spec.debounce)
    for name, settings in (spec.ports or {}).items():
        with at_field("ports", name):
            port = fabric.port(name)
        if settings.debounce is not None:
            debounce_ns[port] = settings.debounce
    fabric.physical = Physical(
        _by_link(fabric, spec, "delay"),
        _by_link(fabric, spec, "training"),
        {port: time_ns for port, time_ns in debounce_ns.items() if time_ns},
        spec.impair_with,
    )
    fabric.round_trip_ns += 2 * max(fabric.physical.delay_ns.values(), default=0)
    return fabric


def _by_link(fabric: Fabric, spec: PhysicalLayer, key: str) -> dict[Link, int]:
    exceptions: dict[Link, int] = {}
    for name, settings in (spec.ports or {}).items():
        link, time_ns = fabric.port(name).link, getattr(settings, key)
        if time_ns is not None and exceptions.setdefault(link, time_ns) != time_ns:
            raise FieldError(f"{link.name} already has another {key}", "ports", name, key)
    times_ns = dict.fromkeys(fabric.links, getattr(spec, key)) | exceptions
    return {link: time_ns for link, time_ns in times_ns.items() if time_ns}
