"""A requester and a responder, wired together in memory and run in virtual time."""

import heapq
import itertools
import math
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.spec.retries import NEVER_NS, Retries
from testbed.transport.roce import connection, packets
from testbed.transport.roce.packets import PSN_MODULUS, MalformedError, Message, Opcode, Packet
from testbed.transport.roce.requester import QueuePairSettings, Requester
from testbed.transport.roce.responder import Responder
from testbed.transport.roce.timer import Retry

T, SHORT, DELAY, MTU = 64_000, 1_000, 10, 8

first_psns = st.sampled_from([0, 5, PSN_MODULUS // 2 - 3]) | st.integers(-20, -1).map(
    lambda before_wrap: PSN_MODULUS + before_wrap
)
messages = st.lists(
    st.builds(Message, st.binary(max_size=5 * MTU), st.none() | st.integers(0, 2**32 - 1)),
    min_size=1,
    max_size=12,
)
counts = st.integers(0, 7)


class Wire:
    """`fate` is given a packet and the time, and returns the delay of each copy that arrives."""

    def __init__(self, fate, count=7, first_psn=0, window=8, adaptive=False, timeout=T):
        settings = QueuePairSettings(Retries(timeout, count), MTU, window, SHORT, adaptive)
        self.requester = Requester(settings, 2, first_psn)
        self.responder = Responder(MTU, 1, first_psn)
        self.now, self._fate, self._flying, self._order = 0, fate, [], itertools.count()
        self.sent, self.replies, self.delivered, self.retries = [], [], [], []

    def run(self, *posted, until=math.inf):
        for message in posted:
            self.requester.post(message)
        for _ in range(100_000):
            for packet in self.requester.to_send(self.now):
                self.sent.append((self.now, packet.psn))
                self._fly(packet)
            arrival = self._flying[0][0] if self._flying else math.inf
            due = math.inf if self.requester.due_ns is None else self.requester.due_ns
            if min(arrival, due) >= until:
                self.now = self.now if until == math.inf else until
                return self
            self.now = min(arrival, due)
            if arrival <= due:
                self._arrive(heapq.heappop(self._flying)[-1])
            else:
                self._note(self.requester.on_timer(self.now))
        raise AssertionError("the connection never settled")

    def _fly(self, packet):
        for delay in self._fate(packet, self.now):
            heapq.heappush(self._flying, (self.now + delay, next(self._order), packet))

    def _arrive(self, packet):
        if packet.opcode is Opcode.ACKNOWLEDGE:
            return self._note(self.requester.on_acknowledge(packet, self.now))
        reply, message = self.responder.on_send(packet)
        if reply:
            self.replies.append((reply.syndrome, reply.psn))
            self._fly(reply)
        if message:
            self.delivered.append(message)
        return None

    def _note(self, retry):
        if retry:
            self.retries.append((self.now, retry))


def down(*outages, only=None):
    def fate(packet, now):
        hit = only is None or (packet.opcode is Opcode.ACKNOWLEDGE) == (only == "acks")
        return [] if hit and any(start <= now < end for start, end in outages) else [DELAY]

    return fate


def losing_once(psn):
    lost = []

    def fate(packet, now):
        if packet.opcode is not Opcode.ACKNOWLEDGE and packet.psn == psn and not lost:
            lost.append(packet)
            return []
        return [DELAY]

    return fate


@given(messages, first_psns, st.integers(1, 9), counts, st.booleans(), st.integers(0, 10**6))
def test_under_loss_duplication_and_reordering_data_arrives_once_and_in_order(
    posted, first_psn, window, count, adaptive, seed
):
    random = Random(seed)
    loss = random.choice([0, 0.05, 0.3, 0.7])

    def fate(packet, now):
        copies = 0 if random.random() < loss else random.choice([1, 1, 1, 2])
        return [random.choice([DELAY, DELAY, 30 * DELAY, 2 * T]) for _ in range(copies)]

    wire = Wire(fate, count, first_psn, window, adaptive).run(*posted)
    assert wire.delivered == posted[: len(wire.delivered)]
    complete = len(posted) - len(wire.requester.incomplete)
    assert complete <= len(wire.delivered)
    assert wire.requester.failed == (complete < len(posted))
    assert [retry.exceeded for _, retry in wire.retries].count(True) == wire.requester.failed


@given(messages, first_psns, counts, st.booleans(), st.integers(1, 9 * T), st.data())
def test_an_outage_under_r_timeouts_is_survived_and_a_longer_one_fails_at_r_plus_one(
    posted, first_psn, count, adaptive, outage, data
):
    only = data.draw(st.sampled_from([None, "data", "acks"]))
    # An ACK leaves one cable's delay after its packet, so its outage ends that much later.
    fate = down((0, outage + DELAY * (only == "acks")), only=only)
    wire = Wire(fate, count, first_psn, adaptive=adaptive).run(*posted)
    if outage <= count * T:
        assert (wire.delivered, wire.requester.failed) == (posted, False)
    else:
        assert wire.retries[-1] == ((count + 1) * T, Retry("timeout", exceeded=True))


@given(st.integers(1, 7 * T))
def test_a_fixed_timer_rounds_an_outage_up_to_whole_timeouts(outage):
    wire = Wire(down((0, outage))).run(Message(b"x"))
    assert [at for at, _ in wire.sent] == list(range(0, math.ceil(outage / T) * T + 1, T))


def test_an_adaptive_timer_starts_short_and_doubles_up_to_the_timeout():
    wire = Wire(down((0, math.inf)), count=3, adaptive=True).run(Message(b"x"))
    waits = [after - before for (before, _), (after, _) in itertools.pairwise(wire.sent)]
    assert waits == [SHORT << n for n in range(7)] + [T, SHORT]
    assert wire.sent[-1][0] == 3 * T


@pytest.mark.parametrize("count", [0, 3, 7])
def test_a_black_hole_draws_one_transmission_more_than_the_count(count):
    assert len(Wire(down((0, math.inf)), count).run(Message(b"x")).sent) == count + 1


@given(first_psns)
def test_a_gap_draws_one_nak_and_a_resend_from_the_gap(first):
    psns = [(first + n) % PSN_MODULUS for n in range(8)]
    wire = Wire(losing_once(psns[3]), first_psn=first).run(Message(bytes(8 * MTU)))
    assert [psn for _, psn in wire.sent] == psns + psns[3:]
    assert [psn for syndrome, psn in wire.replies if syndrome == packets.SEQUENCE_NAK] == [psns[3]]
    assert (wire.retries, wire.responder.out_of_sequence) == ([(2 * DELAY, Retry("nak"))], 4)


@given(counts)
def test_a_nak_spends_a_retry(count):
    lose_one, outage = losing_once(0), down((2 * DELAY, math.inf))
    wire = Wire(lambda *at: lose_one(*at) and outage(*at), count).run(Message(bytes(2 * MTU)))
    assert wire.requester.failed
    assert wire.retries[-1][0] == 2 * DELAY + count * T


@given(st.integers(1, 7), st.integers(2, 30), st.booleans())
def test_a_bouncing_link_never_kills_a_connection_whose_retries_get_through(
    count, bounces, adaptive
):
    period = count * T + 2 * DELAY  # up only for the last retry and its ACK
    outages = [(n * period, n * period + count * T) for n in range(bounces)]
    posted = [Message(bytes([n])) for n in range(bounces)]
    wire = Wire(down(*outages), count, window=1, adaptive=adaptive).run(*posted)
    assert (wire.delivered, wire.now) == (posted, bounces * period)


def test_an_idle_queue_pair_survives_any_outage():
    wire = Wire(down((100, 1000 * T)), count=0).run(Message(b"before"), until=1000 * T)
    assert wire.run(Message(b"after")).delivered == [Message(b"before"), Message(b"after")]
    assert wire.retries == []


def test_a_timer_that_is_switched_off_neither_resends_nor_fails():
    wire = Wire(down((0, 5)), timeout=NEVER_NS).run(Message(b"x"), until=10**15)
    assert (len(wire.sent), wire.retries) == (1, [])


def test_a_host_that_is_told_resends_at_once_and_again_until_the_fabric_has_converged():
    wire = Wire(down((0, 600)), timeout=1000 * T).run(Message(b"x"), until=100)
    assert wire.requester.on_path_change(wire.now, T) == Retry("told")
    assert [at for at, _ in wire.run().sent] == [0, 100, 350, 850]
    assert {retry for _, retry in wire.retries} == {Retry("told")}


@given(counts, st.lists(st.integers(1, 8 * T), max_size=5))
def test_being_told_never_moves_the_error(count, told_at):
    wire = Wire(down((0, math.inf)), count).run(Message(b"x"), until=0)
    for at in sorted(told_at):
        wire.run(until=at).requester.on_path_change(at, at + T)
    assert wire.run().retries[-1] == ((count + 1) * T, Retry("timeout", exceeded=True))


def test_acknowledgements_of_old_or_unsent_packets_are_counted_and_change_nothing():
    wire = Wire(down((0, 5)), first_psn=100).run(Message(b"x"), until=1)
    for psn, syndrome in itertools.product((99, 101), (packets.ACK, packets.SEQUENCE_NAK)):
        stale = Packet(Opcode.ACKNOWLEDGE, 1, psn, extension=syndrome << 24)
        assert wire.requester.on_acknowledge(stale, 1) is None
    assert (wire.requester.stale_packets, wire.requester.due_ns) == (4, T)


@pytest.mark.parametrize(
    ("opcode", "size"), [(Opcode.SEND_MIDDLE, MTU), (Opcode.SEND_FIRST, 1), (Opcode.SEND_ONLY, 9)]
)
def test_a_send_with_the_wrong_opcode_or_length_is_not_taken(opcode, size):
    responder = Responder(MTU, 1, 0)
    with pytest.raises(MalformedError):
        responder.on_send(Packet(opcode, 2, 0, payload=bytes(size)))
    assert responder.on_send(Packet(Opcode.SEND_ONLY, 2, 0, payload=b"x"))[1] == Message(b"x")


@given(
    st.lists(st.binary(max_size=20), min_size=1, max_size=8),
    st.integers(1, 5),
    st.sampled_from([0, 2**27 - 3]),
    st.randoms(use_true_random=False),
)
def test_a_connection_gives_each_piece_once_however_its_messages_are_repeated_and_shuffled(
    pieces, queue_pairs, first, random
):
    sender = connection.Sender(31, queue_pairs, first)
    receiver, taken = connection.Receiver(queue_pairs, first), []
    arriving = [message for piece in pieces for message in sender.split(piece)] * 2
    random.shuffle(arriving)
    for message in arriving:
        assert connection.rail_of(message) == 31
        receiver.add(message)
        taken += iter(receiver.take, None)
    assert taken == pieces


@pytest.mark.parametrize(("sent_at", "first_wait"), [(T - 1, SHORT), (T, T)])
def test_an_idle_queue_pair_that_was_told_retries_early_only_until_the_fabric_has_settled(
    sent_at, first_wait
):
    wire = Wire(down((0, math.inf)))
    assert wire.requester.on_path_change(0, T) is None
    assert wire.run(until=sent_at).run(Message(b"x")).sent[1][0] == sent_at + first_wait
