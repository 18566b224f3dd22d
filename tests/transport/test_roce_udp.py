"""A queue pair's port, given datagrams that it must count and drop."""

from types import SimpleNamespace

import pytest

from testbed.spec.retries import Retries
from testbed.transport.roce import packets, udp
from testbed.transport.roce.packets import Flow, Message, Opcode, Packet
from testbed.transport.roce.requester import QueuePairSettings

FROM_PEER = Flow("10.0.0.2", 50_000, "10.0.0.1")
SEND = Packet(Opcode.SEND_ONLY, 7, 100, payload=b"data")


class FakeSocket:
    """It takes `room` datagrams, and is then full."""

    def __init__(self, **_):
        self.sent, self.room = [], 1000

    def sendto(self, datagram, _):
        if len(self.sent) >= self.room:
            raise BlockingIOError
        self.sent.append(packets.parse(datagram, Flow("10.0.0.1", 50_001, "10.0.0.2")))

    def getsockname(self):
        return "10.0.0.1", 50_001

    def __getattr__(self, _):
        return lambda *_: None


@pytest.fixture
def end(monkeypatch):
    monkeypatch.setattr(udp.socket, "socket", FakeSocket)
    port, taken = udp.Port("10.0.0.1"), []
    listener = SimpleNamespace(on_message=lambda _, message, __: taken.append(message))
    ends = udp.End("10.0.0.1", 7, 0, 50_001), udp.End("10.0.0.2", 8, 100, 50_000)
    pair = port.connect(*ends, QueuePairSettings(Retries(10**9, 7), 256, 8, 10**6), listener)
    return SimpleNamespace(port=port, pair=pair, taken=taken)


def test_malformed_foreign_and_stale_packets_are_counted_and_harm_nothing(end):
    stranger, good = FROM_PEER._replace(source="10.0.0.9"), packets.pack(SEND, FROM_PEER)
    receiver_not_ready = Packet(Opcode.ACKNOWLEDGE, 7, 0, extension=0x20 << 24)
    arrivals = [(b"", FROM_PEER), (good[:-4], FROM_PEER), (good, stranger)]
    arrivals += [(packets.pack(SEND, stranger), stranger)]
    arrivals += [
        (packets.pack(packet, FROM_PEER), FROM_PEER)
        for packet in (receiver_not_ready, SEND._replace(queue_pair=9), SEND._replace(psn=101))
    ]
    for datagram, flow in [*arrivals, (good, FROM_PEER), (good, FROM_PEER)]:
        end.port.on_datagram(datagram, flow, 0)
    assert end.taken == [Message(b"data")]
    assert end.port.dropped == {"malformed": 4, "foreign": 2, "stale": 1, "out_of_sequence": 1}


def test_a_full_socket_delays_packets_and_loses_none(end):
    end.pair.socket.room = 3
    end.pair.post(Message(bytes(5 * 256)), 0)
    end.pair.post(Message(b"next"), 0)
    end.pair.socket.room = 1000
    while (due_ns := end.pair.due_ns) < 10**9:
        end.pair.on_timer(due_ns)
    assert [packet.psn for packet in end.pair.socket.sent] == list(range(6))
