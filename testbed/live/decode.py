"""Describes a captured frame in one line, with the fabric's own names for nodes and ports."""

from collections.abc import Callable
from typing import NamedTuple, Self

from scapy.contrib.bfd import BFD
from scapy.contrib.roce import AETH, BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet

from testbed.errors import printable
from testbed.fabric.addresses import mac_address
from testbed.fabric.graph import ETHERNET_HEADER, Fabric
from testbed.scapy import Control, LinkState
from testbed.text.durations import format_duration
from testbed.transport.roce import packets
from testbed.transport.roce.packets import Flow, Opcode

_UDP_HEADER, _BTH_BYTES, _WORD, _BFD_BYTES = 8, 12, 4, 24
_WITH_IMMEDIATE = (Opcode.SEND_LAST_WITH_IMMEDIATE, Opcode.SEND_ONLY_WITH_IMMEDIATE)
_BFD_FLAGS = {"P": "poll", "F": "final", "D": "demand", "A": "authenticated"}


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
        if isinstance(packet, IP) and isinstance(udp := packet.payload, UDP) and udp.dport in _UDP:
            name, describe = _UDP[udp.dport]
            says = describe(_Datagram.of(packet))
            return f"{name} {packet.src}:{udp.sport} > {packet.dst} {says}"
        if not isinstance(packet, Control):
            return str(packet.summary())
        if isinstance(message := packet.payload, LinkState) and message.port in self._by_id:
            return message.mysummary().replace(f"port {message.port}", self._by_id[message.port])
        if type(message).__module__ == Control.__module__:
            return str(message.mysummary())
        return str(packet.sprintf("protocol %protocol%, version %version%: not understood"))


class _Datagram(NamedTuple):
    flow: Flow
    captured: bytes
    length: int
    """What the UDP header gives for the payload. A snap length may have left less in `captured`."""

    @classmethod
    def of(cls, ip: IP) -> Self:
        udp = ip.payload
        length = max(0, udp.len - _UDP_HEADER)
        captured = udp.original[_UDP_HEADER:][:length]
        return cls(Flow(ip.src, udp.sport, ip.dst, ip.id), captured, length)

    def too_short(self) -> str:
        return f"too short to read: {len(self.captured)} of {self.length} bytes"


def _roce(datagram: _Datagram) -> str:
    """Scapy reads the headers, since it does so whether or not the ICRC is there and is right."""
    flow, captured, length = datagram
    if len(captured) < _BTH_BYTES + _WORD:
        return datagram.too_short()
    bth = BTH(captured[:_BTH_BYTES] + bytes(_WORD))  # Scapy takes the last word for the ICRC
    extension = captured[_BTH_BYTES : _BTH_BYTES + _WORD]
    place = f"qp {bth.dqpn} psn {bth.psn}" + " ack-request" * bth.ackreq
    payload_bytes = max(0, length - _BTH_BYTES - bth.padcount - _WORD)
    name = bth.sprintf("%opcode%").removeprefix("RC_")
    if bth.opcode == Opcode.ACKNOWLEDGE:
        aeth = AETH(extension)
        says = f"{_acknowledgement(aeth.syndrome)} {place} msn {aeth.msn}"
    elif bth.opcode in _WITH_IMMEDIATE:
        says = f"{name} {place} immediate 0x{extension.hex()} {max(0, payload_bytes - _WORD)} bytes"
    elif bth.opcode <= Opcode.SEND_ONLY:
        says = f"{name} {place} {payload_bytes} bytes"
    else:
        says = f"opcode {name} {place}"
    if len(captured) == length:
        try:
            packets.parse(captured, flow)
        except packets.MalformedError as error:
            return f"{says} [{error}]"
    return says


def _acknowledgement(syndrome: int) -> str:
    if syndrome <= packets.ACK:
        return "ACK"
    return "SEQUENCE_NAK" if syndrome == packets.SEQUENCE_NAK else f"NAK syndrome {syndrome:#04x}"


def _bfd(datagram: _Datagram) -> str:
    # The shortest snap length cuts into the last word, which is the echo interval.
    if datagram.length < _BFD_BYTES or len(datagram.captured) < _BFD_BYTES - _WORD:
        return datagram.too_short()
    bfd = BFD(datagram.captured[:_BFD_BYTES].ljust(_BFD_BYTES, b"\0"))
    if bfd.version != 1:
        return f"version {bfd.version}: not understood"
    words = [bfd.sprintf("%sta%")]
    if bfd.diag:
        words.append(bfd.sprintf("(%diag%)"))
    words += [name for flag, name in _BFD_FLAGS.items() if getattr(bfd.flags, flag)]
    words.append(f"my {bfd.my_discriminator:#010x} your {bfd.your_discriminator:#010x}")
    intervals_us = {"tx": bfd.min_tx_interval, "rx": bfd.min_rx_interval}
    if bfd.echo_rx_interval and len(datagram.captured) >= _BFD_BYTES:
        intervals_us["echo"] = bfd.echo_rx_interval
    words += [f"{name} {format_duration(us * 1000, 'exact')}" for name, us in intervals_us.items()]
    return " ".join([*words, f"multiplier {bfd.detect_mult}"])


def _bfd_echo(datagram: _Datagram) -> str:
    """RFC 5880 leaves an echo's contents to its sender, so there are no fields to show."""
    return f"{datagram.length} bytes"


_UDP: dict[int, tuple[str, Callable[[_Datagram], str]]] = {  # by destination port
    packets.UDP_PORT: ("RoCE", _roce),
    3784: ("BFD", _bfd),
    4784: ("BFD multihop", _bfd),
    3785: ("BFD echo", _bfd_echo),
}
