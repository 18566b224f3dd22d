"""Applies the optics rules to emulated ports. A port's first reading is its day one."""

from collections import defaultdict

from testbed import journal
from testbed.health.optics.grades import Judgement, Reason
from testbed.health.optics.reading import Reading
from testbed.health.optics.rules import RECENT, judge

CONFIRMING_READINGS = 2
"""How many readings in a row must show bit errors before they count."""

_ERROR_RULES = ("ber", "uncorrectables")


class ModuleHistories:
    """Keeps each port's readings, and judges a new one against them and its neighbours."""

    def __init__(self) -> None:
        self._by_node: dict[str, dict[str, list[Reading]]] = defaultdict(dict)

    def judge(self, event: journal.Optics, rated_bps: int | None = None) -> Judgement:
        reading = _reading(event, rated_bps)
        ports = self._by_node[event.node]
        history = ports.setdefault(event.port, [])
        neighbours = [readings[-1] for port, readings in ports.items() if port != event.port]
        judgement = judge(reading, history, neighbours)
        history.append(reading)
        del history[1:-RECENT]
        return judgement


def bit_error_reasons(judgement: Judgement, verdict: str | None = None) -> list[Reason]:
    """The reasons that are about bit errors. A warm or dim module may be doing no harm."""
    errors = (reason for reason in judgement.reasons if reason.rule in _ERROR_RULES)
    return [reason for reason in errors if verdict in (None, reason.verdict)]


def _reading(event: journal.Optics, rated_bps: int | None) -> Reading:
    return Reading(
        port=event.port,
        serial=event.serial,
        temperature_c=event.temperature_c,
        ber=dict(enumerate(event.ber)),
        symbol_errors=dict(enumerate(event.symbol_errors)),
        rx_dbm=dict(enumerate(event.rx_dbm)),
        bias_ma=dict(enumerate(event.bias_ma)),
        esnr_db=dict(enumerate(event.esnr_db)),
        uncorrectables=event.uncorrectables,
        speed_bps=event.speed_bps,
        rated_bps=rated_bps and rated_bps // 8 * 8,  # the kernel keeps whole bytes
    )
