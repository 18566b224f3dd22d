"""A sender and a receiver that pass one item after another, with their books. No I/O.

Its ends share nothing but the messages that the caller carries between them. An item is *doubted*
once a round has passed with its COMMIT unanswered: the sender cannot know whether it arrived.
"""

from collections import Counter
from typing import Protocol

from testbed.jobs.ledger.atomic import Kind, Message, Receipt
from testbed.jobs.ledger.audit import Books


class Sender(Protocol):
    message: Message

    def begin(self, item: bytes) -> None: ...

    def hear(self, answer: Message) -> bool: ...


class Receiver(Protocol):
    def hear(self, message: Message) -> Receipt: ...


class Channel:
    def __init__(
        self, name: str, sender: Sender, receiver: Receiver, tries: int | None = None
    ) -> None:
        """After `tries` rounds with no answer the sender gives an item up; by default, never."""
        self._sender, self._receiver, self._tries = sender, receiver, tries
        self._books = Books(name)
        self._doubts: Counter[str] = Counter()
        self._commits = self._waited = 0
        sender.begin(self._books.issue())

    def on_round(self, skipped: int = 0) -> Message:
        """What the sender says in this round. Rounds that it was too busy for still take time."""
        self._doubts["doubted"] += self._commits == 1
        self._waited += 1 + skipped if self._commits else 0
        if self._tries is not None and self._waited >= self._tries:
            self._next_item()
        self._commits += self._sender.message.kind == Kind.COMMIT
        return self._sender.message

    def at_receiver(self, message: Message) -> Message | None:
        answer, item = self._receiver.hear(message)
        if item is not None:
            self._books.pass_on(item)
        return answer

    def at_sender(self, answer: Message, detoured: bool) -> None:
        """`detoured`: the answer, or what it answers, came round by another node."""
        if self._sender.hear(answer):
            self._doubts["settled_detour" if detoured else "settled_rejoin"] += self._commits > 1
            self._next_item()

    def audit(self) -> Counter[str]:
        counts = self._books.audit()
        counts.update(self._doubts)
        counts["in_doubt"] = counts["doubted"] - counts["settled_detour"] - counts["settled_rejoin"]
        return counts

    def _next_item(self) -> None:
        self._books.forget()
        self._sender.begin(self._books.issue())
        self._commits = self._waited = 0
