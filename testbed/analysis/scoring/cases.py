"""The truth: what a trial's faults did, as the culprits that a diagnosis ought to name."""

from collections.abc import Callable
from dataclasses import dataclass

from testbed import journal
from testbed.analysis.record import InjectedFault, Record
from testbed.health.symptoms import Trouble

_CLOCK_SLACK_NS, _TO_CONCLUDE_NS = 1_000_000, 3_000_000_000
_QUEUEING = ("slow", "elephant", "incast", "saturate", "queue")
CORRUPTING = ("bit-flip", "nan", "miscompute")
_TROUBLES: dict[str | None, Trouble] = {
    **dict.fromkeys(("elephant", "incast", "saturate", "queue"), "congestion"),
    **dict.fromkeys(CORRUPTING, "corruption"),
    "ber": "optics",
    "delay": "delay",
    "ecc": "memory-errors",
    "slow": "slow-link",
    "straggler": "slow-rank",
    "swap": "miswired",
}

SCOPES: dict[str, Callable[[journal.Fault], bool]] = {
    "detector": lambda fault: fault.effect == "dead",
    "carrier": lambda fault: fault.effect == "dead",
    "silence": lambda fault: fault.kind == "pause" or bool(fault.nodes and fault.effect == "dead"),
    "loss": lambda fault: fault.kind in ("loss", "corrupt") or fault.black_hole,
    "queues": lambda fault: fault.kind in _QUEUEING,
    "one-way delay": lambda fault: fault.kind in (*_QUEUEING, "delay"),
    "optics": lambda fault: fault.kind in ("ber", "slow"),
    "straggler": lambda fault: fault.kind == "straggler",
    "audit": lambda fault: fault.kind in CORRUPTING,
    "known-answer": lambda fault: fault.kind in CORRUPTING,
    "shadow": lambda fault: fault.kind in CORRUPTING,
    "ecc": lambda fault: fault.kind == "ecc",
}
"""By method, the faults that it is meant to see. Its recall is over those."""


@dataclass(frozen=True)
class Case:
    """All the faults on one target, in order."""

    faults: list[journal.Fault]
    until_ns: float
    """An accusation that is first made after this is not due to them."""

    @property
    def onset_ns(self) -> int:
        return self.faults[0].t_ns

    def is_named_by(self, culprit: str, t_ns: float) -> bool:
        """A node's fault is not named by one of its links."""
        first = self.faults[0]
        return culprit in (first.nodes or first.links) and self._covers(t_ns)

    def explains(self, culprit: str, t_ns: float) -> bool:
        first = self.faults[0]
        return culprit in (*first.nodes, *first.links) and self._covers(t_ns)

    def __str__(self) -> str:
        first = self.faults[0]
        return f"{first.kind} on {first.target}" + f" ({first.mode})" * bool(first.mode)

    def is_a(self, trouble: Trouble) -> bool:
        return any(trouble == _trouble_of(fault) for fault in self.faults)

    def _covers(self, t_ns: float) -> bool:
        return self.onset_ns - _CLOCK_SLACK_NS <= t_ns <= self.until_ns


def cases(record: Record) -> list[Case]:
    """A busy machine is nobody's fault, and nor is a bit error rate that stays healthy."""
    by_target: dict[tuple[str, ...], list[InjectedFault]] = {}
    for injection in record.injections:
        if target := (*injection.start.nodes, *injection.start.links):
            by_target.setdefault(target, []).append(injection)
    slack_ns = _TO_CONCLUDE_NS + record.trial.detect_bound_ns
    return [
        Case([it.start for it in its], max(it.repair_ns for it in its) + slack_ns)
        for its in by_target.values()
        if any(it.start.mode != "clean" for it in its)
    ]


def _trouble_of(fault: journal.Fault) -> Trouble:
    if fault.kind in _TROUBLES:
        return _TROUBLES[fault.kind]
    return "node-down" if fault.nodes else "link-down" if fault.effect == "dead" else "loss"
