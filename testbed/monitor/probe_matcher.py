"""Matches each clock probe's departure with its arrival, as a collector of both records would.

It does no I/O. It is given true times, and reports them only as readings of the nodes' own clocks.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from struct import Struct

from testbed.fabric.graph import Port
from testbed.journal import Clock, Probes
from testbed.monitor.probe_socket import PAYLOAD_BYTES

LOSS_TIMEOUT_NS = 3_000_000_000
"""A probe that takes longer is lost."""

_FINAL_TIMEOUT_NS = 100_000_000
_PAYLOAD = Struct(f"!Iq{PAYLOAD_BYTES - 12}x")  # port id, and the sender's reading


@dataclass(slots=True)
class _Probe:
    port: Port
    sent_ns: int
    left_ns: int | None = None


class ProbeMatcher:
    def __init__(self, clocks: Mapping[str, Clock]) -> None:
        self._clocks = clocks
        self._in_flight: dict[bytes, _Probe] = {}
        self._arrived: dict[Port, list[tuple[int, int, int]]] = defaultdict(list)
        self._longest_ns: dict[Port, int] = defaultdict(int)

    def send(self, port: Port, t_ns: int) -> bytes:
        """Register a new probe, and return its payload."""
        payload = _PAYLOAD.pack(port.id, self._clocks[port.node].reading(t_ns))
        self._in_flight[payload] = _Probe(port, t_ns)
        return payload

    def on_departure(self, payload: bytes, t_ns: int) -> None:
        """Record when a probe left its port. Only the first timestamp counts."""
        if (probe := self._in_flight.get(payload)) and probe.left_ns is None:
            probe.left_ns = t_ns

    def on_arrival(self, payload: bytes, t_ns: int, at: Port) -> None:
        """Record an arrival, unless it is a duplicate, is damaged, or came by another link."""
        if (probe := self._in_flight.get(payload)) and at.id == probe.port.id ^ 1:
            del self._in_flight[payload]
            port, sent_ns = probe.port, probe.sent_ns
            left_ns = sent_ns if probe.left_ns is None else probe.left_ns
            self._arrived[port].append((sent_ns, left_ns, t_ns))
            self._longest_ns[port] = max(self._longest_ns[port], t_ns - sent_ns)

    def collect(self, t_ns: int, *, last: bool = False) -> Iterator[Probes]:
        """The probes that have arrived or been lost since the previous call, by port.

        The `last` call cannot wait any longer, so it counts a probe as lost if it is well overdue
        for its port.
        """
        lost: dict[Port, list[int]] = defaultdict(list)
        for payload, probe in list(self._in_flight.items()):
            overdue_ns = _FINAL_TIMEOUT_NS + 2 * self._longest_ns[probe.port]
            if t_ns - probe.sent_ns > (
                min(overdue_ns, LOSS_TIMEOUT_NS) if last else LOSS_TIMEOUT_NS
            ):
                lost[probe.port].append(self._in_flight.pop(payload).sent_ns)
        arrived, self._arrived = self._arrived, defaultdict(list)
        for port in sorted(arrived.keys() | lost.keys(), key=lambda port: port.id):
            near, far = self._clocks[port.node].reading, self._clocks[port.neighbour].reading
            yield Probes(
                t_ns,
                port.link.name,
                port.node,
                [near(sent_ns) for sent_ns, _, _ in arrived[port]],
                [near(left_ns) for _, left_ns, _ in arrived[port]],
                [far(received_ns) for _, _, received_ns in arrived[port]],
                [near(sent_ns) for sent_ns in lost[port]],
            )
