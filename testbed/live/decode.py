"""Describes a captured frame in one line, with the fabric's own names for nodes and ports."""

import scapy.layers.inet  # noqa: F401 - the import teaches Scapy IP, TCP and UDP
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
        """The node that sent the frame, and a summary of its payload."""
        if len(data) <= ETHERNET_HEADER:
            return "?", "a frame with no payload"
        frame = Ether(data)
        return self._by_address.get(frame.src, frame.src), printable(self._summarise(frame.payload))

    def _summarise(self, packet: Packet) -> str:
        if not isinstance(packet, Control):
            return str(packet.summary())
        if isinstance(message := packet.payload, LinkState) and message.port in self._by_id:
            return message.mysummary().replace(f"port {message.port}", self._by_id[message.port])
        if type(message).__module__ == Control.__module__:
            return str(message.mysummary())
        return str(packet.sprintf("protocol %protocol%, version %version%: not understood"))
