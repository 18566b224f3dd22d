"""The audit of one channel's items. It sees both ends, and tells neither anything."""

from collections import Counter
from hashlib import blake2b

_NUMBER_BYTES, _CONTENT_BYTES = 8, 24
ITEM_BYTES = _NUMBER_BYTES + _CONTENT_BYTES


class Books:
    def __init__(self, name: str) -> None:
        """`name` makes this channel's items unlike any other's."""
        self._name = name.encode()
        self._arrivals = bytearray()  # by item: none, one, or more
        self._forgotten = 0
        self._altered = 0

    def issue(self) -> bytes:
        self._arrivals.append(0)
        return self._item(len(self._arrivals) - 1)

    def forget(self) -> None:
        """The sender no longer holds the last item that was issued."""
        self._forgotten = len(self._arrivals)

    def pass_on(self, item: bytes) -> None:
        number = int.from_bytes(item[:_NUMBER_BYTES])
        self._altered += item != self._item(number)
        if number < len(self._arrivals):
            self._arrivals[number] = min(2, self._arrivals[number] + 1)

    def audit(self) -> Counter[str]:
        return Counter(
            items=self._forgotten,
            lost=self._arrivals.count(0, 0, self._forgotten),
            duplicated=self._arrivals.count(2),
            altered=self._altered,
        )

    def _item(self, number: int) -> bytes:
        head = number.to_bytes(_NUMBER_BYTES)
        return head + blake2b(head + self._name, digest_size=_CONTENT_BYTES).digest()
