"""RoCEv2 packets: the base transport header (BTH), the ACK header (AETH) and the invariant CRC.

Only the opcodes of a reliable connection's sends and acknowledgements are known.
"""

from enum import IntEnum
from functools import lru_cache
from ipaddress import IPv4Address
from struct import Struct
from typing import NamedTuple
from zlib import crc32

UDP_PORT = 4791
PSN_MODULUS = 1 << 24
PATH_MTUS = (256, 512, 1024, 2048, 4096)
HEADER_BYTES = 20 + 8 + 12 + 4
"""What IP, UDP, the BTH and the ICRC add to a packet's payload."""

ACK, SEQUENCE_NAK = 0x1F, 0x60
"""The AETH's syndromes. This ACK says that the responder does not count credits."""

_BTH = Struct("!BBHII")  # opcode, flags, partition, destination queue pair, ACK request and PSN
_EXTENDED_BTH = Struct("!BBHIII")
_IP_AND_UDP = Struct("!BBHHHBBH4s4sHHHH")
_WORD = 4
_CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes that end with their own CRC-32
_MIGRATED, _DEFAULT_PARTITION, _DONT_FRAGMENT, _UDP = 0x40, 0xFFFF, 0x4000, 17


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

_EXTENDED = (Opcode.SEND_LAST_WITH_IMMEDIATE, Opcode.SEND_ONLY_WITH_IMMEDIATE, Opcode.ACKNOWLEDGE)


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
    if padding := -len(payload) % _WORD:
        payload += bytes(padding)
    flags, sequence = _MIGRATED | padding << 4, ack_request << 31 | psn
    if extension is None:
        header = _BTH.pack(opcode, flags, _DEFAULT_PARTITION, queue_pair, sequence)
    else:
        header = _EXTENDED_BTH.pack(
            opcode, flags, _DEFAULT_PARTITION, queue_pair, sequence, extension
        )
    body = header + payload
    icrc = crc32(body[5:], _crc_of_headers(flow, len(body) + _WORD, header[:4]))
    return body + icrc.to_bytes(_WORD, "little")


def parse(datagram: bytes, flow: Flow) -> Packet:
    size, opening = len(datagram), datagram[:4]
    if size < _EXTENDED_BTH.size or size % _WORD:
        raise MalformedError("it is not a whole number of words, with a BTH and an ICRC")
    if crc32(datagram[5:], _crc_of_headers(flow, size, opening)) != _CRC_RESIDUE:
        raise MalformedError("its ICRC is wrong")
    opcode, start, end = _layout(opening, size)
    _, _, _, queue_pair, psn, word = _EXTENDED_BTH.unpack_from(datagram)
    extension = word if start > _BTH.size else None
    payload = datagram[start:end]
    return Packet(opcode, queue_pair & 0xFFFFFF, psn & 0xFFFFFF, psn >> 31 == 1, extension, payload)


@lru_cache(maxsize=1 << 10)
def _layout(opening: bytes, size: int) -> tuple[Opcode, int, int]:
    """From the BTH's first word: the opcode, and where the payload starts and ends."""
    code, flags, partition = opening[0], opening[1], int.from_bytes(opening[2:])
    if code not in list(Opcode) or flags & 0xF or partition != _DEFAULT_PARTITION:
        raise MalformedError("its opcode, version or partition is unknown")
    start, end = _BTH.size + _WORD * (code in _EXTENDED), size - _WORD - (flags >> 4 & 3)
    if start > end or (code == Opcode.ACKNOWLEDGE and start + _WORD != size):
        raise MalformedError("its length does not fit its opcode")
    return Opcode(code), start, end


@lru_cache(maxsize=1 << 16)
def _crc_of_headers(flow: Flow, udp_payload_bytes: int, opening: bytes) -> int:
    """The CRC up to the BTH's fifth byte, given its first four.

    InfiniBand's local header counts as all ones. So does each field that a switch may change: the
    type of service, the time to live, both checksums, and that fifth byte's congestion bits.
    """
    udp_bytes = 8 + udp_payload_bytes
    ip = 0x45, 0xFF, 20 + udp_bytes, flow.ip_id, _DONT_FRAGMENT, 0xFF, _UDP, 0xFFFF
    addresses = IPv4Address(flow.source).packed, IPv4Address(flow.destination).packed
    udp = flow.source_port, UDP_PORT, udp_bytes, 0xFFFF
    return crc32(b"\xff" * 8 + _IP_AND_UDP.pack(*ip, *addresses, *udp) + opening + b"\xff")
