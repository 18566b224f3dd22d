"""Timeout-and-retry, the baseline: the item goes with its COMMIT, and DONE acknowledges it.

The baseline has every advantage. Its items are numbered, so the receiver discards a repeat; it
retries after a single round; and it uses the same detours. `Channel` decides when it gives up.
"""

from testbed.jobs.ledger.atomic import Kind, Message, Receipt


class Sender:
    def __init__(self) -> None:
        self.message = Message(Kind.DONE, 0)

    def begin(self, item: bytes) -> None:
        self.message = Message(Kind.COMMIT, self.message.serial + 1, item)

    def receive(self, answer: Message) -> bool:
        return answer.serial == self.message.serial


class Receiver:
    def __init__(self) -> None:
        self._serial = 0

    def receive(self, message: Message) -> Receipt:
        is_new = message.serial > self._serial
        self._serial = max(self._serial, message.serial)
        return Receipt(Message(Kind.DONE, message.serial), message.item if is_new else None)
