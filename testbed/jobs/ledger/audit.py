"""Counts one channel's lost, duplicated and altered items.

The audit sees both ends of the channel, and passes no information between them.
"""

from collections import Counter
from hashlib import blake2b

_NUMBER_BYTES, _CONTENT_BYTES = 8, 24
ITEM_BYTES = _NUMBER_BYTES + _CONTENT_BYTES


class ItemAudit:
    def __init__(self, name: str) -> None:
        """`name` is hashed into each item, so that no two channels have equal items."""
        self._name = name.encode()
        self._arrivals = bytearray()  # deliveries of each item: 0, 1, or 2 for more than one
        self._released = 0
        self._altered = 0

    def new_item(self) -> bytes:
        self._arrivals.append(0)
        return self._item(len(self._arrivals) - 1)

    def on_released(self) -> None:
        """Record that the sender has discarded the latest item."""
        self._released = len(self._arrivals)

    def on_delivered(self, item: bytes) -> None:
        """Record that the receiver has delivered an item."""
        number = int.from_bytes(item[:_NUMBER_BYTES])
        self._altered += item != self._item(number)
        if number < len(self._arrivals):
            self._arrivals[number] = min(2, self._arrivals[number] + 1)

    def counts(self) -> Counter[str]:
        return Counter(
            items=self._released,
            lost=self._arrivals.count(0, 0, self._released),
            duplicated=self._arrivals.count(2),
            altered=self._altered,
        )

    def _item(self, number: int) -> bytes:
        head = number.to_bytes(_NUMBER_BYTES)
        return head + blake2b(head + self._name, digest_size=_CONTENT_BYTES).digest()
