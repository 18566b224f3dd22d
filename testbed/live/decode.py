"""A captured frame as one line, in the fabric's own names."""

import scapy.layers.inet  # noqa: F401 - it binds IP, TCP and UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet

from testbed.errors import printable
from testbed.fabric.addresses import mac_address
from testbed.fabric.graph import ETHERNET_HEADER, Fabric
from testbed.scapy import Control, LinkState


class Decoder:
    def __init__(self, fabric: Fabric) -> None:
        ports = [port for ports in fabric.ports.values() for port in ports]
        self._by_address = {mac_address(port).hex(":"): port.node for port in ports}
        self._by_id = {port.id: f"{port.node}:{port.name}" for port in ports}

    def __call__(self, data: bytes) -> tuple[str, str]:
        """Who sent it, and what it says."""
        if len(data) <= ETHERNET_HEADER:
            return "?", "a frame with no payload"
        frame = Ether(data)
        return self._by_address.get(frame.src, frame.src), printable(self._say(frame.payload))

    def _say(self, packet: Packet) -> str:
        if not isinstance(packet, Control):
            return str(packet.summary())
        if isinstance(news := packet.payload, LinkState) and news.port in self._by_id:
            return news.mysummary().replace(f"port {news.port}", self._by_id[news.port])
        if type(news).__module__ == Control.__module__:
            return str(news.mysummary())
        return str(packet.sprintf("protocol %protocol%, version %version%: not understood"))
