"""What the tests ask the guest to do. It crosses to the guest as JSON."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from testbed.transport.roce.packets import Message

MTU = 1024
IB_TIMEOUT = 18
"""About a second. Linux rounds a timer of that length up by no more than 3%."""


class Case(NamedTuple):
    """One side sends messages to the other, on a new queue pair."""

    messages: Sequence[tuple[int, int | None]]
    """The length and the immediate data of each."""
    first_psn: int = 100
    retry_count: int = 6
    lost: Sequence[int] = ()
    """Which of the sender's transmissions the cable loses, counting from 0."""
    damaged: Sequence[int] = ()
    """Those in which it flips a bit of the payload."""

    def contents(self):
        return [Message(Random(size).randbytes(size), word) for size, word in self.messages]
