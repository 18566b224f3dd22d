"""The summary for a pull request, in GitHub's Markdown."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from testbed.analysis.gate import Gate
from testbed.analysis.summary import overview, pairs
from testbed.analysis.summary.headline import headline
from testbed.analysis.summary.transport import transport_line
from testbed.analysis.tables import Tables
from testbed.errors import printable
from testbed.text.tables import TextTable

_MAX_WARNINGS, _MAX_ROWS = 8, 200  # a comment holds 65,536 characters
_MARKUP = re.compile(r"[\\`*_{}\[\]<>|~&$!]")
# GitHub finds mentions, references, links and emoji after it undoes escapes, so each is broken up.
_AUTOLINK = re.compile(r"[@#:](?=\S)|www(?=\.)|GH(?=-)", re.IGNORECASE)
_WORD_JOINER = "&#8288;"


def summary(manifest: Mapping[str, Any], tables: Tables, gate: Gate) -> str:
    outcome = f": {gate.outcome}" if gate.judgements or gate.failed_trials else ""
    warnings = (line.removeprefix("* ") for line in overview.warnings(tables, _MAX_WARNINGS))
    blocks = [
        f"### Campaign {escape(str(manifest['campaign'].get('name')))}{outcome}",
        escape(transport_line(tables)),
        escape(headline(tables)),
        "\n".join(
            f"- **{j.verdict.upper()}** {escape(j.expectation)}: {escape(j.detail)}"
            for j in gate.judgements
        ),
        *map(_table, overview.text_tables(tables)),
        "\n".join(f"- **Note** {escape(warning)}" for warning in warnings),
    ]
    if (in_pairs := pairs.table(tables)).rows:
        blocks += [f"<details><summary>{in_pairs.title}</summary>", _table(in_pairs), "</details>"]
    return "\n\n".join(filter(None, blocks))


def escape(plain: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", printable(plain))
    return _AUTOLINK.sub(rf"\g<0>{_WORD_JOINER}", escaped)


def _table(table: TextTable) -> str:
    alignments = [
        ":--",
        *["--:"] * (len(table.header) - 2),
        ":--" if table.ends_in_words else "--:",
    ]
    lines = [f"| {' | '.join(cells)} |" for cells in (table.header, alignments, *_rows(table))]
    more = f" The report has {len(table.rows) - _MAX_ROWS} more rows." * (
        len(table.rows) > _MAX_ROWS
    )
    return "\n".join([*lines, "", escape(table.legend + more)]).strip()


def _rows(table: TextTable) -> Iterator[list[str]]:
    for name, *cells in table.rows[:_MAX_ROWS]:
        blank = [""] * (len(table.header) - 1)
        yield (
            [escape(name), *map(escape, cells)]
            if cells
            else [f"**{escape(name.strip())}**", *blank]
        )
