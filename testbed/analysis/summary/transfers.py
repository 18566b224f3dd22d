"""The summary's table of atomic transfers: what became of a ledger's items under each protocol."""

from collections.abc import Iterator, Sequence

from testbed import journal
from testbed.analysis.job import ledger
from testbed.analysis.summary.declaration import SummaryColumn, SummaryTable
from testbed.analysis.tables import Tables, contenders
from testbed.text.tables import TextTable

_PROTOCOLS: dict[journal.Transfer, str] = {"ledger": "four messages", "retry": "timeout-and-retry"}


def _total(index: int) -> SummaryColumn[Sequence[int]]:
    names = " or ".join(f"`{columns[index].name}`" for columns in ledger.COLUMNS.values())
    heading = ledger.COLUMNS["ledger"][index].heading
    return SummaryColumn(heading, f"The total {names}", lambda totals: f"{totals[index]:,}")


TABLE = SummaryTable(
    title="Atomic transfer",
    description="For a campaign with a ledger. A row for each contender and protocol.",
    name_heading="transfer",
    columns=[_total(index) for index in range(len(ledger.COLUMNS["ledger"]))],
    legend="Items, summed. detour, rejoin: how a doubted one was settled. in doubt: it never was.",
    ends_in_words=False,
)


def table(tables: Tables) -> TextTable:
    return TABLE.fill(_rows(tables))


def _rows(tables: Tables) -> Iterator[tuple[object, Sequence[int] | None]]:
    trials = tables.trials.assign(contender=contenders(tables.trials, tables.trials))
    names = [column.name for columns in ledger.COLUMNS.values() for column in columns]
    for contender, audited in trials.dropna(subset=names).groupby("contender", sort=False):
        yield contender, None
        for protocol, columns in ledger.COLUMNS.items():
            yield _PROTOCOLS[protocol], [audited[column.name].sum() for column in columns]
