"""The ground truth of a trial: its faults, grouped by the culprit that a diagnosis should name."""

from dataclasses import dataclass

from testbed import journal
from testbed.analysis.fault_traits import Method, traits_of
from testbed.analysis.record import InjectedFault, Record
from testbed.health.symptoms import Trouble

_CLOCK_SLACK_NS = 1_000_000
_DIAGNOSIS_GRACE_NS = 3_000_000_000  # after the repair and the detector's worst case


@dataclass(frozen=True)
class FaultyTarget:
    """All the faults on one link, node or group of links, in order of onset."""

    faults: list[journal.Fault]
    until_ns: float
    """An accusation that is first made after this time is not due to these faults."""

    @property
    def onset_ns(self) -> int:
        return self.faults[0].t_ns

    def is_named_by(self, culprit: str, t_ns: float) -> bool:
        """Whether the accusation is exactly right. For a node's fault, one of its links is not."""
        first = self.faults[0]
        return culprit in (first.nodes or first.links) and self._covers(t_ns)

    def explains(self, culprit: str, t_ns: float) -> bool:
        """Whether the accusation names any node or link that these faults touched."""
        first = self.faults[0]
        return culprit in (*first.nodes, *first.links) and self._covers(t_ns)

    def has_trouble(self, trouble: Trouble) -> bool:
        return any(trouble == _trouble_of(fault) for fault in self.faults)

    def should_be_seen_by(self, method: Method) -> bool:
        """Whether this target counts towards the method's recall."""
        return any(method in _methods_that_should_see(fault) for fault in self.faults)

    def __str__(self) -> str:
        first = self.faults[0]
        return f"{first.kind} on {first.target}" + f" ({first.mode})" * bool(first.mode)

    def _covers(self, t_ns: float) -> bool:
        return self.onset_ns - _CLOCK_SLACK_NS <= t_ns <= self.until_ns


def faulty_targets(record: Record) -> list[FaultyTarget]:
    """A fault has no culprit if it has no link or node, as `cpu`, or has harmed nothing yet."""
    by_target: dict[tuple[str, ...], list[InjectedFault]] = {}
    for injection in record.injections:
        if target := (*injection.start.nodes, *injection.start.links):
            by_target.setdefault(target, []).append(injection)
    grace_ns = _DIAGNOSIS_GRACE_NS + record.trial.detect_bound_ns
    return [
        FaultyTarget([it.start for it in faults], max(it.repair_ns for it in faults) + grace_ns)
        for faults in by_target.values()
        if any(it.start.mode not in traits_of(it.start).healthy_modes for it in faults)
    ]


def _trouble_of(fault: journal.Fault) -> Trouble | None:
    traits = traits_of(fault)
    if fault.nodes and traits.trouble_on_node:
        return traits.trouble_on_node
    if fault.effect == "dead" and traits.trouble_when_dead:
        return traits.trouble_when_dead
    return traits.trouble


def _methods_that_should_see(fault: journal.Fault) -> set[Method]:
    methods = set(traits_of(fault).seen_by)
    if fault.effect == "dead":
        methods |= {"detector", "carrier"}
        if fault.nodes:
            methods.add("silence")
    if fault.black_hole:
        methods.add("loss")
    return methods
