"""The summary for a terminal: the tables, what to be wary of, and the finding, in 100 columns."""

from collections.abc import Sequence

from testbed.analysis import overview
from testbed.analysis.expectations import Judgement
from testbed.analysis.headline import headline
from testbed.analysis.tables import Tables
from testbed.text.tables import format_table, wrap

_MOST_WARNINGS = 8


def summary(tables: Tables, judgements: Sequence[Judgement] = ()) -> str:
    blocks = [
        *(
            lines
            for grid in overview.grids(tables)
            for lines in (format_table(grid), [wrap(grid.legend)])
        ),
        map(wrap, overview.warnings(tables, _MOST_WARNINGS)),
        (wrap(str(judgement)) for judgement in judgements),
        [wrap(headline(tables))],
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks)))
