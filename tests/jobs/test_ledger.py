"""The ledger's protocols in memory, over an unreliable wire."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.jobs.ledger import atomic, retry
from testbed.jobs.ledger.atomic import Kind, Message, Receipt
from testbed.jobs.ledger.channel import Channel

VIOLATIONS = ("lost", "duplicated", "altered")


class Wire:
    """Loses, repeats, reorders and alters messages, and is cut in one direction or both."""

    def __init__(self, channel, seed, error_rate=0.1):
        self.channel, self.cuts, self._error_rate = channel, 0, error_rate
        self._random, self._in_flight, self._blocked = Random(seed), [], ()

    def run(self, rounds):
        for _ in range(rounds):
            if self._blocked and self._happens(0.1):
                self._blocked = ()
            elif not self._blocked and self._happens(self._error_rate / 10):
                self._blocked = self._random.choice([("out",), ("back",), ("out", "back")])
                self.cuts += 1
            self._send("out", self.channel.on_round())
            self._deliver("out")
            self._deliver("back")
        return self

    def repair(self):
        self._error_rate, self._blocked = 0, ()
        return self.run(2).channel.audit()

    def _happens(self, chance=None):
        return self._random.random() < (self._error_rate if chance is None else chance)

    def _send(self, direction, message):
        for _ in range(1 + self._happens()):
            if direction not in self._blocked and not self._happens():
                altered = message.item and self._happens()
                item = message.item[:-8] + self._random.randbytes(8) if altered else message.item
                self._in_flight.append((direction, message._replace(item=item)))

    def _deliver(self, direction):
        in_flight, self._in_flight = self._in_flight, []
        self._random.shuffle(in_flight)
        for sent_direction, message in in_flight:
            if sent_direction != direction or self._happens(min(0.9, 3 * self._error_rate)):
                self._in_flight.append((sent_direction, message))
            elif direction == "back":
                self.channel.at_sender(message, detoured=False)
            elif answer := self.channel.at_receiver(message):
                self._send("back", answer)


def atomic_channel(sender=atomic.Sender, receiver=atomic.Receiver):
    return Channel("link", sender(), receiver())


def retry_channel(tries):
    return Channel("link", retry.Sender(), retry.Receiver(), tries)


def test_across_100_000_items_and_1_000_cuts_none_is_lost_duplicated_or_altered():
    wire = Wire(atomic_channel(), seed=1, error_rate=0.05).run(350_000)
    audit = wire.repair()
    assert audit["items"] > 100_000
    assert wire.cuts > 1_000
    assert [audit[count] for count in (*VIOLATIONS, "in_doubt")] == [0, 0, 0, 0]
    assert audit["settled_rejoin"] == audit["doubted"] > 1_000


@given(st.integers(0, 2**32), st.floats(0, 0.6))
def test_no_wire_loses_duplicates_or_alters_an_item_and_a_repair_settles_every_doubt(
    seed, error_rate
):
    wire = Wire(atomic_channel(), seed, error_rate).run(300)
    assert [wire.channel.audit()[count] for count in VIOLATIONS] == [0, 0, 0]
    assert wire.repair()["in_doubt"] == 0


class ForgetsEarly(atomic.Sender):
    def receive(self, answer):
        super().receive(answer)
        return self.message.kind == Kind.COMMIT


class IgnoresSerials(atomic.Sender):
    def receive(self, answer):
        return super().receive(answer._replace(serial=self.message.serial))


class TrustsTheReflection(atomic.Sender):
    def receive(self, answer):
        return super().receive(answer._replace(item=self.message.item))


class KeepsHolding(atomic.Receiver):
    def receive(self, message):
        receipt = super().receive(message)
        self._held = self._held or receipt.item
        return receipt


@pytest.mark.parametrize(
    ("broken", "violation"),
    [
        ({"sender": ForgetsEarly}, "lost"),
        ({"sender": IgnoresSerials}, "lost"),
        ({"sender": TrustsTheReflection}, "altered"),
        ({"receiver": KeepsHolding}, "duplicated"),
    ],
)
def test_the_audit_catches_a_broken_protocol(broken, violation):
    assert Wire(atomic_channel(**broken), seed=1).run(3_000).repair()[violation] > 0


def test_a_receiver_delivers_an_item_only_after_the_third_message():
    sender, receiver = atomic.Sender(), atomic.Receiver()
    sender.begin(b"item")
    reflection, delivered = receiver.receive(sender.message)
    assert (delivered, sender.receive(reflection)) == (None, False)
    done = Message(Kind.DONE, 1)
    assert receiver.receive(sender.message) == Receipt(done, b"item")
    assert sender.receive(done)


@pytest.mark.parametrize(("detoured", "how"), [(True, "settled_detour"), (False, "settled_rejoin")])
def test_only_an_unanswered_commit_is_in_doubt_until_an_answer_settles_it(detoured, how):
    channel = atomic_channel()
    *_, offer = (channel.on_round() for _ in range(5))
    assert channel.audit()["doubted"] == 0
    channel.at_sender(channel.at_receiver(offer), detoured=False)
    *_, commit = (channel.on_round() for _ in range(5))
    assert channel.audit()["in_doubt"] == 1
    channel.at_sender(channel.at_receiver(commit), detoured)
    assert +channel.audit() == {"items": 1, "doubted": 1, how: 1}


def test_timeout_and_retry_leaves_items_in_doubt_only_if_it_gives_up():
    hasty, patient = (
        Wire(retry_channel(tries), seed=1).run(5_000).repair() for tries in (3, 5_000)
    )
    assert 0 < hasty["lost"] < hasty["in_doubt"]  # the others had arrived
    assert (hasty["duplicated"], patient["duplicated"]) == (0, 0)
    assert (patient["lost"], patient["in_doubt"]) == (0, 0)
    assert patient["altered"] > 0  # it has only the checksum beneath it to rely on


def test_rounds_that_a_busy_sender_skipped_count_towards_its_patience():
    busy, idle = retry_channel(tries=10), retry_channel(tries=10)
    serials = [(busy.on_round(skipped=4).serial, idle.on_round().serial) for _ in range(3)]
    assert serials == [(1, 1), (1, 1), (2, 1)]
