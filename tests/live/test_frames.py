"""The wire format, as Scapy reads and writes it. Its layers share no code with the detectors."""

import sys
from contextlib import contextmanager
from pathlib import Path
from random import Random

import pytest
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

from testbed import api, journal
from testbed.detect.wire import Layout, Protocol
from testbed.live.decode import Decoder
from testbed.scapy import Control, Echo, FailedPaths, Heartbeat, LinkState, Token
from tests.machine import eventually

PAIR = {"kind": "rail", "hosts": 2, "rails": 1, "spines": 0}
# The pace is slow, so that the only thing that could give a verdict is a frame.
DETECTORS = {
    "token": {"kind": "token", "interval": "20ms", "misses": 10},
    "heartbeat": {"kind": "heartbeat", "interval": "30ms", "multiplier": 20},
}
on_both_runtimes = pytest.mark.parametrize("runtime", ["kernel", "user"])


def frame(layer, **header):
    return bytes(Ether(src="02:00:00:00:00:99") / Control(**header) / layer)


@contextmanager
def recording(lab, path, link="h0:rail0"):
    frames = []
    with lab.capture(link, path):
        yield frames
    frames += rdpcap(str(path))


def listen(lab, path, least=12):
    with lab.capture("h0:rail0", path) as capture:
        eventually(lambda: capture.frames >= least)
    return rdpcap(str(path))


def bounce(lab):
    lab.inject({"kind": "fail", "link": "h0:rail0"})
    eventually(lambda: "h1" in lab.status().links["h0:rail0"].believed_down)
    lab.heal()
    eventually(lambda: not lab.status().links)


def beliefs(lab):
    return [event for event in lab.events() if isinstance(event, journal.Verdict | journal.View)]


def send(lab, node, port, frames):
    sender = [sys.executable, Path(__file__).with_name("send_frames.py"), port]
    done = lab.exec(node, sender, stdin="".join(f"{data.hex()}\n" for data in frames))
    assert done.returncode == 0, done.stderr


def foreign_frames(stream):
    """Frames that are valid for somebody, and would take a link down there."""
    goodbyes = [
        Token(kind="hello", sender=999, epoch=7),
        Token(kind="token", sender=0, epoch=7, peer_epoch=8),
        Heartbeat(state="down", mine=0x1234_03E7),
        Heartbeat(state="admin-down", mine=0x1234_0000, yours=5),
        Echo(state="down", mine=9),
        LinkState(up="down", port=10**6, number=5),
        FailedPaths(host=999, paths=[2**64 - 1] * 5),
    ]
    yield from map(frame, goodbyes)
    yield from (frame(Token(kind=kind)) for kind in (0, 4, 255))
    yield from (frame(LinkState(kind=kind, port=2, number=99)) for kind in (0, 3))
    yield from (frame(LinkState(port=2, number=99), version=version) for version in (0, 2))
    whole = frame(LinkState(up="down", port=2, number=99))
    yield from (whole[:length] for length in range(14, len(whole)))
    for protocol in (0, 1, 2, 4, 5, 6, 128, 255) * 20:
        yield whole[:14] + bytes([protocol, 1]) + stream.randbytes(stream.choice([48, 48, 900]))


def damaged_goodbyes(overheard):
    """The link's own frames made into goodbyes, and then damaged."""
    for packet in overheard:
        if Heartbeat in (packet := packet.copy()):
            packet[Heartbeat].state = "down"
            for field in ("bfd_version", "multiplier"):
                damaged = packet.copy()
                setattr(damaged[Heartbeat], field, 0)
                yield bytes(damaged)
        yield bytes(packet)[:-1]
        packet[Control].version = 2
        yield bytes(packet)


@pytest.mark.parametrize(
    ("layer", "protocol", "fields", "values"),
    [
        (
            Token(kind="reflection", sender=1, epoch=2, peer_epoch=3, number=4),
            Protocol.TOKEN,
            "BxIIII",
            (3, 1, 2, 3, 4),
        ),
        (LinkState(up="up", port=7, number=9), Protocol.LINK_STATE, "BBII", (1, 1, 7, 9)),
    ],
)
def test_a_built_frame_is_whole_and_dissects_to_the_same(layer, protocol, fields, values):
    data = frame(layer)
    assert (len(data), data[:6].hex(), data[12:14].hex()) == (64, "0180c200000e", "88b5")
    assert Layout(protocol, fields).unpack(data[14:]) == values
    assert Ether(data)[type(layer)].fields.items() >= layer.fields.items()


def test_any_frame_is_decoded_as_one_printable_line():
    decode = Decoder(api.load_fabric(PAIR))
    assert decode(frame(LinkState(port=2, number=3)))[1].endswith("3: h1:rail0 says down")
    for data in foreign_frames(Random(1)):
        assert decode(data)[1].isprintable()


@pytest.mark.live
@on_both_runtimes
def test_tokens_are_numbered_onward_and_each_is_reflected(runtime, tmp_path):
    with api.open_lab(PAIR, detector=DETECTORS["token"] | {"runtime": runtime}) as lab:
        packets = listen(lab, tmp_path / "tokens.pcap")
    assert {len(packet) for packet in packets} == {64}
    offers, answers = ([p[Token] for p in packets if p[Token].kind == k] for k in (2, 3))
    assert ({t.sender for t in offers}, {t.sender for t in answers}) == ({0}, {1})
    (epochs,) = {(t.epoch, t.peer_epoch) for t in offers}
    assert {(t.peer_epoch, t.epoch) for t in answers} == {epochs}
    numbers = sorted({t.number for t in offers})
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert {t.number for t in answers} >= set(numbers[:-1]) != set()


@pytest.mark.live
@on_both_runtimes
def test_heartbeats_are_bfd_and_link_state_is_flooded_and_acknowledged(runtime, tmp_path):
    with api.open_lab(PAIR, detector=DETECTORS["heartbeat"] | {"runtime": runtime}) as lab:
        beats = [packet[Heartbeat] for packet in listen(lab, tmp_path / "beats.pcap")]
        with recording(lab, tmp_path / "news.pcap", "h1:rail0") as packets:
            bounce(lab)
    said = {(b.bfd_version, b.length, b.state, b.multiplier, b.sends_us) for b in beats}
    assert said == {(1, 24, 3, 20, 30_000)}
    one, other = {(b.mine, b.yours) for b in beats}
    assert one == other[::-1]
    reports = [(p.kind, p.port, p.up) for p in packets if LinkState in p]
    assert reports[0] == (1, 1, 0)
    assert {(2, 1, 0), (1, 1, 1)} <= set(reports)


@pytest.mark.live
@on_both_runtimes
@pytest.mark.parametrize("kind", DETECTORS)
def test_malformed_truncated_stale_and_foreign_frames_change_no_belief(kind, runtime, tmp_path):
    with api.open_lab(PAIR, detector=DETECTORS[kind] | {"runtime": runtime}) as lab:
        with recording(lab, tmp_path / "earlier.pcap") as earlier:
            bounce(lab)
        bounce(lab)
        # To BFD, its own peer's old goodbye is as good as a new one.
        stale = [bytes(p) for p in earlier if Heartbeat not in p or p[Heartbeat].state > 1]
        overheard = listen(lab, tmp_path / "now.pcap")
        frames = [*stale, *damaged_goodbyes(overheard), *foreign_frames(Random(1))]
        before = beliefs(lab)

        with recording(lab, tmp_path / "sent.pcap") as carried:
            send(lab, "h0", "rail0", frames)
            send(lab, "leaf0", "swp1", frames)
        assert set(frames) <= {packet.original for packet in carried}
        assert beliefs(lab) == before

        # A frame that is in order is believed, so the others did arrive, and the nodes are alive.
        send(lab, "h0", "rail0", [frame(LinkState(up="down", port=2, number=99))])
        eventually(lambda: lab.status().ghosts == ["h1:rail0"])
        lab.inject({"kind": "fail", "link": "h0:rail0", "mode": "silent"})
        eventually(lambda: {"h0", "leaf0"} <= set(lab.status().links["h0:rail0"].believed_down))
