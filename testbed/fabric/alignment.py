"""Keeps a job on its rails when one of its hosts lacks a NIC that the others have.

A job's rail n is each host's port n. So the hosts' ports are put in an order in which the rails
that a job's hosts share come first. A fabric whose hosts have equal NICs is never reordered.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from testbed.fabric.graph import Fabric, Port
from testbed.fabric.ideal import Pattern
from testbed.fabric.rails import cabled_rails
from testbed.fabric.routes import Router


class Misaligned(NamedTuple):
    """A rail of a job whose hosts' ports are not cabled to the same rail of the fabric."""

    rail: int
    ports: list[Port]
    """Each host's own port for this rail."""
    borrowed: list[Port]
    """Other ports that carry this rail's traffic, because their paths are shorter."""


def align(fabric: Fabric, jobs: Iterable[Sequence[str]]) -> Fabric:
    """Reorder each host's ports so that the rails shared by the most jobs come first."""
    if len(set(map(fabric.rails_of, fabric.hosts))) < 2:
        return fabric
    rail_of, jobs_on_rail = cabled_rails(fabric), Counter[int]()
    for hosts in jobs:
        rails = ({rail_of.get(port.id) for port in fabric.ports[host]} for host in hosts)
        jobs_on_rail.update(rail for rail in set.intersection(*rails) if rail is not None)
    if not jobs_on_rail:
        return fabric

    def sort_key(port: Port) -> tuple[int, int]:
        rail = rail_of.get(port.id, fabric.rails)
        return -jobs_on_rail[rail], rail

    ports = {host: sorted(fabric.ports[host], key=sort_key) for host in fabric.hosts}
    if all(ports[host] == fabric.ports[host] for host in ports):
        return fabric
    aligned = fabric.with_ports_in_order(ports)
    aligned.cabled_rails = rail_of
    return aligned


def misaligned(fabric: Fabric, pattern: Pattern) -> Iterator[Misaligned]:
    """Yield each rail of a job whose cabling or routes differ between its hosts."""
    if fabric.is_mesh:
        return
    rail_of, router = cabled_rails(fabric), Router(fabric)
    for rail in range(fabric.rails_shared_by(pattern.hosts)):
        ports = [fabric.ports[host][rail] for host in pattern.hosts]
        exits = (p for a, b in pattern.pairs for p in router.hops(a, b, rail, frozenset()))
        borrowed = [port for port in dict.fromkeys(exits) if port.number != rail]
        if borrowed or len({rail_of[port.id] for port in ports if port.id in rail_of}) > 1:
            yield Misaligned(rail, ports, borrowed)
