"""What `testbed capture` says of RoCE packets, and of the BFD that FRR and BIRD send."""

from random import Random

import pytest
from scapy.contrib.roce import BTH, cnp
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from testbed import api
from testbed.live.decode import Decoder
from testbed.transport.roce import packets
from testbed.transport.roce.packets import Flow, Opcode, Packet

FLOW = Flow("10.0.0.1", 49_158, "10.0.0.2")
ROCE_FLOW = "RoCE 10.0.0.1:49158 > 10.0.0.2"
HEADERS, SHORTEST_SNAPLEN = 14 + 20 + 8, 64

ROCE = {
    "SEND_FIRST qp 257 psn 12 ack-request 4096 bytes": Packet(
        Opcode.SEND_FIRST, 257, 12, ack_request=True, payload=bytes(4096)
    ),
    "SEND_LAST qp 257 psn 16777215 101 bytes": Packet(
        Opcode.SEND_LAST, 257, 2**24 - 1, payload=bytes(101)
    ),
    "SEND_LAST_WITH_IMMEDIATE qp 1 psn 2 immediate 0x08000005 30 bytes": Packet(
        Opcode.SEND_LAST_WITH_IMMEDIATE, 1, 2, extension=0x0800_0005, payload=bytes(30)
    ),
    "SEND_ONLY_WITH_IMMEDIATE qp 1 psn 2 immediate 0x00000000 0 bytes": Packet(
        Opcode.SEND_ONLY_WITH_IMMEDIATE, 1, 2, extension=0
    ),
    "ACK qp 9 psn 12 msn 3": Packet(Opcode.ACKNOWLEDGE, 9, 12, extension=0x1F00_0003),
    "SEQUENCE_NAK qp 9 psn 13 msn 3": Packet(Opcode.ACKNOWLEDGE, 9, 13, extension=0x6000_0003),
    "NAK syndrome 0x61 qp 9 psn 13 msn 0": Packet(Opcode.ACKNOWLEDGE, 9, 13, extension=0x61 << 24),
}

# These frames were captured on a lab's link, under `frr-bfd` and `bird-bfd`, during a one-way
# fault and after it. tshark reads the same fields from them.
FRR_POLL = (
    "0200ac1000000200ac100001080045c0003423194000ff11ffbdac100001ac100000c0000ec800205853"
    "20e003188b0ebbcf8b0ebbcf0000c3500000c3500000c350"
)
FRR_FINAL = (
    "0200ac1000010200ac100000080045c000347bb04000ff11a726ac100000ac100001c0000ec800205853"
    "20d003188b0ebbcf8b0ebbcf0000c3500000c3500000c350"
)
FRR_DOWN = (
    "0200ac1000000200ac100001080045c00034225e4000ff110079ac100001ac100000c0000ec800205853"
    "214003188b0ebbcf00000000000f4240000f42400000c350"
)
BIRD_DOWN = (
    "0200ac1000010200ac100000080045c000343e9f0000ff112438ac100000ac100001ea5c0ec800205853"
    "23400318d00e1ba8e2bd28240000c3500000c35000000000"
)
BIRD_INIT = (
    "0200ac1000010200ac100000080045c000343ea10000ff112436ac100000ac100001ea5c0ec800205853"
    "20800318d00e1ba8e2bd28240000c3500000c35000000000"
)
BFD = {
    FRR_POLL: "BFD 172.16.0.1:49152 > 172.16.0.0 Up poll"
    " my 0x8b0ebbcf your 0x8b0ebbcf tx 50ms rx 50ms echo 50ms multiplier 3",
    FRR_FINAL: "BFD 172.16.0.0:49152 > 172.16.0.1 Up final"
    " my 0x8b0ebbcf your 0x8b0ebbcf tx 50ms rx 50ms echo 50ms multiplier 3",
    FRR_DOWN: "BFD 172.16.0.1:49152 > 172.16.0.0 Down (Control Detection Time Expired)"
    " my 0x8b0ebbcf your 0x00000000 tx 1s rx 1s echo 50ms multiplier 3",
    BIRD_DOWN: "BFD 172.16.0.0:59996 > 172.16.0.1 Down (Neighbor Signaled Session Down)"
    " my 0xd00e1ba8 your 0xe2bd2824 tx 50ms rx 50ms multiplier 3",
    BIRD_INIT: "BFD 172.16.0.0:59996 > 172.16.0.1 Init"
    " my 0xd00e1ba8 your 0xe2bd2824 tx 50ms rx 50ms multiplier 3",
}


@pytest.fixture(scope="module")
def says():
    decode = Decoder(api.load_fabric({"kind": "rail", "hosts": 2, "rails": 1, "spines": 0}))
    return lambda frame: decode(frame)[1]


def udp_frame(payload, port=packets.UDP_PORT, ip_id=0):
    ethernet = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    ip = IP(src=FLOW.source, dst=FLOW.destination, id=ip_id, flags="DF")
    return bytes(ethernet / ip / UDP(sport=FLOW.source_port, dport=port) / payload)


def roce_frame(packet, ip_id=0):
    return udp_frame(packets.pack(packet, FLOW._replace(ip_id=ip_id)), ip_id=ip_id)


@pytest.mark.parametrize("line", ROCE)
def test_a_roce_packet_is_named_with_its_fields(says, line):
    assert says(roce_frame(ROCE[line])) == f"{ROCE_FLOW} {line}"


@pytest.mark.parametrize("line", ROCE)
def test_neither_a_snap_length_nor_padding_nor_an_ip_id_changes_what_is_said_of_roce(says, line):
    whole = roce_frame(ROCE[line])
    variants = whole[:SHORTEST_SNAPLEN], whole[:-1], whole + bytes(6), roce_frame(ROCE[line], 77)
    assert set(map(says, variants)) == {f"{ROCE_FLOW} {line}"}


@pytest.mark.parametrize("line", ROCE)
def test_a_wrong_icrc_is_flagged_beside_the_fields(says, line):
    frame = bytearray(roce_frame(ROCE[line]))
    frame[-1] ^= 1
    assert says(bytes(frame)) == f"{ROCE_FLOW} {line} [its ICRC is wrong]"


@pytest.mark.parametrize(
    ("packet", "name"), [(cnp(5), "CNP"), (BTH(opcode=10, dqpn=5) / bytes(16), "RDMA_WRITE_ONLY")]
)
def test_an_opcode_that_the_lab_does_not_use_is_named_and_its_icrc_is_not_blamed(
    says, packet, name
):
    line = says(udp_frame(packet))
    assert line.startswith(f"{ROCE_FLOW} opcode {name} qp 5 psn 0")
    assert "ICRC" not in line


@pytest.mark.parametrize(("frame", "line"), BFD.items(), ids=range(len(BFD)))
def test_a_daemons_bfd_packet_shows_its_state_discriminators_and_timers(says, frame, line):
    assert says(bytes.fromhex(frame)) == line


def test_the_shortest_snap_length_hides_only_bfds_echo_interval(says):
    cut = bytes.fromhex(FRR_DOWN)[:SHORTEST_SNAPLEN]
    assert says(cut) == BFD[FRR_DOWN].replace(" echo 50ms", "")


def test_multihop_and_echo_bfd_are_told_by_their_ports(says):
    control = bytes.fromhex(BIRD_INIT)[HEADERS:]
    assert says(udp_frame(control, 4784)).startswith("BFD multihop 10.0.0.1:49158 > 10.0.0.2 Init")
    assert says(udp_frame(bytes(24), 3785)) == "BFD echo 10.0.0.1:49158 > 10.0.0.2 24 bytes"


@pytest.mark.parametrize(
    ("payload", "port", "ending"),
    [
        (bytes(7), 4791, "too short to read: 7 of 7 bytes"),
        (bytes(23), 3784, "too short to read: 23 of 23 bytes"),
        (bytes(24), 3784, "version 0: not understood"),
    ],
)
def test_a_packet_that_cannot_be_read_says_why(says, payload, port, ending):
    assert says(udp_frame(payload, port)).endswith(ending)


def test_a_damaged_or_cut_packet_is_still_one_printable_line(says):
    stream = Random(1)
    frames = [*(roce_frame(packet)[:80] for packet in ROCE.values()), *map(bytes.fromhex, BFD)]
    for frame in frames:
        for length in range(len(frame)):
            assert says(frame[:length]).isprintable()
        for _ in range(150):
            damaged = bytearray(frame)
            for _ in range(stream.randint(1, 4)):
                damaged[stream.randrange(14, len(frame))] = stream.randrange(256)
            assert says(bytes(damaged)).isprintable()
