"""A sender and a receiver that transfer one item after another, under audit. It has no I/O.

The two ends share nothing but the messages that the caller carries between them. An item is
*doubted* once its COMMIT has gone unanswered for a round: the sender cannot know whether it
arrived.
"""

from collections import Counter
from typing import Protocol

from testbed.jobs.ledger.atomic import Kind, Message, Receipt
from testbed.jobs.ledger.audit import ItemAudit


class Sender(Protocol):
    message: Message

    def begin(self, item: bytes) -> None: ...

    def receive(self, answer: Message) -> bool: ...


class Receiver(Protocol):
    def receive(self, message: Message) -> Receipt: ...


class Channel:
    def __init__(
        self, name: str, sender: Sender, receiver: Receiver, tries: int | None = None
    ) -> None:
        """The sender abandons an item after `tries` unanswered rounds, or by default never."""
        self._sender, self._receiver, self._tries = sender, receiver, tries
        self._audit = ItemAudit(name)
        self._doubts: Counter[str] = Counter()
        self._commits_sent = self._rounds_waited = 0
        sender.begin(self._audit.new_item())

    def on_round(self, skipped: int = 0) -> Message:
        """The sender's message for this round. `skipped` rounds also count towards `tries`."""
        self._doubts["doubted"] += self._commits_sent == 1
        self._rounds_waited += 1 + skipped if self._commits_sent else 0
        if self._tries is not None and self._rounds_waited >= self._tries:
            self._next_item()
        self._commits_sent += self._sender.message.kind == Kind.COMMIT
        return self._sender.message

    def at_receiver(self, message: Message) -> Message | None:
        """Hand a message to the receiver, and return its answer if it has one."""
        answer, item = self._receiver.receive(message)
        if item is not None:
            self._audit.on_delivered(item)
        return answer

    def at_sender(self, answer: Message, detoured: bool) -> None:
        """Hand an answer to the sender.

        `detoured` says that another node forwarded the answer, or the message that it answers.
        """
        if self._sender.receive(answer):
            self._doubts["settled_detour" if detoured else "settled_rejoin"] += (
                self._commits_sent > 1
            )
            self._next_item()

    def audit(self) -> Counter[str]:
        counts = self._audit.counts()
        counts.update(self._doubts)
        counts["in_doubt"] = counts["doubted"] - counts["settled_detour"] - counts["settled_rejoin"]
        return counts

    def _next_item(self) -> None:
        self._audit.on_released()
        self._sender.begin(self._audit.new_item())
        self._commits_sent = self._rounds_waited = 0
