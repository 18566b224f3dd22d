"""The `expect` of a campaign: bounds on its results, which decide the exit status."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.spec.faults import FaultClass
from testbed.spec.impairments import Direction
from testbed.spec.model import Model, Number
from testbed.spec.spell import Mode

FaultMetric = Literal[
    "late_ms",
    "detect_ms",
    "agree_ms",
    "converge_ms",
    "reroute_ms",
    "ghost_up_s",
    "ghost_down_s",
    "split_s",
    "path_ghost_s",
    "stall_ms",
    "recovery_ms",
    "degraded_ratio",
    "failback_ms",
    "outage_ms",
    "queue_drops",
    "ecn_marks",
]
IntegrityMetric = Literal["wrong_steps", "ledger_lost", "ledger_duplicated", "ledger_altered"]
TrialMetric = Literal[
    IntegrityMetric,
    "ledger_items",
    "ledger_in_doubt",
    "retry_in_doubt",
    "baseline_step_ms",
    "busbw_mbit",
    "goodput",
    "false_alarms",
    "missed_faults",
    "partitioned_s",
    "detector_cpu",
    "detector_fps",
    "detector_share",
]


class Expectation(Model):
    """A statistic of one column, over the rows that match, must lie within bounds."""

    metric: Literal[FaultMetric, TrialMetric]
    stat: Literal["median", "mean", "min", "max", "sum"] = "median"
    below: Number | None = None
    above: Number | None = None
    scenario: str | None = None
    detector: str | None = None
    response: str | None = None
    job: str | None = None
    mode: Literal[Mode, Direction, "software", "node"] | None = None
    fault_class: Literal[FaultClass, "degraded", "stress"] | None = Field(
        default=None, alias="class"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.below is None and self.above is None:
            raise FieldError("give a bound: below, above or both")
        if self.below is not None and self.above is not None and self.below <= self.above:
            raise FieldError(f"nothing is both below this and above {self.above:g}", "below")
        for key in ("mode", "class"):
            if key in self.filters and not self.per_fault:
                raise FieldError(f"{self.metric} is measured per trial, not per fault", key)
        return self

    @property
    def per_fault(self) -> bool:
        return self.metric in get_args(FaultMetric)

    @property
    def filters(self) -> dict[str, str]:
        """The value that each named column must have."""
        bounds = {"metric", "stat", "below", "above"}
        return self.model_dump(by_alias=True, exclude=bounds, exclude_none=True)
