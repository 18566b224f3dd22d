"""The receiving half of a queue pair: it takes packets only in order, and each only once.

    The expected PSN     is taken, and acknowledged if it asks to be
    A later PSN          is dropped; the first after a gap draws one sequence NAK
    An earlier PSN       is a duplicate; it is dropped, and acknowledged again if it asks to be

A receive buffer is always ready, so there is no receiver-not-ready NAK.
"""

from testbed.transport.roce import packets
from testbed.transport.roce.packets import PSN_MODULUS, Message, Opcode, Packet

Response = tuple[Packet | None, Message | None]
"""The reply to send, and the message that is now complete."""


class Responder:
    def __init__(self, mtu: int, peer: int, first_psn: int) -> None:
        """`peer` is the number of the queue pair at the other end."""
        self.duplicates = self.out_of_sequence = 0
        self._mtu, self._peer, self._expected = mtu, peer, first_psn % PSN_MODULUS
        self._parts: list[bytes] = []
        self._messages = 0
        self._nak_sent = False

    def on_send(self, packet: Packet) -> Response:
        opcode, _, psn, ack_request, immediate, payload = packet
        if psn != self._expected:
            return self._on_unexpected(packet), None
        parts, continued, message = self._parts, opcode in packets.CONTINUED, None
        if (opcode in packets.STARTS) == bool(parts):
            raise packets.MalformedError("its opcode does not follow from the one before")
        if not continued * self._mtu <= len(payload) <= self._mtu:
            raise packets.MalformedError("its payload does not fit the path's MTU")
        parts.append(payload)
        self._expected, self._nak_sent = (psn + 1) % PSN_MODULUS, False
        if not continued:
            message, self._parts = Message(b"".join(parts), immediate), []
            self._messages += 1
        return self._ack() if ack_request else None, message

    def _on_unexpected(self, packet: Packet) -> Packet | None:
        if packets.psn_distance(packet.psn, self._expected) < 0:
            self.duplicates += 1
            return self._ack() if packet.ack_request else None
        self.out_of_sequence += 1
        nak = None if self._nak_sent else self._reply(packets.SEQUENCE_NAK, self._expected)
        self._nak_sent = True
        return nak

    def _ack(self) -> Packet:
        return self._reply(packets.ACK, (self._expected - 1) % PSN_MODULUS)

    def _reply(self, syndrome: int, psn: int) -> Packet:
        aeth = syndrome << 24 | self._messages % PSN_MODULUS
        return Packet(Opcode.ACKNOWLEDGE, self._peer, psn, False, aeth)
