"""The ways in which devices spell one node's or port's name: case, domain and abbreviation."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

# A switch accepts any prefix of these. A prefix that several share means the first of them.
_PORT_TYPES = (
    "ethernet",
    "gigabitethernet",
    "fastethernet",
    "fortygigabitethernet",
    "fourhundredgigabitethernet",
    "fivegigabitethernet",
    "fiftygigabitethernet",
    "tengigabitethernet",
    "twogigabitethernet",
    "twentyfivegigabitethernet",
    "twohundredgigabitethernet",
    "hundredgigabitethernet",
    "xgigabitethernet",
)
_ABBREVIATIONS = {"ge": "gig", "xge": "xgig", "fh": "four", "tf": "twe", "th": "twoh"}
_NUMBERED = re.compile(r"([A-Za-z]+)[ -]?(\d+(?:[/:_-]\d+)*)")
_LINUX = re.compile(r"eth\d+")


@lru_cache(maxsize=65_536)
def port_key(name: str) -> str:
    """A key that is equal for all spellings of a port, such as `Et1/49/1` and `Ethernet1/49/1`."""
    # SONiC has both an `eth0` and an `Ethernet0`.
    if _LINUX.fullmatch(name) or not (match := _NUMBERED.fullmatch(name)):
        return name.casefold()
    word = _ABBREVIATIONS.get(word := match[1].lower(), word).replace("gige", "gig")
    port_type = next(
        (port_type for port_type in _PORT_TYPES if port_type.startswith(word)), match[1].lower()
    )
    return port_type + re.sub(r"\D", "/", match[2])


def port_style(name: str) -> str:
    """A key that is equal for the ports of one scheme of naming, such as `swp1` and `swp32`."""
    return re.sub(r"\d+", "0", port_key(name))


def is_address(node: str) -> bool:
    return ":" in node or node.replace(".", "").isdigit()


def name_variants(node: str) -> list[str]:
    """The name and each shorter form: `a.b.c`, `a.b`, `a`. A host name may contain a dot."""
    parts = [node] if is_address(node) else node.split(".")
    return [".".join(parts[:kept]).casefold() for kept in range(len(parts), 0, -1)]


class NodeNames:
    """Finds a node by its name in any case, with or without its domain."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._exact: set[str] = set()
        self._by_full_name: dict[str, list[str]] = defaultdict(list)
        self._by_short_name: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self.add(name)

    def add(self, name: str) -> str:
        full_name, *shorter = name_variants(name)
        self._exact.add(name)
        self._by_full_name[full_name].append(name)
        for short_name in shorter:
            self._by_short_name[short_name].append(name)
        return name

    def find(self, name: str) -> str | None:
        """The one node that `name` can mean. Names in different domains do not match."""
        if name in self._exact:
            return name
        spellings = name_variants(name)
        by_full_name = filter(None, map(self._by_full_name.get, spellings))
        found = next(by_full_name, self._by_short_name.get(spellings[0], []))
        return found[0] if len(found) == 1 else None
