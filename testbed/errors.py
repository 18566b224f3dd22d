"""The two ways in which a command can fail. Each says what is wrong, where, and what to do."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """The user's input cannot be run. This is raised before anything is built."""


class MachineError(RuntimeError):
    """This machine, or a lab on it, could not do what was asked."""


class FieldError(InputError):
    """Bad input in one field. The caller turns `path`, its keys and indexes, into a line number."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


@contextmanager
def at_field(*path: str | int) -> Iterator[None]:
    """Blame any bad input found in this block on the field at `path`."""
    try:
        yield
    except InputError as error:
        inner = error.path if isinstance(error, FieldError) else ()
        raise FieldError(str(error), *path, *inner) from None


def quote(value: object) -> str:
    """A user's value in quotes, escaped and shortened so that it prints on one line."""
    text = printable(str(value))
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def printable(text: str) -> str:
    """Escape control characters, so that a terminal shows them instead of obeying them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def did_you_mean(name: str, valid: Iterable[str]) -> str:
    """A hint for a misspelt name: the nearest valid one, or the choices when none is near."""
    by_folded = {choice.casefold(): choice for choice in valid}
    if nearest := get_close_matches(name[:80].casefold(), by_folded, n=1):
        return f"did you mean {quote(by_folded[nearest[0]])}?"
    choices = list(by_folded.values())
    if len(choices) > 12:
        choices[10:] = ["...", choices[-1]]
    return "choose from " + printable(", ".join(choices))
