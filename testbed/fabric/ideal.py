"""The wire's ideal: the time that a ring all-reduce would take if only the links mattered."""

from collections import defaultdict
from functools import lru_cache

from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import Router

_IP_AND_TCP_HEADERS = 52  # with timestamps


@lru_cache(maxsize=1)  # a job's ideal step and its links both ask
def ring_flows(fabric: Fabric, hosts: tuple[str, ...]) -> dict[Port, float]:
    """How many flows leave by each port, with a ring on each rail and a perfect spread."""
    router = Router(fabric)
    flows: dict[Port, float] = defaultdict(float)
    for rail in range(fabric.rails):
        for sender, receiver in zip(hosts, [*hosts[1:], hosts[0]], strict=True):
            for port, share in router.spread(sender, router.addresses.of(receiver, rail)).items():
                flows[port] += share
    return flows


def ideal_step_ns(fabric: Fabric, size_bytes: int, hosts: tuple[str, ...] = ()) -> int:
    """With full frames, and the fabric to itself. The ring is of all hosts by default."""
    hosts = hosts or tuple(fabric.hosts)
    flows = ring_flows(fabric, hosts)
    payload_bits = 8 * size_bytes / fabric.rails * 2 * (len(hosts) - 1) / len(hosts)
    framing = fabric.frame_bytes / (fabric.mtu - _IP_AND_TCP_HEADERS)
    # One flow takes one path, so a link that it may take must have time for all of it.
    seconds_per_bit = max(max(load, 1) / port.link.rate_bps for port, load in flows.items())
    # A sum goes twice round its ring, less two hops, however fast the links are.
    delays_ns = (load * fabric.physical.delay_ns.get(port.link, 0) for port, load in flows.items())
    flight_ns = sum(delays_ns) / fabric.rails * 2 * (len(hosts) - 1) / len(hosts)
    return round(max(1e9 * payload_bits * framing * seconds_per_bit, flight_ns))
