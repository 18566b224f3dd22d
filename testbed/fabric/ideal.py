"""The ideal step time: how long a collective would take if only the links limited it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations

from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import Dead, Router
from testbed.spec.collectives import COLLECTIVES

_IP_AND_TCP_HEADERS = 52  # with timestamps


@dataclass(frozen=True)
class Pattern:
    """A collective's traffic pattern: which host sends to which, on each rail."""

    hosts: tuple[str, ...]
    collective: str = "allreduce"

    @property
    def pairs(self) -> list[tuple[str, str]]:
        if COLLECTIVES[self.collective].all_pairs:
            return list(permutations(self.hosts, 2))
        return list(zip(self.hosts, [*self.hosts[1:], self.hosts[0]], strict=True))

    @property
    def sent(self) -> float:
        """The bytes that a host sends in a step, as a multiple of the collective's size."""
        passes = COLLECTIVES[self.collective].passes
        return passes * (len(self.hosts) - 1) / len(self.hosts)

    def loads(
        self, router: Router, rail: int | None, dead: Dead = frozenset()
    ) -> dict[Port, float]:
        """How many hosts' worth of one rail's traffic leaves by each port, if perfectly spread."""
        loads: dict[Port, float] = defaultdict(float)
        for sender, receiver in (pairs := self.pairs):
            address = router.addresses.of(receiver, rail)
            for port, share in router.spread(sender, address, dead).items():
                loads[port] += share * len(self.hosts) / len(pairs)
        return loads


@lru_cache(maxsize=32)  # each job's ideal step, links and queues all ask
def healthy_loads(fabric: Fabric, pattern: Pattern) -> dict[Port, float]:
    """Each port's load in a healthy fabric, summed over the rails that the hosts share."""
    router = Router(fabric)
    loads: dict[Port, float] = defaultdict(float)
    for rail in range(fabric.rails_shared_by(pattern.hosts)):
        for port, load in pattern.loads(router, rail).items():
            loads[port] += load
    return loads


def ideal_step_ns(
    fabric: Fabric, size_bytes: int, pattern: Pattern | None = None, framing: float | None = None
) -> int:
    """With full frames, and the fabric to itself. By default, compute hosts' all-reduce.

    `framing` is a full frame's size over its payload's, which by default is that of TCP.
    """
    pattern = pattern or Pattern(tuple(fabric.compute_hosts))
    rails = fabric.rails_shared_by(pattern.hosts)
    loads, flow = healthy_loads(fabric, pattern), len(pattern.hosts) / len(pattern.pairs)
    payload_bits = 8 * size_bytes / rails * pattern.sent
    framing = framing or fabric.frame_bytes / (fabric.mtu - _IP_AND_TCP_HEADERS)
    # One flow takes one path, so a link that it may take must have time for all of it.
    seconds_per_bit = max(max(load, flow) / port.link.rate_bps for port, load in loads.items())
    # Each pass goes round the ring, less one hop, however fast the links are.
    delays_ns = (load * fabric.physical.delay_ns.get(port.link, 0) for port, load in loads.items())
    flight_ns = sum(delays_ns) / rails * pattern.sent * flow
    return round(max(1e9 * payload_bits * framing * seconds_per_bit, flight_ns))
