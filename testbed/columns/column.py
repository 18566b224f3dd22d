"""What the declaration of a column holds."""

import math
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from typing import Literal

from testbed.text.durations import format_duration


@dataclass(frozen=True)
class Unit:
    name: str
    dtype: Literal["object", "Int64", "float64"]
    """The pandas type that a column is built and read back as."""
    decimals: int | None = None
    """A value is rounded to this many decimals when it is stored."""
    ns: int | None = None
    """For a unit of time, its length in nanoseconds."""


TEXT = Unit("text", "object")
COUNT = Unit("count", "Int64")
INTEGER = Unit("integer", "Int64")
BYTES = Unit("bytes", "Int64")
US = Unit("µs", "float64", decimals=3, ns=10**3)
MS = Unit("ms", "float64", decimals=3, ns=10**6)
SECONDS = Unit("s", "float64", decimals=6, ns=10**9)
LINK_SECONDS = Unit("link-seconds", "float64", decimals=6, ns=10**9)


def real(name: str, decimals: int) -> Unit:
    """The unit of a real number that is not a time."""
    return Unit(name, "float64", decimals)


class Subject(Enum):
    """What a metric measures, which decides the rows that its statistics use."""

    FABRIC = auto()
    """The fabric, the detector or the lab. Every job's row repeats the value, so it counts once."""
    JOB = auto()
    """One job, with or without faults. Each job's row counts."""
    JOB_IMPACT = auto()
    """What faults did to one job. Faults on links that the job was not using prove nothing here."""
    LOST_TIME = auto()
    """As `JOB_IMPACT`, and a job that died also fails every upper bound on it."""


FABRIC, JOB = Subject.FABRIC, Subject.JOB
JOB_IMPACT, LOST_TIME = Subject.JOB_IMPACT, Subject.LOST_TIME
NO_METRIC = None
"""In place of a subject, for a column that `expect` cannot bound."""


@dataclass(frozen=True)
class BaselineRule:
    """How `--baseline` compares a column with an earlier run. Higher values are worse."""

    stat: Literal["median", "mean"]
    slack: float
    """Growth that is allowed on top of the tolerance, in the column's unit. It covers the lab's own
    scheduling, or one more of TCP's retransmissions."""
    position: float = math.inf
    """Its place in the list of comparisons. The default is the end."""


@dataclass(frozen=True, eq=False)
class Column:
    """Declared as an attribute of a class, from which it takes its name."""

    name: str = field(init=False)
    unit: Unit
    source: str
    """The module of `testbed.analysis` that computes it."""
    subject: Subject | None
    meaning: str
    """In Markdown, for the reference page."""
    _: KW_ONLY
    label: str | None = None
    """Its heading in a summary table or a figure, if the name without its unit will not do."""
    display: str | None = None
    """A `str.format` pattern for summaries. By default a time is shown as a duration."""
    baseline: BaselineRule | None = None
    counts_failures: bool = False
    """An upper bound in `expect` uses `max` by default, since a median hides rare failures."""
    trusted_if_inconclusive: bool = False
    """It does not depend on the lab's timing, so inconclusive trials count too."""

    def __set_name__(self, owner: type, attribute: str) -> None:
        object.__setattr__(self, "name", attribute.removesuffix("_"))

    @property
    def heading(self) -> str:
        stem = self.name.rpartition("_")[0] if self.unit.ns else self.name
        return self.label or stem.replace("_", " ")

    @property
    def is_per_job(self) -> bool:
        return self.subject in (JOB, JOB_IMPACT, LOST_TIME)

    @property
    def measures_impact(self) -> bool:
        return self.subject in (JOB_IMPACT, LOST_TIME)

    def show(self, value: float | None) -> str:
        """A number as a summary prints it, or a dash if there is none."""
        if value is None or math.isnan(value):
            return "-"
        if self.display:
            return self.display.format(value)
        return format_duration(value * self.unit.ns) if self.unit.ns else f"{value:,g}"

    def from_ns(self, ns: float) -> float:
        """A time in this column's unit, rounded to its decimals.

        Rounding after the change of unit could send one time up in seconds and down in ms.
        """
        if self.unit.ns is None or self.unit.decimals is None:
            raise TypeError(f"{self.name} is not a time")
        steps_in_unit: int = 10**self.unit.decimals
        return round(ns / (self.unit.ns // steps_in_unit), 0) / steps_in_unit


@dataclass(frozen=True, eq=False, kw_only=True)
class FaultColumn(Column):
    """A column of faults.csv. Its options say how missed, harmless and fatal faults count."""

    is_detection_time: bool = False
    """It counts as infinite if the awaited verdict never came. Impairments are left out of it in
    a trial that also has dead links."""
    if_missed: float | None = None
    """What an empty value counts as, if no end detected the fault."""
    if_unaffected: float | None = None
    """What it counts as, if the job lost nothing to the fault."""
    if_died: float | None = None
    """What it counts as, if the fault killed the job."""
    skips_impairments: bool = False
    """It has no meaning for a link that is degraded and not dead."""
    includes_already_down: bool = False
    """Statistics also include the faults on links that were already believed down."""
    higher_is_better: bool = False
    """It is a ratio to the healthy value, so 1 means no harm."""


@dataclass(frozen=True, eq=False)
class TrialColumn(Column):
    """A column of trials.csv."""


def declared_in(table: type) -> dict[str, Column]:
    """A class's columns by name, in the order in which they are declared."""
    return {column.name: column for column in vars(table).values() if isinstance(column, Column)}
