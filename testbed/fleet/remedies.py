"""What each failure does to a job under each remedy. Both methods take their rules from here."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from testbed.fleet.failures import Failure
from testbed.fleet.inputs import Inputs
from testbed.fleet.values import Value, Values

Seconds = Any
"""A mean, or an array with one for each failure. The rules are linear, so either will do."""


@dataclass(frozen=True)
class Remedy:
    name: str
    recovery: Literal["restart", "spare", "elastic"] = "restart"
    failover: bool = False
    changes: Values = field(default_factory=dict)

    def applied_to(self, inputs: Inputs) -> Inputs:
        return replace(inputs, **{name: one.value for name, one in self.changes.items()})


class Blow(NamedTuple):
    """Each is a time from the failure's onset."""

    down: Seconds = 0
    """The job is dead, and then goes back to its last checkpoint."""
    stalled: Seconds = 0
    regrouping: Seconds = 0
    failed_over: Seconds = 0
    """It runs at `degraded_ratio`, however many NICs are lost."""
    short_handed: Seconds = 0
    """It runs without one node."""


class Checkpointing(NamedTuple):
    interval_s: float
    """Infinite if nothing ever rolls the job back."""
    pause_s: float
    lag_s: float
    """From the end of the pause until the checkpoint can be used."""


DETECTORS: dict[str, Values] = {
    name: {"detect_time": Value(seconds, "assumed", source)}
    for name, seconds, source in (
        ("BGP hold 9s", 7.5, "FRR's datacenter profile"),
        ("BFD 50ms x3", 0.125, "RFC 5880"),
        ("BFD 3.3ms x3", 0.008, "RFC 5880, in hardware"),
        ("token", 0.003, "about the lab's figure on 96 links"),
    )
}


def remedies(detectors: dict[str, Values]) -> list[Remedy]:
    """The first is the one that the others are compared with."""
    asynchronous = {"checkpoint_mode": Value("async", "given", "the remedy")}
    return [
        Remedy("restart"),
        Remedy("async checkpoints", changes=asynchronous),
        Remedy("spares", "spare"),
        Remedy("elastic", "elastic"),
        Remedy("failover", failover=True),
        *(Remedy(f"failover + {name}", "restart", True, its) for name, its in detectors.items()),
        Remedy("async, spares, failover", "spare", True, asynchronous),
    ]


def treatment(failure: Failure, remedy: Remedy, inputs: Inputs) -> str:
    in_time = inputs.detect_time + inputs.resume_time < inputs.stall_limit
    if failure.reach == "trunk" and (in_time or failure.is_brief):
        return "reroute"
    has_sibling = failure.reach in ("nic", "leaf") and inputs.gpus_per_node > 1
    if in_time and (failure.reach == "twin" or (has_sibling and remedy.failover)):
        return "failover"
    if failure.is_brief:
        return "wait"
    return remedy.recovery if failure.reach in ("nic", "twin", "node") else "restart"


def blow(
    failure: Failure, remedy: Remedy, inputs: Inputs, outage_s: Seconds, spare_wait_s: Seconds = 0
) -> Blow:
    switch_s = inputs.detect_time + inputs.resume_time
    match treatment(failure, remedy, inputs):
        case "reroute":
            return Blow(stalled=inputs.resume_time if failure.is_brief else switch_s)
        case "failover":
            stalled_s = min(failure.outage_s, switch_s) if failure.is_brief else switch_s
            return Blow(stalled=stalled_s, failed_over=outage_s)
        case "wait":
            return Blow(stalled=outage_s)
        case "spare":
            return Blow(down=inputs.stall_limit + spare_wait_s + inputs.swap_time)
        case "elastic":
            # It regroups without the node, and again when the node rejoins.
            regrouping_s = inputs.stall_limit + 2 * inputs.regroup_time
            return Blow(regrouping=regrouping_s, short_handed=outage_s + inputs.restore_time)
        case _:
            return Blow(down=inputs.stall_limit + outage_s + inputs.restore_time)


def out_of_pool_s(inputs: Inputs, outage_s: Seconds) -> Seconds:
    """A replaced node is a spare again just when a job that waited for it could have swapped."""
    return outage_s + max(0, inputs.restore_time - inputs.swap_time)


def checkpointing(inputs: Inputs, mttf_s: float) -> Checkpointing:
    pause_s = inputs.checkpoint_cost
    if inputs.checkpoint_mode == "async":
        pause_s = min(pause_s, inputs.async_pause)
    lag_s = inputs.checkpoint_cost - pause_s
    # No checkpoint begins until the last is written.
    interval_s = max(inputs.checkpoint_interval or daly_s(pause_s, mttf_s), lag_s)
    return Checkpointing(interval_s, pause_s, lag_s)


def young_s(cost_s: float, mttf_s: float) -> float:
    """The best interval between checkpoints, to first order."""
    return math.sqrt(2 * cost_s * mttf_s)


def daly_s(cost_s: float, mttf_s: float) -> float:
    """The same, to higher order."""
    if (ratio := cost_s / (2 * mttf_s)) >= 1:
        return mttf_s
    return young_s(cost_s, mttf_s) * (1 + math.sqrt(ratio) / 3 + ratio / 9) - cost_s
