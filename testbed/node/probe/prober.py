"""One host's UDP probes: it sends on the paths that start there, and counts those that arrive."""

import socket
from contextlib import suppress
from struct import Struct

from testbed.detect.machine import ProbeMesh
from testbed.detect.probe_paths import probe_paths
from testbed.fabric.addresses import dotted, probe_address
from testbed.fabric.graph import ETHERNET_HEADER
from testbed.linux import fib
from testbed.linux.netlink import Netlink
from testbed.linux.port_state import NETWORK_CONTROL_TOS
from testbed.node.runtime import Usage
from testbed.runtime.site import Site

_PROBE = Struct("!HB")  # directed path, flow
_PORT, _FIRST_SOURCE_PORT = 862, 640
_IP_AND_UDP_HEADERS = 28
_RECEIVE_BUFFER = 4 << 20  # the kernel grants what its own limit allows


class Prober:
    def __init__(self, site: Site, host: str, mesh: ProbeMesh) -> None:
        paths = list(enumerate(probe_paths(site.fabric).directed))
        arriving = [number for number, path in paths if path[-1].neighbour == host]
        with site.namespaces[host].entered():
            fib.add_local_routes(Netlink(), map(probe_address, arriving))
            self.socket = _udp(_PORT)
            # Source ports are even, like those that Linux gives to outgoing connections.
            senders = [_udp(_FIRST_SOURCE_PORT + 2 * flow) for flow in range(mesh.flows)]
        full_size = site.fabric.mtu - _IP_AND_UDP_HEADERS
        self._probes = [
            (
                sender,
                _PROBE.pack(number, flow).ljust(0 if flow else full_size, b"\0"),
                (dotted(probe_address(number)), _PORT),
                len(path),
            )
            for number, path in paths
            if path[0].node == host
            for flow, sender in enumerate(senders)
        ]
        self.probes_per_round = len(self._probes)
        self._misses, self._rounds = mesh.misses, 0
        self._flows = [(number, flow) for number in arriving for flow in range(mesh.flows)]
        self.restart()

    def restart(self) -> None:
        self._never_received = set(self._flows)
        self._missed = dict.fromkeys(self._flows, 0)
        """For each flow, the rounds since its last probe arrived."""

    @property
    def ready(self) -> bool:
        """Whether a probe has arrived on every flow."""
        return not self._never_received

    def usage(self) -> Usage:
        """The frames and bytes sent so far. A probe counts once on each link that it crosses."""
        headers = _IP_AND_UDP_HEADERS + ETHERNET_HEADER
        frames = sum(hops for *_, hops in self._probes)
        sent_bytes = sum(hops * (len(payload) + headers) for _, payload, _, hops in self._probes)
        return Usage(self._rounds * frames, self._rounds * sent_bytes)

    def end_round(self) -> set[int]:
        """Returns the directed paths on which some flow has lost too many probes in a row."""
        self.receive()
        failed = {number for (number, _), missed in self._missed.items() if missed >= self._misses}
        self._missed = {flow: missed + 1 for flow, missed in self._missed.items()}
        return failed

    def send(self) -> None:
        self._rounds += 1
        for sender, payload, to, _ in self._probes:
            with suppress(OSError):  # the probe is lost, as on a wire
                sender.sendto(payload, to)

    def receive(self) -> None:
        with suppress(BlockingIOError):
            for _ in range(4 * len(self._flows)):
                payload = self.socket.recv(_PROBE.size).ljust(_PROBE.size, b"\xff")
                if (flow := _PROBE.unpack(payload)) in self._missed:
                    self._missed[flow] = 0
                    self._never_received.discard(flow)


def _udp(port: int) -> socket.socket:
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    udp.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, NETWORK_CONTROL_TOS)
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
    udp.bind(("0.0.0.0", port))
    return udp
