"""Atomic transfer in four messages, after Open Atomic Ethernet. It has no I/O and no clock.

    OFFER   ->   the item. The receiver holds it, and may not use it.
    <- REFLECT   the item again. Only if it is unaltered does the sender go on.
    COMMIT  ->   the sender has given the item up. The receiver delivers it.
    <- DONE      the sender forgets it.

So the two never both own an item. The sender repeats its last message until it is answered, by
whatever path. An item is in doubt only between COMMIT and DONE, and any later DONE settles it.
Each offer has a serial number of its own, which makes a late or repeated message harmless.
"""

from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    OFFER = 1
    REFLECT = 2
    COMMIT = 3
    DONE = 4


class Message(NamedTuple):
    kind: int
    serial: int
    item: bytes = b""


class Receipt(NamedTuple):
    """The receiver's reaction to a message."""

    answer: Message | None = None
    item: bytes | None = None
    """The item that the receiver delivers, if this message completes one."""


class Sender:
    def __init__(self) -> None:
        self.message = Message(Kind.DONE, 0)
        """The message to send in every round, until an answer changes it."""

    def begin(self, item: bytes) -> None:
        self.message = Message(Kind.OFFER, self.message.serial + 1, item)

    def receive(self, answer: Message) -> bool:
        """Handle an answer. Returns True if the transfer is over and the item can be discarded."""
        kind, serial, item = self.message
        if answer.serial != serial:
            return False
        if (kind, answer.kind) == (Kind.OFFER, Kind.REFLECT):
            if answer.item == item:
                self.message = Message(Kind.COMMIT, serial)
            else:
                self.begin(item)
        return (kind, answer.kind) == (Kind.COMMIT, Kind.DONE)


class Receiver:
    def __init__(self) -> None:
        self._serial = 0
        self._held: bytes | None = None

    def receive(self, message: Message) -> Receipt:
        if message.kind == Kind.OFFER and message.serial > self._serial:
            self._serial, self._held = message.serial, message.item
        if message.serial != self._serial:
            return Receipt()
        if message.kind == Kind.COMMIT:
            item, self._held = self._held, None
            return Receipt(Message(Kind.DONE, self._serial), item)
        if self._held is None:
            return Receipt()
        return Receipt(Message(Kind.REFLECT, self._serial, self._held))
