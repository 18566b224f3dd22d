"""The `sweep` of a campaign: keys as for `--set`, each with the values that it is to take."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from testbed.errors import FieldError, quote
from testbed.spec.units import FREQUENCY, RATE, SIZE, TIME

Cell = str | int | float
Point = dict[str, Cell]
"""One value for each swept key, as the result tables show it."""


def cell(value: Any) -> Cell:
    """A swept value as a table's cell. Numbers and text stay as written, and the rest is JSON."""
    return value if type(value) in (str, int, float) else json.dumps(value, ensure_ascii=False)


def check(sweep: Mapping[str, Sequence[Any]]) -> None:
    for key, values in sweep.items():
        if key.split(".")[0].strip() in ("name", "seeds", "expect", "sweep"):
            raise FieldError("this is the same for a whole campaign, so cannot vary", "sweep", key)
        seen = set()
        for index, value in enumerate(map(cell, values)):
            if value in seen:
                raise FieldError(f"{quote(value)} appears twice", "sweep", key, index)
            seen.add(value)


def positions(cells: Sequence[Cell]) -> list[float] | None:
    """Where swept values lie on a chart's axis. None unless all are distinct and of one unit."""
    for parse in (_number, TIME.parse, SIZE.parse, RATE.parse, FREQUENCY.parse):
        with suppress(ValueError):
            numbers = [float(parse(value)) for value in cells]
            return numbers if len(set(filter(math.isfinite, numbers))) == len(cells) else None
    return None


def _number(value: object) -> float:
    return float(text[:-1]) / 100 if (text := str(value)).endswith("%") else float(text)
