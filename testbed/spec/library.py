"""The library: short, commented YAML files that ship with the package and go by their names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from testbed.errors import InputError, did_you_mean, quote

Shelf = Literal["campaigns", "topologies", "workloads", "faults"]
SHELVES: tuple[Shelf, ...] = get_args(Shelf)

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the shelves inside the package; in a checkout they stand beside it.
_ROOT = _PACKAGE / "library" if (_PACKAGE / "library").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Entry:
    shelf: Shelf
    name: str
    path: Path

    @property
    def summary(self) -> str:
        """The file's opening comment line."""
        return self.path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def entries(*shelves: Shelf) -> dict[str, Entry]:
    """The named shelves, or the whole library. No name stands on two shelves."""
    return {
        path.stem: Entry(shelf, path.stem, path)
        for shelf in shelves or SHELVES
        for path in sorted((_ROOT / shelf).glob("*.yaml"), key=lambda path: path.stem)
    }


def find(name: str) -> Entry:
    everything = entries()
    if name not in everything:
        raise InputError(f"the library has no {quote(name)}; {did_you_mean(name, everything)}")
    return everything[name]
