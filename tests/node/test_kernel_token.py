"""The token in BPF, held to the frames and verdicts of the token in Python. It needs root."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.detect import patience, wire
from testbed.detect.patience import Patience
from testbed.detect.token import End
from testbed.detect.token_machine import TokenMachine, initial_words
from testbed.linux import bpf
from testbed.node.kernel import programs as programs_module
from testbed.node.kernel.programs import Command, EventKind, PortProgram

pytestmark = pytest.mark.live

LOOPBACK, REDIRECTED, PASSED_ON = 1, 7, 2**32 - 1
INTERVAL_NS = 10
BOUNDS = Patience(3, 12, usual=1)
MAC = bytes.fromhex("020000000001")
HEADER = wire.DESTINATION + MAC + wire.ETHERTYPE.to_bytes(2)


class BothRuntimes:
    """One end, in both runtimes at once. Every event goes to both, and they must answer alike."""

    def __init__(self, program, identity, bounds, seed):
        timing = {"interval_ns": INTERVAL_NS, "retry_ns": 1}
        self.python = TokenMachine(identity, Random(seed), bounds=bounds, **timing)
        self._program, self._up, self._now_ns = program, False, 0
        self._wrong_peer = None
        program.start(LOOPBACK, initial_words(identity, Random(seed), bounds), MAC, own_timer=True)
        list(program.events())

    def round(self):
        self._now_ns += INTERVAL_NS
        frame = self._compare(self.python.on_timer(self._now_ns), bytes(50), Command.ROUND)
        hurries = self.python.due_ns == self._now_ns + 1
        assert bool(self._program.unfinished[LOOPBACK]) == hurries
        return frame

    def receive(self, payload):
        return self._compare(self.python.on_frame(payload, self._now_ns), payload, 0)

    def lose_carrier_and_receive(self, payloads):
        self.python.on_carrier(False, self._now_ns)
        self._compare(None, bytes(50), Command.CARRIER_LOST)
        for payload in payloads:
            self.receive(payload)
        self.round()
        self.python.on_carrier(True, self._now_ns)
        return self._compare(self.python.on_timer(self._now_ns), bytes(50), Command.CARRIER_BACK)

    def _learned(self):
        words = self._program._words[programs_module._WORDS * LOOPBACK + len(End._fields) :]
        return tuple(words[: len(Patience._fields)])

    def _compare(self, expected, payload, mark):
        action, frame = bpf.run_once(self._program.fd, HEADER + payload, mark)
        assert (frame if action == REDIRECTED else None) == (expected and HEADER + expected)
        found = [(event.kind, event.wrong_peer) for event in self._program.events()]
        wanted = [] if self.python.up == self._up else [(self.python.up, 0)]
        if self.python.wrong_peer not in (None, self._wrong_peer):
            wanted.append((EventKind.WRONG_PEER, self.python.wrong_peer))
        assert found == wanted
        assert self._learned() == self.python._patience
        self._up, self._wrong_peer = self.python.up, self.python.wrong_peer
        return expected


@pytest.fixture(scope="module")
def programs():
    return [PortProgram("token", LOOPBACK) for _ in range(2)]


ACTIONS = [
    "round",
    "round",
    "answer",
    "answer",
    "answer",
    "replay",
    "corrupt",
    "carrier",
    "restart",
]
HISTORY = st.lists(
    st.tuples(st.sampled_from(ACTIONS), st.integers(0, 1), st.integers(0, 399)), max_size=200
)
MEMORIES = st.fixed_dictionaries(
    {
        "was_late": st.integers(0, 1),
        "regrets": st.integers(0, patience.MOST_REGRETS),
        "rounds_left": st.integers(1, 30),
    }
)


@settings(max_examples=300)
@given(HISTORY, st.integers(2, 4), st.integers(0, 9), st.integers(1, 2), MEMORIES)
def test_both_runtimes_send_the_same_frames_and_reach_the_same_verdicts(
    programs, history, limit, learnable, usual, memories
):
    bounds = Patience(limit, limit + learnable, usual, **memories)
    ends = [BothRuntimes(programs[side], side, bounds, seed=side) for side in (0, 1)]
    sent = [[end.round()] for end in ends]
    handshake = [("answer", side, 0) for side in (0, 1, 0)]
    for count, (action, side, number) in enumerate(handshake + history):
        end, from_peer = ends[side], sent[1 - side]
        if count == len(handshake):
            assert all(end.python.up for end in ends)
        if action == "restart":
            ends[side], frame = BothRuntimes(programs[side], side, bounds, seed=count), None
        elif action == "round":
            frame = end.round()
        elif action == "carrier":
            frame = end.lose_carrier_and_receive(from_peer[-2:])
        elif action == "corrupt":
            flipped = int.from_bytes(from_peer[-1], "little") ^ 1 << number % 192
            frame = end.receive(flipped.to_bytes(50, "little"))
        else:
            frame = end.receive(from_peer[-1 if action == "answer" else number % len(from_peer)])
        sent[side] += [frame] if frame else []


@pytest.mark.parametrize("seed", range(3))
def test_both_runtimes_learn_unlearn_and_hold_alike(programs, seed):
    """Stretches of each delay and loss, long enough for a limit to fall and a hold to double."""
    ends = [BothRuntimes(programs[side], side, BOUNDS, seed=side) for side in (0, 1)]
    stream, in_flight, limits, longest_hold = Random(seed), [], set(), 0
    stretches = [(0, 0), (1, 0), (3, 0), (9, 0), (0, 0.1), (0, 0.7), (0, 1), (0, 0)]
    for delay, loss in stream.sample(stretches, len(stretches)):
        for _ in range(2 * patience.TRIPS + 50):
            in_flight = [(left - 1, side, frame) for left, side, frame in in_flight]
            in_flight += [(delay, 1 - side, ends[side].round()) for side in (1, 0)]
            while arrived := [it for it in in_flight if it[0] <= 0]:
                in_flight = [it for it in in_flight if it[0] > 0]
                for _, side, frame in arrived:
                    if frame and stream.random() >= loss:
                        in_flight.append((delay, 1 - side, ends[side].receive(frame)))
            limits.add(ends[0].python._end.limit)
            longest_hold = max(longest_hold, ends[0].python._patience.hold)
    assert limits >= {BOUNDS.least, BOUNDS.most}
    assert longest_hold > patience.SHORTEST_HOLD


@pytest.mark.parametrize("payload", [b"\x01\x01\x01", b"\x03\x01".ljust(50), b"\x01\x02".ljust(50)])
def test_a_short_frame_or_one_of_another_protocol_is_passed_on(programs, payload):
    assert bpf.run_once(programs[0].fd, HEADER + payload)[0] == PASSED_ON


def test_both_runtimes_report_a_wrong_peer_and_never_answer_it(programs):
    end, wrong_peer = (
        BothRuntimes(programs[0], 0, BOUNDS, seed=0),
        BothRuntimes(programs[1], 7, BOUNDS, seed=1),
    )
    assert end.receive(wrong_peer.round()) is None
    assert (end.python.wrong_peer, end.python.up) == (7, False)
