"""RoCEv2 packets: the base transport header (BTH), the ACK header (AETH) and the invariant CRC.

Only the opcodes of a reliable connection's sends and acknowledgements are known.
"""

import socket
import zlib
from enum import IntEnum
from functools import lru_cache
from struct import Struct
from typing import NamedTuple

UDP_PORT = 4791
PSN_MODULUS = 1 << 24
PATH_MTUS = (256, 512, 1024, 2048, 4096)
HEADER_BYTES = 20 + 8 + 12 + 4
"""What IP, UDP, the BTH and the ICRC add to a packet's payload."""

ACK, SEQUENCE_NAK = 0x1F, 0x60
"""The AETH's syndromes. This ACK says that the responder does not count credits."""

_BTH = Struct("!BBHII")  # opcode, flags, partition, destination queue pair, ACK request and PSN
_IP_AND_UDP = Struct("!BBHHHBBH4s4sHHHH")
_WORD = 4
_MIGRATED, _DEFAULT_PARTITION, _DONT_FRAGMENT = 0x40, 0xFFFF, 0x4000


class Opcode(IntEnum):
    SEND_FIRST = 0
    SEND_MIDDLE = 1
    SEND_LAST = 2
    SEND_LAST_WITH_IMMEDIATE = 3
    SEND_ONLY = 4
    SEND_ONLY_WITH_IMMEDIATE = 5
    ACKNOWLEDGE = 17


STARTS = frozenset((Opcode.SEND_FIRST, Opcode.SEND_ONLY, Opcode.SEND_ONLY_WITH_IMMEDIATE))
CONTINUED = frozenset((Opcode.SEND_FIRST, Opcode.SEND_MIDDLE))
"""The opcodes after which the message has more packets."""

_OPCODES = {opcode.value: opcode for opcode in Opcode}
_EXTENDED = frozenset(
    (Opcode.SEND_LAST_WITH_IMMEDIATE, Opcode.SEND_ONLY_WITH_IMMEDIATE, Opcode.ACKNOWLEDGE)
)


class MalformedError(ValueError):
    """The datagram is not a packet that a reliable connection can take."""


class Packet(NamedTuple):
    opcode: Opcode
    queue_pair: int
    """The number of the queue pair that it is for."""
    psn: int
    ack_request: bool = False
    extension: int | None = None
    """The word after the BTH: a send's immediate data, or an acknowledgement's AETH."""
    payload: bytes = b""

    @property
    def syndrome(self) -> int:
        return (self.extension or 0) >> 24


class Message(NamedTuple):
    data: bytes
    immediate: int | None = None


class Flow(NamedTuple):
    """The fields of the IP and UDP headers that the ICRC covers, and that vary."""

    source: str
    source_port: int
    destination: str
    ip_id: int = 0
    """Linux writes 0 for an unconnected UDP socket that sets Don't Fragment."""


def path_mtu(ip_mtu: int) -> int:
    """The largest RoCE payload that fits in an IP packet of this size, with immediate data."""
    return max(mtu for mtu in PATH_MTUS if mtu + HEADER_BYTES + _WORD <= ip_mtu)


def psn_distance(psn: int, origin: int) -> int:
    """How far `psn` is ahead of `origin`. Half of all PSNs count as behind it, and are negative."""
    return (psn - origin + PSN_MODULUS // 2) % PSN_MODULUS - PSN_MODULUS // 2


def pack(packet: Packet, flow: Flow) -> bytes:
    """The UDP payload that carries a packet."""
    opcode, queue_pair, psn, ack_request, extension, payload = packet
    padding = -len(payload) % _WORD
    flags = _MIGRATED | padding << 4
    header = _BTH.pack(opcode, flags, _DEFAULT_PARTITION, queue_pair, ack_request << 31 | psn)
    if extension is not None:
        header += extension.to_bytes(_WORD)
    body = header + payload + bytes(padding)
    return body + _icrc(body, flow)


def parse(datagram: bytes, flow: Flow) -> Packet:
    if len(datagram) < _BTH.size + _WORD or len(datagram) % _WORD:
        raise MalformedError("it is not a whole number of words, with a BTH and an ICRC")
    body = memoryview(datagram)[:-_WORD]
    if _icrc(body, flow) != datagram[-_WORD:]:
        raise MalformedError("its ICRC is wrong")
    code, flags, partition, queue_pair, psn = _BTH.unpack_from(body)
    if (opcode := _OPCODES.get(code)) is None or flags & 0xF or partition != _DEFAULT_PARTITION:
        raise MalformedError("its opcode, version or partition is unknown")
    start, end = _BTH.size + _WORD * (opcode in _EXTENDED), len(body) - (flags >> 4 & 3)
    if start > end or (opcode is Opcode.ACKNOWLEDGE and start != len(body)):
        raise MalformedError("its length does not fit its opcode")
    extension = int.from_bytes(body[_BTH.size : start]) if opcode in _EXTENDED else None
    fields = queue_pair & 0xFFFFFF, psn % PSN_MODULUS, bool(psn >> 31), extension
    return Packet(opcode, *fields, datagram[start:end])


def _icrc(body: bytes | memoryview, flow: Flow) -> bytes:
    """The BTH's fifth byte counts as all ones, since a switch may set congestion bits in it."""
    crc = zlib.crc32(b"\xff", zlib.crc32(body[:4], _crc_of_headers(flow, len(body) + _WORD)))
    return zlib.crc32(body[5:], crc).to_bytes(_WORD, "little")


@lru_cache(maxsize=1 << 14)
def _crc_of_headers(flow: Flow, udp_payload_bytes: int) -> int:
    """The CRC up to the BTH. InfiniBand's local header and the fields that routers change (type of
    service, time to live and both checksums) count as all ones."""
    udp_bytes = 8 + udp_payload_bytes
    ip = 0x45, 0xFF, 20 + udp_bytes, flow.ip_id, _DONT_FRAGMENT, 0xFF, socket.IPPROTO_UDP, 0xFFFF
    addresses = socket.inet_aton(flow.source), socket.inet_aton(flow.destination)
    udp = flow.source_port, UDP_PORT, udp_bytes, 0xFFFF
    return zlib.crc32(b"\xff" * 8 + _IP_AND_UDP.pack(*ip, *addresses, *udp))
