"""The `faults` of a campaign, as written. `testbed.faults` expands them into a schedule."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.congestion import Congesting
from testbed.spec.draw import Draw
from testbed.spec.ghosts import FabricFault
from testbed.spec.hosts import HostFault
from testbed.spec.impairments import Ber, Steady
from testbed.spec.model import Count, Model, written
from testbed.spec.replay import Replay
from testbed.spec.timed_fault import Links, Mode, Outage, TimedFault
from testbed.spec.units import TIME, Duration, PerDay, Ratio

FaultClass = Literal["self-healing", "disruptive", "hard"]


class Flap(TimedFault):
    """A link goes down, and comes back."""

    kind: Literal["flap"] = "flap"
    link: str
    mode: Mode = "carrier"


class Pause(TimedFault):
    """A node stops for a while. Its links stay healthy, and it goes on forwarding."""

    kind: Literal["pause"] = "pause"
    node: str
    scope: Literal["software", "node"] = "software"
    """`software`: its processes stop. `node`: its kernel detector and reflector stop too."""


class Cpu(TimedFault):
    """Busy loops compete with the lab for the machine's cores."""

    kind: Literal["cpu"] = "cpu"
    cores: Annotated[Count, Field(ge=1, le=limits.BUSY_CORES)] | None = None
    """How many loops; one for each core by default."""


class Saturate(TimedFault):
    """Other traffic fills links to their rate, both ways."""

    kind: Literal["saturate"] = "saturate"
    links: Links = "all"
    """`access` (host to leaf), `fabric` (switch to switch), `all`, or the links by name."""


class Fail(Model):
    """A link, a switch or a host dies for good."""

    kind: Literal["fail"] = "fail"
    at: Duration
    link: str | None = None
    node: str | None = None
    mode: Mode = "carrier"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.link is None) == (self.node is None):
            raise FieldError("give either link or node")
        return self


class Random(Model):
    """Faults that arrive as a Poisson process, on links drawn evenly. The seed fixes them."""

    kind: Literal["random"] = "random"
    rate: PerDay
    """Arrivals over all the chosen links together."""
    links: Links = "access"
    """`access` (host to leaf), `fabric` (switch to switch), `all`, or the links by name."""
    mix: dict[FaultClass, Ratio] = Field(default={"self-healing": 0.85, "disruptive": 0.15})
    mode: Mode = "carrier"
    durations: dict[Literal["self-healing", "disruptive"], tuple[Outage, Outage]] = Field(
        default={}
    )
    """The shortest and longest flap of a class. By default they follow from `stall_limit`."""
    at: Duration = written("0s")
    """When arrivals begin."""
    until: Duration | None = None
    """When they stop; the end of the trial by default."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.rate:
            raise FieldError("must be above zero", "rate")
        if not math.isclose(total := sum(self.mix.values()), 1, abs_tol=0.011):
            raise FieldError(f"the shares add up to {total:g}, not 1", "mix")
        if self.until is not None and self.until <= self.at:
            raise FieldError(f"must be later than at ({TIME.show(self.at)})", "until")
        for name, (shortest, longest) in self.durations.items():
            if shortest > longest:
                raise FieldError("give the shortest first, then the longest", "durations", name)
        return self


FaultSource = Annotated[
    Flap
    | Fail
    | Random
    | Replay
    | Pause
    | Cpu
    | Saturate
    | Steady
    | Ber
    | FabricFault
    | Congesting
    | HostFault
    | Draw,
    Field(discriminator="kind"),
]
