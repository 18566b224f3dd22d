"""One node's packet socket for clock probes, which go through its ports' data queues.

The kernel timestamps a probe as it leaves a port and as it arrives, so this process adds no delay.
"""

import socket
from collections.abc import Iterator
from contextlib import suppress

from testbed.detect.wire import DESTINATION
from testbed.fabric.graph import ETHERNET_HEADER, Port
from testbed.linux import timestamps
from testbed.runtime.site import Site

ETHERTYPE = 0x88B6  # IEEE 802's second local experimental type; the detectors use the first
PAYLOAD_BYTES = 46
FRAME_BYTES = ETHERNET_HEADER + PAYLOAD_BYTES

# The kernel grants what its own limit allows. Probes that wait at one port count against it, and
# must not keep the others from sending.
_BUFFER_BYTES = 4 << 20
_DEPARTURES = int(socket.MSG_ERRQUEUE)


class ProbeSocket:
    def __init__(self, site: Site, node: str) -> None:
        self._by_name = {site.ifname[port.id]: port for port in site.fabric.ports[node]}
        self._address = {
            port: (name, ETHERTYPE, 0, 0, DESTINATION) for name, port in self._by_name.items()
        }
        with site.namespaces[node].entered():
            # One socket for all ports, since closing one waits for an RCU grace period.
            kind = socket.SOCK_DGRAM | socket.SOCK_NONBLOCK
            self._socket = socket.socket(socket.AF_PACKET, kind, socket.htons(ETHERTYPE))
        for buffer in (socket.SO_SNDBUF, socket.SO_RCVBUF):
            self._socket.setsockopt(socket.SOL_SOCKET, buffer, _BUFFER_BYTES)
        timestamps.enable_rx(self._socket)
        timestamps.enable_tx(self._socket)

    def send(self, port: Port, payload: bytes) -> None:
        """A port with no carrier or a full queue refuses the probe, which is then lost."""
        with suppress(OSError):
            self._socket.sendto(payload, self._address[port])

    def departures(self) -> Iterator[tuple[bytes, int]]:
        """Each sent payload and its wall time. A cable's own devices repeat each one later."""
        for frame, wall_ns, _ in self._waiting(_DEPARTURES):
            yield frame[ETHERNET_HEADER:], wall_ns

    def arrivals(self) -> Iterator[tuple[bytes, int, Port]]:
        """Each received payload, its wall time, and the port that it came in by."""
        for payload, wall_ns, address in self._waiting(0):
            if port := self._by_name.get(address[0]):
                yield payload, wall_ns, port

    def close(self) -> None:
        self._socket.close()

    def _waiting(self, flags: int) -> Iterator[tuple[bytes, int, tuple[str, ...]]]:
        with suppress(BlockingIOError):
            while True:
                data, ancillary, _, address = self._socket.recvmsg(
                    FRAME_BYTES, timestamps.ANCILLARY_BYTES, flags
                )
                yield data, timestamps.wall_ns(ancillary[0][2]), address
