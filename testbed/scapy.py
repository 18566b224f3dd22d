"""Scapy layers for the control frames. Importing this binds them to their EtherType.

They follow the table in docs/explanation/detection.md and share no code with the detectors, so
that each is a check on the other.

    Ether() / Control() / Token(kind="hello", sender=3, epoch=7)
"""

from typing import Any

from scapy.fields import (
    BitEnumField,
    BitField,
    ByteEnumField,
    ByteField,
    FieldListField,
    FlagsField,
    IntField,
    ShortField,
    XIntField,
    XLongField,
)
from scapy.layers.l2 import Ether
from scapy.packet import Packet, bind_layers

_PAYLOAD_BYTES = 50
_PROTOCOLS = {1: "token", 2: "heartbeat", 3: "link state", 4: "echo", 5: "failed paths"}


class Control(Packet):
    """The header of every control frame: its protocol and version."""

    name = "flap-testbed"
    fields_desc = [ByteEnumField("protocol", 0, _PROTOCOLS), ByteField("version", 1)]

    def post_build(self, pkt: bytes, pay: bytes) -> bytes:
        return (pkt + pay).ljust(_PAYLOAD_BYTES, b"\0")

    def guess_payload_class(self, payload: bytes) -> Any:
        known = self.version == 1
        return (
            super().guess_payload_class(payload) if known else self.default_payload_class(payload)
        )


class _Padded(Packet):
    """A last layer. Scapy treats whatever follows it as padding."""

    def extract_padding(self, s: bytes) -> tuple[bytes, bytes]:
        return b"", s


class Token(_Padded):
    """A frame of the token detector."""

    fields_desc = [
        ByteEnumField("kind", 1, {1: "hello", 2: "token", 3: "reflection"}),
        ByteField("pad", 0),
        IntField("sender", 0),
        XIntField("epoch", 0),
        XIntField("peer_epoch", 0),
        IntField("number", 0),
        IntField("limit", 0),
    ]

    def mysummary(self) -> str:
        return str(self.sprintf("%kind% %number%, epochs %epoch% and %peer_epoch%"))


class Heartbeat(_Padded):
    """A BFD control packet, as in RFC 5880."""

    fields_desc = [
        BitField("bfd_version", 1, 3),
        BitField("diagnostic", 0, 5),
        BitEnumField("state", 1, 2, {0: "admin-down", 1: "down", 2: "init", 3: "up"}),
        FlagsField("flags", 0, 6, "MDACFP"),
        ByteField("multiplier", 3),
        ByteField("length", 24),
        XIntField("mine", 1),
        XIntField("yours", 0),
        IntField("sends_us", 300_000),
        IntField("needs_us", 300_000),
        IntField("echo_us", 0),
    ]

    def mysummary(self) -> str:
        timers = f"{self.sends_us / 1000:g} ms x {self.multiplier}"
        return str(
            self.sprintf(f"{self.name.lower()} %state%, {timers}, sessions %mine% and %yours%")
        )


class Echo(Heartbeat):
    """A heartbeat that the peer loops back to its sender."""


class LinkState(_Padded):
    """A flooded report of one end's verdict, or its acknowledgement."""

    fields_desc = [
        ByteEnumField("kind", 1, {1: "update", 2: "acknowledgement"}),
        ByteEnumField("up", 0, {0: "down", 1: "up"}),
        IntField("port", 0),
        IntField("number", 0),
    ]

    def mysummary(self) -> str:
        return str(self.sprintf("link state %kind% %number%: port %port% says %up%"))


class FailedPaths(_Padded):
    """The `probe` detector's list of the failed paths that end at one host, as a bitmap."""

    fields_desc = [
        ShortField("host", 0),
        IntField("round", 0),
        FieldListField("paths", [0] * 5, XLongField("", 0), count_from=lambda _: 5),
    ]

    def mysummary(self) -> str:
        count = sum(word.bit_count() for word in self.paths)
        return f"failed paths: {count} to host {self.host}, in round {self.round}"


bind_layers(Ether, Control, type=0x88B5)
Control._overload_fields = {Ether: {"type": 0x88B5, "dst": "01:80:c2:00:00:0e"}}
for _number, _layer in enumerate((Token, Heartbeat, LinkState, Echo, FailedPaths), 1):
    bind_layers(Control, _layer, protocol=_number)
