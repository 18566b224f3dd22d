"""A table of text, for a terminal, a page or a pull request to lay out in its own way."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    title: str
    header: list[str]
    rows: list[list[str]]
    """A row of one cell heads those after it."""
    legend: str = ""
    ends_in_words: bool = True
    """The columns between the first and the last hold figures. So does the last, if not."""
