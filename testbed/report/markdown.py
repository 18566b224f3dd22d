"""The summary for a pull request, in GitHub's Markdown."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from testbed.analysis import overview, pairs
from testbed.analysis.gate import Gate
from testbed.analysis.headline import headline
from testbed.analysis.tables import Tables
from testbed.errors import printable
from testbed.text.tables import TextTable

_MOST_WARNINGS, _MOST_ROWS = 8, 200  # a comment holds 65,536 characters
_MARKUP = re.compile(r"[\\`*_{}\[\]<>|~&$!]")
# Mentions, references, links and emoji are found after escapes are undone, so each is broken up.
_MAGIC = re.compile(r"[@#:](?=\S)|www(?=\.)|GH(?=-)", re.IGNORECASE)
_WORD_JOINER = "&#8288;"


def summary(manifest: Mapping[str, Any], tables: Tables, gate: Gate) -> str:
    verdict = f": {gate.verdict}" if gate.judgements or gate.failed_trials else ""
    warnings = (line.removeprefix("* ") for line in overview.warnings(tables, _MOST_WARNINGS))
    blocks = [
        f"### Campaign {text(str(manifest['campaign'].get('name')))}{verdict}",
        text(headline(tables)),
        "\n".join(
            f"- **{j.verdict.upper()}** {text(j.expectation)}: {text(j.detail)}"
            for j in gate.judgements
        ),
        *map(_table, overview.grids(tables)),
        "\n".join(f"- **Note** {text(warning)}" for warning in warnings),
    ]
    if (in_pairs := pairs.grid(tables)).rows:
        blocks += [f"<details><summary>{in_pairs.title}</summary>", _table(in_pairs), "</details>"]
    return "\n\n".join(filter(None, blocks))


def text(plain: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", printable(plain))
    return _MAGIC.sub(rf"\g<0>{_WORD_JOINER}", escaped)


def _table(grid: TextTable) -> str:
    sides = [":--", *["--:"] * (len(grid.header) - 2), ":--" if grid.ends_in_words else "--:"]
    lines = [f"| {' | '.join(cells)} |" for cells in (grid.header, sides, *_rows(grid))]
    more = f" The report has {len(grid.rows) - _MOST_ROWS} more rows." * (
        len(grid.rows) > _MOST_ROWS
    )
    return "\n".join([*lines, "", text(grid.legend + more)]).strip()


def _rows(grid: TextTable) -> Iterator[list[str]]:
    for name, *cells in grid.rows[:_MOST_ROWS]:
        blank = [""] * (len(grid.header) - 1)
        yield [text(name), *map(text, cells)] if cells else [f"**{text(name.strip())}**", *blank]
