"""The `expect` of a campaign: bounds on its results, which decide the exit status."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from testbed.columns import METRICS, Column, FaultColumn
from testbed.errors import FieldError, did_you_mean, quote
from testbed.spec.fault_terms import Direction, FaultClass, LinkFailure, PauseScope
from testbed.spec.model import Model, Number
from testbed.spec.sweep import cell

if TYPE_CHECKING:
    MetricName = str
else:
    MetricName = Literal[tuple(METRICS)]

_FAILURE_COUNTS = tuple(name for name, column in METRICS.items() if column.counts_failures)
_PLAIN_STATS = ("median", "mean", "min", "max", "sum")
_PERCENTILE = r"p([1-9][0-9]?(\.[0-9]{1,3})?)"


def _check_stat(stat: str) -> str:
    if stat not in _PLAIN_STATS and not re.fullmatch(_PERCENTILE, stat):
        hint = did_you_mean(stat, [*_PLAIN_STATS, "p95", "p99", "p99.9"])
        raise ValueError(f"{quote(stat)} is not a statistic; {hint}")
    return stat


Stat = Annotated[
    str,
    AfterValidator(_check_stat),
    WithJsonSchema({"anyOf": [{"enum": list(_PLAIN_STATS)}, {"pattern": f"^{_PERCENTILE}$"}]}),
]


class Expectation(Model):
    """A statistic of one column, over the rows that match, must lie within bounds."""

    metric: MetricName
    stat: Stat = "median"
    """For an upper bound on a count of things that went wrong, the default is `max`."""
    below: Number | None = None
    above: Number | None = None
    scenario: str | None = None
    detector: str | None = None
    over: str | None = None
    """A detector to compare with. The bounds are then on the ratio, over the faults of both."""
    response: str | None = None
    job: str | None = None
    mode: Literal[LinkFailure, Direction, PauseScope] | None = None
    fault_class: Literal[FaultClass, "degraded", "stress"] | None = Field(
        default=None, alias="class"
    )
    sweep: dict[str, Any] | None = None
    """Count only the trials with these swept values."""

    @model_validator(mode="before")
    @classmethod
    def _bound_every_trial(cls, data: Any) -> Any:
        """Bound a count of failures by its maximum. A median would pass with one bad trial in 3."""
        if (
            isinstance(data, dict)
            and data.get("metric") in _FAILURE_COUNTS
            and data.get("above") is None
        ):
            return {"stat": "max"} | data
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.below is None and self.above is None:
            raise FieldError("give a bound: below, above or both")
        if self.below is not None and self.above is not None and self.below <= self.above:
            raise FieldError(f"nothing is both below this and above {self.above:g}", "below")
        if self.over is not None and self.detector in (None, self.over):
            raise FieldError("a ratio needs two detectors: give another as `detector`", "over")
        for key in ("mode", "class"):
            if key in self.filters and not self.per_fault:
                raise FieldError(f"{self.metric} is measured per trial, not per fault", key)
        return self

    @property
    def column(self) -> Column:
        return METRICS[self.metric]

    @property
    def per_fault(self) -> bool:
        return isinstance(self.column, FaultColumn)

    @property
    def filters(self) -> dict[str, Any]:
        """The value that each named column must have."""
        others = {"metric", "stat", "below", "above", "over", "sweep"}
        swept = {key: cell(value) for key, value in (self.sweep or {}).items()}
        return self.model_dump(by_alias=True, exclude=others, exclude_none=True) | swept
