"""Phrases that both searches' answers use."""

from testbed.analysis.summary.transport import transport_line
from testbed.analysis.tables import Rows
from testbed.search.stand_in import replaced_daemons
from testbed.search.trials import Outcome
from testbed.spec.campaign import Campaign


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def transport(outcome: Outcome) -> str:
    """The transport of a trial, whether it was live or simulated, and at what rate."""
    return transport_line(Rows(outcome.faults, outcome.jobs).tables())


def stand_in(campaign: Campaign) -> str | None:
    if not (kinds := replaced_daemons(campaign)):
        return None
    return (
        f"In the simulator, a heartbeat with the same timers stands in for {kinds[0]}, whose "
        "sessions can take seconds longer to come back."
    )
