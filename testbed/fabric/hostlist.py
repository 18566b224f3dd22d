"""Expands Slurm's host lists (`gpu[01-04,07]`), and matches patterns with `*` and `?`."""

import math
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product

from testbed.errors import InputError, did_you_mean, quote
from testbed.spec import limits

_ITEM = re.compile(r"(?:[^\[\],]++|\[[^\[\]]*+\])++")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")


@lru_cache(maxsize=4096)  # every switch has the same port names
def natural_key(name: str) -> tuple[tuple[str, int, str], ...]:
    """A key that sorts `eth2` before `eth10`."""
    parts = re.findall(r"([^0-9]*)([0-9]{0,18})", name)
    return tuple((word, int(digits or -1), digits) for word, digits in parts)


def expand(hostlist: str) -> list[str]:
    if _ITEM.sub("", hostlist).strip(","):
        raise InputError(f"{quote(hostlist)} has a bracket without its partner")
    names: list[str] = []
    for item in _ITEM.findall(hostlist):
        if len(shape := re.sub(r"\[.*?\]", "0", item)) > limits.NAME_LENGTH:
            raise InputError(f"{quote(shape)} is past the limit of {limits.NAME_LENGTH} characters")
        words, brackets = (parts := re.split(r"[\[\]]", item))[::2], parts[1::2]
        spans = [list(map(_parse_range, bracket.split(","))) for bracket in brackets]
        size = math.prod(sum(len(numbers) for numbers, _ in choices) for choices in spans)
        if len(names) + size > limits.DESCRIBED_NODES:
            raise InputError(f"{quote(item)} is past the limit of {limits.DESCRIBED_NODES:,} names")
        slots = (
            [f"{n:0{width}}" for numbers, width in choices for n in numbers] for choices in spans
        )
        names += ("".join(map(str.__add__, words, (*each, ""))) for each in product(*slots))
    return names


def select(pattern: str, names: Collection[str], what: str) -> list[str]:
    """The `names` that `pattern` matches. Each of its items must match at least one."""
    if pattern in names:
        return [pattern]
    found = []
    for part in map(str.strip, expand(pattern)):
        matches = [part] if part in names else [name for name in names if fnmatchcase(name, part)]
        if not matches:
            raise InputError(f"no {what} matches {quote(part)}; {did_you_mean(part, names)}")
        found += matches
    return found


def _parse_range(text: str) -> tuple[range, int]:
    """Parse `01-04` into its numbers and the width to which they are padded with zeros."""
    match = _RANGE.fullmatch(text.strip())
    if not (match and (numbers := range(int(match[1]), int(match[2] or match[1]) + 1))):
        raise InputError(f"{quote(text)} is not a range; write it like 1-8")
    return numbers, len(match[1])
