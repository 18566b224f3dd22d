"""The library: short, commented YAML files that ship with the package and are used by name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from testbed.errors import InputError, did_you_mean, quote

Section = Literal["campaigns", "topologies", "workloads", "faults"]
SECTIONS: tuple[Section, ...] = get_args(Section)

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the sections inside the package; in a checkout they are beside it.
_ROOT = _PACKAGE / "library" if (_PACKAGE / "library").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Entry:
    section: Section
    name: str
    path: Path

    @property
    def summary(self) -> str:
        """The file's opening comment line."""
        return self.path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def entries(*sections: Section) -> dict[str, Entry]:
    """The entries of these sections, or of the whole library. No name is in two sections."""
    return {
        path.stem: Entry(section, path.stem, path)
        for section in sections or SECTIONS
        for path in sorted((_ROOT / section).glob("*.yaml"), key=lambda path: path.stem)
    }


def find(name: str) -> Entry:
    everything = entries()
    if name not in everything:
        raise InputError(f"the library has no {quote(name)}; {did_you_mean(name, everything)}")
    return everything[name]
