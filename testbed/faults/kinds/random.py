"""The fault kind `random`.

No public record gives the lengths of real flaps, so their distribution is an assumption. Only
the generator's `random()` method is used, since its sequence is the same in every Python.
"""

import math
from collections.abc import Iterator
from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from testbed.errors import FieldError, at_field
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, FailureMode, FaultKind, Length, Links
from testbed.faults.targets import link_names
from testbed.spec.fault_terms import FaultClass
from testbed.spec.model import written
from testbed.spec.units import MS, TIME, US, Duration, PerDay, Ratio, S

FlapClass = Literal["self-healing", "disruptive"]

_DAY_NS = 86_400 * S
# As fractions of stall_limit. If nothing responds, a flap under a third of the limit never kills a
# job, and one over it always does. The band between, where TCP's backoff decides, is left out.
_DEFAULT_LENGTHS = {"self-healing": (0.01, 0.3), "disruptive": (1.2, 3.0)}


class Random(FaultKind):
    """Flaps and failures arrive as a Poisson process, on links drawn evenly.

    Each entry has a random stream of its own, so adding one leaves the others' faults unchanged.
    """

    kind: Literal["random"] = "random"
    rate: PerDay
    """The rate of arrivals over all the chosen links together, as in `6/min`."""
    links: Links = "access"
    """`access` (host to leaf), `fabric` (switch to switch), `all`, or links by name."""
    mix: dict[FaultClass, Ratio] = Field(default={"self-healing": 0.85, "disruptive": 0.15})
    """The share of each class, adding up to 1. A `self-healing` or `disruptive` arrival is a
    `flap`, and a `hard` one is a `fail`."""
    mode: FailureMode = "carrier"
    durations: dict[FlapClass, tuple[Length, Length]] = Field(default={})
    """`[shortest, longest]` for a class of flap. Lengths are log-uniform, which is an assumption.
    By default they are 1% to 30% of `stall_limit` for `self-healing`, and 1.2 to 3 times it for
    `disruptive`."""
    at: Duration = written("0s")
    """When arrivals begin."""
    until: Duration | None = None
    """When arrivals stop. By default, at the end of the trial."""

    family = Family.GENERATOR
    example = "{kind: random, rate: 60/min, mix: {self-healing: 0.8, disruptive: 0.1, hard: 0.1}}"
    traits = None

    def expand(self, context: Context) -> Iterator[Fault]:
        timing = (self.rate, self.at, self.until, sorted(self.durations.items()))
        stream = context.random_stream(*timing, self.links, self.mode, sorted(self.mix.items()))
        with at_field("links"):
            links = link_names(self.links, context.fabric)
        lengths = self._length_ranges(context.stall_limit_ns)
        until_ns = min(self.until or context.duration_ns, context.duration_ns)
        now_ns = float(self.at)
        while (now_ns := now_ns - math.log(1 - stream.random()) * _DAY_NS / self.rate) < until_ns:
            link = links[int(stream.random() * len(links))]
            fault_class = self._pick_class(stream.random())
            position = stream.random()
            at_ns = int(now_ns) // US * US
            if fault_class == "hard":
                yield Fault("fail", link, self.mode, at_ns)
            else:
                shortest, longest = lengths[fault_class]
                duration_ns = round(shortest * (longest / shortest) ** position) // US * US
                yield Fault("flap", link, self.mode, at_ns, max(duration_ns, shortest))

    def _pick_class(self, draw: float) -> FaultClass:
        classes: list[FaultClass] = [name for name in get_args(FaultClass) if self.mix.get(name)]
        draw *= sum(self.mix.values())
        for name in classes:
            draw -= self.mix[name]
            if draw < 0:
                return name
        return classes[-1]  # reached only by rounding

    def _length_ranges(self, stall_limit_ns: int) -> dict[str, tuple[int, int]]:
        lengths = {
            name: (max(MS, round(low * stall_limit_ns)), max(MS, round(high * stall_limit_ns)))
            for name, (low, high) in _DEFAULT_LENGTHS.items()
        }
        for name, (shortest, longest) in self.durations.items():
            self_healing = name == "self-healing"
            if longest >= stall_limit_ns if self_healing else shortest < stall_limit_ns:
                rule = "shorter than" if self_healing else "at least"
                message = f"a {name} flap is {rule} stall_limit ({TIME.show(stall_limit_ns)})"
                raise FieldError(message, "durations", name)
            lengths[name] = (shortest, longest)
        return lengths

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
