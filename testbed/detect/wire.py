"""What all control frames share: one EtherType, and a payload that opens with protocol and version.

docs/explanation/detection.md has each protocol's layout.
"""

from enum import IntEnum
from struct import Struct

ETHERTYPE = 0x88B5  # IEEE 802 local experimental
DESTINATION = bytes.fromhex("0180c200000e")  # nearest bridge: never forwarded
FRAME_BYTES = 64
PAYLOAD_BYTES = FRAME_BYTES - 14
VERSION = 1


class Protocol(IntEnum):
    TOKEN = 1
    HEARTBEAT = 2
    LINK_STATE = 3
    ECHO = 4
    FAILED_PATHS = 5


class Layout:
    """One protocol's fields, as a `struct` format in network byte order."""

    def __init__(self, protocol: Protocol, fields: str) -> None:
        self._header = bytes((protocol, VERSION))
        self._body = Struct("!" + fields)

    def pack(self, *fields: int) -> bytes:
        return (self._header + self._body.pack(*fields)).ljust(PAYLOAD_BYTES, b"\0")

    def unpack(self, payload: bytes) -> tuple[int, ...] | None:
        """None for a frame that is cut short, or of another protocol or version."""
        if len(payload) < PAYLOAD_BYTES or not payload.startswith(self._header):
            return None
        return self._body.unpack_from(payload, len(self._header))
