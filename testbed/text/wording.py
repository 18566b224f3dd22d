"""Lists and counts, as a sentence gives them."""

from collections.abc import Iterable, Sequence

_PLURALS = {"leaf": "leaves", "switch": "switches"}


def join(items: Iterable[str], conjunction: str = "and") -> str:
    *most, last = items
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def some_of(items: Sequence[str], conjunction: str = "and", most: int = 4) -> str:
    """A list that is too long to read gives its first items, and counts the rest."""
    if len(items) > most:
        items = [*items[: most - 2], f"{len(items) - most + 2} others"]
    return join(items, conjunction)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else _PLURALS.get(noun, noun + 's')}"


def first_few(items: Sequence[str], most: int, between: str = " ") -> str:
    """The first `most` items as they are, and a count of the rest."""
    more = len(items) - most
    return between.join([*items[:most], *[f"and {more:,} more"] * (more > 0)])
