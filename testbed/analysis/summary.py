"""The summary for a terminal: the tables, what to be wary of, and the finding, in 100 columns."""

import textwrap
from collections.abc import Iterator, Sequence

from testbed.analysis import overview
from testbed.analysis.expectations import Judgement
from testbed.analysis.grid import Grid
from testbed.analysis.headline import headline
from testbed.analysis.tables import Tables
from testbed.errors import printable

WIDTH = 100

_MOST_WARNINGS = 8


def summary(tables: Tables, judgements: Sequence[Judgement] = ()) -> str:
    blocks = [
        *(
            lines
            for grid in overview.grids(tables)
            for lines in (lay_out(grid), [wrap(grid.legend)])
        ),
        map(wrap, overview.warnings(tables, _MOST_WARNINGS)),
        (wrap(str(judgement)) for judgement in judgements),
        [wrap(headline(tables))],
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def wrap(text: str, bullet: str = "") -> str:
    lines = textwrap.TextWrapper(WIDTH, bullet, " " * len(bullet), break_on_hyphens=False)
    return lines.fill(printable(text))


def lay_out(grid: Grid) -> Iterator[str]:
    """A name or a last cell that does not fit beside the figures gets a line of its own."""
    indent = "  " * any(len(row) == 1 for row in grid.rows)
    rows = [[indent * bool(cells) + printable(name), *cells] for name, *cells in grid.rows]
    rows[:0] = [grid.header] if _fits([grid.header, *rows], 2) else _stacked(grid)
    gap, (name_width, *widths) = 2 if _fits(rows, 2) else 1, _widths(rows)
    name_width = max(0, min(name_width, WIDTH - sum(width + gap for width in widths)))
    for name, *cells in rows:
        if not cells or len(name) > name_width:
            yield _shortened(name)
            name = ""
        if cells:
            last = cells[-1] if grid.ends_in_words else cells[-1].rjust(widths[-1])
            figures = [name.ljust(name_width), *map(str.rjust, cells[:-1], widths)]
            line = (" " * gap).join([*figures, last]).rstrip()
            if len(line) > WIDTH and "; " in line:
                line, _, remarks = line.partition("; ")
                yield from (line, wrap(remarks).rjust(len(line)))
            else:
                yield line


def _fits(rows: list[list[str]], gap: int) -> bool:
    return sum(width + gap for width in _widths(rows)) - gap <= WIDTH


def _widths(rows: list[list[str]]) -> list[int]:
    """Each column's. What follows a semicolon can go on the next line."""
    columns = zip(*(row for row in rows if row[1:]), strict=True)
    return [max(len(cell.partition("; ")[0]) for cell in column) for column in columns]


def _stacked(grid: Grid) -> list[list[str]]:
    """The header in two lines, with each title's last word in the second."""
    parts = [title.rpartition(" ") for title in grid.header]
    lines = [[part[0] for part in parts], [part[2] for part in parts]]
    return [line for line in lines if any(line)]


def _shortened(name: str) -> str:
    """Both ends of a long name tell it from its neighbours."""
    half = (WIDTH - 1) // 2
    return name if len(name) <= WIDTH else f"{name[:half]}~{name[-half:]}"
