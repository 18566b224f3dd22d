"""A fabric as one SVG picture: tiers from the bottom up, a colour for each rail, and no script."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

from testbed.report.layout import Labels, node_positions
from testbed.report.plotting import PALETTE, RED
from testbed.report.templates import template

_PITCH, _LETTER_WIDTH, _MARGIN = 26, 6.4, 30  # in pixels
_WIDTH_LIMITS = (760, 4800)
_MIN_LABELLED_PITCH = 11
_MAX_NAME_LENGTH = 30
_GREY = "#8a939b"

Pair = tuple[str, str]


def svg(title: str, labels: Labels, cables: Sequence[Pair], off_rail: Collection[Pair]) -> str:
    """`off_rail` has the cables that break the rail pattern, which are drawn in red."""
    places = node_positions(labels, cables)
    rows = defaultdict(list)
    for x, y in sorted(places.values()):
        rows[y].append(x)
    gaps = {y: min((b - a for a, b in pairwise(xs)), default=1) for y, xs in rows.items()}
    tiers = len({role for role, _, _ in labels.values()})
    if tiers == 1:  # a mesh's nodes are scattered, and form no rows
        gaps = dict.fromkeys(rows, 0.5 / len(places) ** 0.5)
    width = round(
        min(max(_PITCH / max(min(gaps.values()), 1e-9), _WIDTH_LIMITS[0]), _WIDTH_LIMITS[1])
    )
    longest = Counter[float]()
    for name, (_, y) in places.items():
        longest[y] = max(longest[y], min(len(name), _MAX_NAME_LENGTH))
    upright = {y: longest[y] * _LETTER_WIDTH + 6 > gaps[y] * width for y in rows}
    tallest = max(longest[y] * _LETTER_WIDTH * upright[y] for y in rows)
    height = width * 0.8 if tiers == 1 else (tiers - 1) * max(150, width / 9, 2.5 * tallest)
    top, bottom = (20 + longest[y] * _LETTER_WIDTH * upright[y] for y in (max(rows), min(rows)))
    top += 2 * _MARGIN
    span = max(rows) - min(rows) or 1
    points = {
        name: (round(_MARGIN + x * width, 1), round(top + (max(rows) - y) / span * height, 1))
        for name, (x, y) in places.items()
    }
    nodes = [
        {
            "name": name,
            "role": role,
            "pod": pod,
            "point": points[name],
            "fill": "#fff" if rail is None else _colour(rail),
            "radius": round(min(8, max(1, 0.4 * gaps[y] * width)), 1),
            "shown": _shortened(name) if gaps[y] * width >= _MIN_LABELLED_PITCH else "",
            "upright": upright[y],
        }
        for name, (role, pod, rail) in labels.items()
        for y in [places[name][1]]
    ]
    rails = sorted({rail for _, _, rail in labels.values() if rail is not None})
    legend = {f"rail {rail}": _colour(rail) for rail in rails[: len(PALETTE)]}
    return (
        template("fabric.svg").render(
            title=title,
            width=width + 2 * _MARGIN,
            height=round(top + height + bottom + _MARGIN),
            nodes=nodes,
            strokes=_strokes(labels, cables, off_rail, points),
            key=legend | ({"off its rail": RED} if off_rail else {}),
        )
        + "\n"
    )


def _strokes(
    labels: Labels,
    cables: Sequence[Pair],
    off_rail: Collection[Pair],
    points: dict[str, tuple[float, float]],
) -> list[dict[str, Any]]:
    """One SVG path for each style. Parallel cables are one thicker line; those in a tier arch."""
    paths = defaultdict(list)
    for (a, b), parallel in Counter(cables).items():
        rail = next((labels[node][2] for node in (a, b) if labels[node][2] is not None), None)
        colour = RED if (a, b) in off_rail else _GREY if rail is None else _colour(rail)
        (x, y), (to_x, to_y) = points[a], points[b]
        arches = y == to_y and labels[a][0] != "host"
        segment = (
            f"Q{(x + to_x) / 2:.1f} {y - min(70, 20 + abs(x - to_x) / 6):.1f} " if arches else "L"
        )
        paths[colour == RED, colour, min(parallel, 4)].append(f"M{x} {y}{segment}{to_x} {to_y}")
    intensity = min(1, max(0.45, 26 / len(cables) ** 0.5))
    return [
        {"colour": colour, "width": 2.5 if is_off_rail else round(parallel * 1.3 * intensity, 2)}
        | {"opacity": 1 if is_off_rail else round(0.85 * intensity, 2), "path": "".join(lines)}
        for (is_off_rail, colour, parallel), lines in sorted(paths.items())
    ]


def _colour(rail: int) -> str:
    return PALETTE[rail % len(PALETTE)]


def _shortened(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else "…" + name[1 - _MAX_NAME_LENGTH :]
