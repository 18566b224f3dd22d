"""What the report's figures share. A figure is the plain data that Plotly takes."""

import html
import math
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from testbed.analysis.tables import Tables, contenders

Json = dict[str, Any]

FLOOR_MS = 0.1
"""A logarithmic axis has no zero, so anything less is drawn here."""
LOST = "#c1121f"

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#332288")
_DECADES = ("0.1 ms", "1 ms", "10 ms", "100 ms", "1 s", "10 s", "100 s", "1000 s")


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    data: list[Json]
    layout: Json


def colours(tables: Tables) -> dict[str, str]:
    return dict(zip(contenders(tables.trials, tables.trials).unique(), cycle(PALETTE)))


def text(plain: object) -> str:
    """Plotly reads some HTML in its labels."""
    return html.escape(str(plain), quote=False)


def time_axis(values_ms: list[float]) -> Json:
    """It runs over whole decades, with room beyond the last."""
    logs = [math.log10(max(FLOOR_MS, ms)) for ms in values_ms if ms < math.inf] or [0]
    ticks = [FLOOR_MS * 10**n for n in range(len(_DECADES))]
    reach = [math.floor(min(logs)) - 0.15, math.ceil(max(logs)) + 0.15]
    return {"type": "log", "range": reach, "tickvals": ticks, "ticktext": _DECADES, "tickangle": 0}


def heading(title: str, x: float) -> Json:
    """Over one of several panels."""
    place = {
        "xref": "paper",
        "yref": "paper",
        "x": x,
        "y": 1,
        "xanchor": "center",
        "yanchor": "bottom",
    }
    return place | {"text": f"<b>{title}</b>", "showarrow": False}


def panels(count: int, gap: float) -> list[tuple[float, float]]:
    width = (1 - gap * (count - 1)) / count
    return [(n * (width + gap), min(1, n * (width + gap) + width)) for n in range(count)]
