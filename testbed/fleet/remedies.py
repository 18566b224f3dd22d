"""The changes that a study compares, and how much each one asks of those who make it."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

from testbed.fleet.inputs import ASSUMED, Inputs
from testbed.fleet.values import Value, Values


class Effort(IntEnum):
    """What a remedy needs, from the cheapest up. The order is an assumption."""

    NOTHING = 0
    SETTING = 1
    CHECKPOINT_CODE = 2
    SPARE_NODES = 3
    HOST_SOFTWARE = 4
    NEW_DETECTOR = 5
    NEW_FRAMEWORK = 6
    SEVERAL_CHANGES = 7

    @property
    def label(self) -> str:
        article = "a " if self in (self.SETTING, self.NEW_DETECTOR, self.NEW_FRAMEWORK) else ""
        return article + self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Remedy:
    name: str
    recovery: Literal["restart", "spare", "elastic"] = "restart"
    failover: bool = False
    changes: Values = field(default_factory=dict)
    effort: Effort = Effort.NOTHING

    def applied_to(self, inputs: Inputs) -> Inputs:
        changes = {name: one.value for name, one in self.changes.items()}
        return replace(inputs, **changes) if changes else inputs


BASELINE = Remedy("restart")

DETECTORS: dict[str, Values] = {
    name: {"detect_time": Value(seconds, "assumed", f"{ASSUMED}: {reason}")}
    for name, seconds, reason in (
        ("BGP hold 9s", 7.5, "the hold time, less half of a 3s keepalive"),
        ("BFD 50ms x3", 0.125, "2.5 intervals"),
        ("BFD 3.3ms x3", 0.008, "2.5 intervals, in hardware"),
        ("token", 0.003, "about the lab's figure on a few hundred links"),
    )
}


def remedies(detectors: dict[str, Values]) -> list[Remedy]:
    """The baseline, and then the remedies that need more than a setting."""
    asynchronous = {"checkpoint_mode": Value("async", "given", "the remedy")}
    return [
        BASELINE,
        Remedy("async checkpoints", changes=asynchronous, effort=Effort.CHECKPOINT_CODE),
        Remedy("spares", "spare", effort=Effort.SPARE_NODES),
        Remedy("elastic", "elastic", effort=Effort.NEW_FRAMEWORK),
        Remedy("failover", failover=True, effort=Effort.HOST_SOFTWARE),
        *(
            Remedy(f"failover + {name}", "restart", True, changes, Effort.NEW_DETECTOR)
            for name, changes in detectors.items()
        ),
        Remedy("async, spares, failover", "spare", True, asynchronous, Effort.SEVERAL_CHANGES),
    ]
