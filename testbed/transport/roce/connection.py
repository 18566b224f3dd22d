"""A connection: one rail's data from one rank to another, over one or more queue pairs.

Each piece of data is split into a message for each queue pair. A message's immediate data holds its
rail and its number, so the receiver can put the parts in order whichever queue pair brought them.
After a failover a message can arrive twice, because only its ACK was lost. The copy is dropped.
"""

from testbed.transport.roce.packets import Message

_NUMBER_BITS = 27  # which leaves five for the rail
_NUMBERS = 1 << _NUMBER_BITS


def rail_of(message: Message) -> int:
    return (message.immediate or 0) >> _NUMBER_BITS


class Sender:
    def __init__(self, rail: int, queue_pairs: int, first_number: int = 0) -> None:
        self._rail, self._queue_pairs, self._number = rail, queue_pairs, first_number

    def split(self, data: bytes) -> list[Message]:
        """A message for each queue pair, in their order."""
        size, messages = -(-len(data) // self._queue_pairs), []
        for index in range(self._queue_pairs):
            immediate = self._rail << _NUMBER_BITS | (self._number + index) % _NUMBERS
            messages.append(Message(data[index * size : (index + 1) * size], immediate))
        self._number += self._queue_pairs
        return messages


class Receiver:
    def __init__(self, queue_pairs: int, first_number: int = 0) -> None:
        self._queue_pairs, self._number = queue_pairs, first_number
        self._arrived: dict[int, bytes] = {}

    def add(self, message: Message) -> None:
        ahead = ((message.immediate or 0) - self._number) % _NUMBERS
        if ahead < _NUMBERS // 2:
            self._arrived.setdefault(self._number + ahead, message.data)

    def take(self) -> bytes | None:
        """The next piece of data, once all its parts are here."""
        numbers = range(self._number, self._number + self._queue_pairs)
        if self._number not in self._arrived or not self._arrived.keys() >= set(numbers):
            return None
        self._number = numbers.stop
        return b"".join(map(self._arrived.pop, numbers))
