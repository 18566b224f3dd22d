"""What each failure does to a job under each remedy.

The closed form and the simulation both take their rules from this module.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, assert_never

from testbed.fleet.failures import Failure
from testbed.fleet.inputs import Inputs
from testbed.fleet.values import Value, Values

Seconds = Any
"""A mean time, or an array with a time for each failure. The rules are linear, so both work."""
Handling = Literal["reroute", "failover", "wait", "restart", "spare", "elastic"]
"""How a job gets past a failure."""


@dataclass(frozen=True)
class Remedy:
    name: str
    recovery: Literal["restart", "spare", "elastic"] = "restart"
    failover: bool = False
    changes: Values = field(default_factory=dict)

    def applied_to(self, inputs: Inputs) -> Inputs:
        return replace(inputs, **{name: one.value for name, one in self.changes.items()})


class Impact(NamedTuple):
    """What one failure does to a job: how long each state lasts, from the failure's onset."""

    down: Seconds = 0
    """The job is dead, and then goes back to its last checkpoint."""
    stalled: Seconds = 0
    regrouping: Seconds = 0
    failed_over: Seconds = 0
    """The job runs at `degraded_ratio`, however many NICs are lost."""
    missing_node: Seconds = 0
    """The job runs without one of its nodes."""


class Checkpointing(NamedTuple):
    interval_s: float
    """The work between checkpoints. It is infinite if nothing ever rolls the job back."""
    pause_s: float
    lag_s: float
    """The time from the end of the pause until the checkpoint can be used."""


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
    """The remedies to compare. The first is the baseline for the others' savings."""
    asynchronous = {"checkpoint_mode": Value("async", "given", "the remedy")}
    return [
        Remedy("restart"),
        Remedy("async checkpoints", changes=asynchronous),
        Remedy("spares", "spare"),
        Remedy("elastic", "elastic"),
        Remedy("failover", failover=True),
        *(
            Remedy(f"failover + {name}", "restart", True, changes)
            for name, changes in detectors.items()
        ),
        Remedy("async, spares, failover", "spare", True, asynchronous),
    ]


def handling(failure: Failure, remedy: Remedy, inputs: Inputs) -> Handling:
    in_time = inputs.detect_time + inputs.resume_time < inputs.stall_limit
    if failure.blast_radius == "trunk" and (in_time or failure.self_heals):
        return "reroute"
    has_sibling = failure.blast_radius in ("nic", "leaf") and inputs.gpus_per_node > 1
    if in_time and (failure.blast_radius == "redundant" or (has_sibling and remedy.failover)):
        return "failover"
    if failure.self_heals:
        return "wait"
    return remedy.recovery if failure.blast_radius in ("nic", "redundant", "node") else "restart"


def impact_of(
    failure: Failure, remedy: Remedy, inputs: Inputs, outage_s: Seconds, spare_wait_s: Seconds = 0
) -> Impact:
    switch_s = inputs.detect_time + inputs.resume_time
    match how := handling(failure, remedy, inputs):
        case "reroute":
            return Impact(stalled=inputs.resume_time if failure.self_heals else switch_s)
        case "failover":
            stalled_s = min(failure.outage_s, switch_s) if failure.self_heals else switch_s
            return Impact(stalled=stalled_s, failed_over=outage_s)
        case "wait":
            return Impact(stalled=outage_s)
        case "spare":
            return Impact(down=inputs.stall_limit + spare_wait_s + inputs.swap_time)
        case "elastic":
            # It regroups without the node, and again when the node rejoins.
            regrouping_s = inputs.stall_limit + 2 * inputs.regroup_time
            return Impact(regrouping=regrouping_s, missing_node=outage_s + inputs.restore_time)
        case "restart":
            return Impact(down=inputs.stall_limit + outage_s + inputs.restore_time)
        case _:
            assert_never(how)


def out_of_pool_s(inputs: Inputs, outage_s: Seconds) -> Seconds:
    """How long a swap leaves the pool of spares one node short.

    The failed node counts as a spare again just in time for a job that waits for it to lose as much
    as it would by restarting.
    """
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
    """Young's best interval between checkpoints, which is a first-order estimate."""
    return math.sqrt(2 * cost_s * mttf_s)


def daly_s(cost_s: float, mttf_s: float) -> float:
    """Daly's best interval between checkpoints, which adds higher-order terms to Young's."""
    if (ratio := cost_s / (2 * mttf_s)) >= 1:
        return mttf_s
    return young_s(cost_s, mttf_s) * (1 + math.sqrt(ratio) / 3 + ratio / 9) - cost_s
