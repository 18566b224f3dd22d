"""Colours, axes and panels for the report's figures. A figure is the plain data of Plotly."""

import html
import math
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from testbed.analysis.tables import Tables, contenders

Json = dict[str, Any]

FLOOR_MS = 0.1
"""A logarithmic axis has no zero, so anything less is drawn here."""
RED = "#c1121f"

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#332288")
_DECADES = ("0.1 ms", "1 ms", "10 ms", "100 ms", "1 s", "10 s", "100 s", "1000 s")


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    data: list[Json]
    layout: Json


def colours(tables: Tables) -> dict[str, str]:
    """A colour for each contender."""
    return dict(zip(contenders(tables.trials, tables.trials).unique(), cycle(PALETTE)))


def escape(plain: object) -> str:
    """Escape a label, since Plotly interprets some HTML in it."""
    return html.escape(str(plain), quote=False)


def time_axis(values_ms: list[float]) -> Json:
    """A logarithmic axis that covers these times in whole decades, with a margin at each end."""
    logs = [math.log10(max(FLOOR_MS, ms)) for ms in values_ms if ms < math.inf] or [0]
    ticks = [FLOOR_MS * 10**n for n in range(len(_DECADES))]
    limits = [math.floor(min(logs)) - 0.15, math.ceil(max(logs)) + 0.15]
    return {"type": "log", "range": limits, "tickvals": ticks, "ticktext": _DECADES, "tickangle": 0}


def heading(title: str, x: float) -> Json:
    """The annotation that titles the panel whose centre is at `x`."""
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
    """The horizontal domains of panels that stand side by side."""
    width = (1 - gap * (count - 1)) / count
    return [(n * (width + gap), min(1, n * (width + gap) + width)) for n in range(count)]
