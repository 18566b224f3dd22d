"""RoCEv2's wire format, against Scapy's own."""

from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP

from testbed.transport.roce import packets
from testbed.transport.roce.packets import Flow, MalformedError, Opcode, Packet

FLOW = Flow("10.0.0.1", 49_158, "10.0.0.2")
WITH_A_WORD = (Opcode.SEND_LAST_WITH_IMMEDIATE, Opcode.SEND_ONLY_WITH_IMMEDIATE, Opcode.ACKNOWLEDGE)


@st.composite
def any_packet(draw):
    opcode, field = draw(st.sampled_from(Opcode)), st.integers(0, 2**24 - 1)
    word = draw(st.integers(0, 2**32 - 1)) if opcode in WITH_A_WORD else None
    payload = b"" if opcode is Opcode.ACKNOWLEDGE else draw(st.binary(max_size=70))
    return Packet(opcode, draw(field), draw(field), draw(st.booleans()), word, payload)


@given(any_packet())
def test_a_packet_reads_back_as_it_was_written(packet):
    assert packets.parse(packets.pack(packet, FLOW), FLOW) == packet


@given(any_packet(), st.integers(0, 65_535), st.integers(1, 255))
def test_scapy_reads_the_same_fields_and_computes_the_same_icrc(packet, ip_id, ttl):
    datagram = packets.pack(packet, FLOW._replace(ip_id=ip_id))
    ip = IP(src=FLOW.source, dst=FLOW.destination, id=ip_id, flags="DF", ttl=ttl)
    bth = IP(bytes(ip / UDP(sport=FLOW.source_port, dport=4791) / datagram))[BTH]
    assert (bth.opcode, bth.dqpn, bth.psn, bth.ackreq) == packet[:4]
    assert bth.compute_icrc(None) == datagram[-4:]


@given(any_packet(), st.data())
def test_any_flipped_bit_that_the_icrc_covers_is_caught(packet, data):
    datagram = bytearray(packets.pack(packet, FLOW))
    bit = data.draw(st.integers(0, 8 * len(datagram) - 1).filter(lambda bit: bit // 8 != 4))
    datagram[bit // 8] ^= 1 << bit % 8
    with pytest.raises(MalformedError):
        packets.parse(bytes(datagram), FLOW)


@given(st.binary(max_size=40))
def test_arbitrary_bytes_with_a_right_icrc_are_a_packet_or_malformed(body):
    body = body[:1] + b"\x40\xff\xff" + body[4:]
    icrc = crc32(body[5:], packets._crc_of_headers(FLOW, len(body) + 4, body[:4]))
    try:
        packet = packets.parse(body + icrc.to_bytes(4, "little"), FLOW)
    except MalformedError:
        return
    assert packet.opcode == body[0]
    assert (packet.extension is not None) == (packet.opcode in WITH_A_WORD)


@pytest.mark.parametrize(
    ("ip_mtu", "payload"), [(576, 512), (1500, 1024), (4143, 2048), (9000, 4096)]
)
def test_the_path_mtu_is_the_largest_that_fits(ip_mtu, payload):
    assert packets.path_mtu(ip_mtu) == payload
