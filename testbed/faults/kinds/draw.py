"""The fault kind `draw`, which makes every seed a case that nobody has seen.

Every choice is checked whatever the seed picks, so that a mistake does not wait for its seed.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, FaultKind
from testbed.faults.registry import AnyFault, fault_kinds
from testbed.faults.targets import TIERS, link_names
from testbed.spec.explain import first_cause
from testbed.spec.model import written
from testbed.spec.units import US, Duration


class Draw(FaultKind):
    """One fault of another kind, with settings that the seed picks."""

    kind: Literal["draw"] = "draw"
    at: Duration
    """The earliest time at which the fault begins."""
    within: Duration = written("0s")
    """The fault begins up to this long after `at`."""
    fault: str
    """The fault's kind: any but `draw` and `replay`."""
    settings: dict[str, Any] = Field(default={}, alias="with")
    """The fault's other keys. The seed picks one item of each list, and for `link: access`,
    `fabric` or `all` one of those links."""

    family = Family.GENERATOR
    example = "{kind: draw, at: 1s, fault: loss, with: {link: access, ratio: [1%, 5%]}}"
    traits = None
    can_be_drawn = False

    def expand(self, context: Context) -> Iterator[Fault]:
        stream = context.random_stream(
            self.kind, self.fault, self.at, sorted(self.settings.items())
        )
        context.check_onset(self.at + self.within, "within")
        choices = self._choices(context.fabric)
        if (name := repr(self)) not in context.checked:
            self._check_choices(choices, context)
            context.checked.add(name)
        settings = {key: stream.choice(choices[key]) for key in sorted(choices)}
        at_ns = self.at + stream.randint(0, self.within // US) * US
        return context.expand(self._entry(settings, at_ns))

    def _choices(self, fabric: Fabric) -> dict[str, list[Any]]:
        """For each key under `with`, the values that the seed picks from."""
        if self.fault in fault_kinds() and not fault_kinds()[self.fault].can_be_drawn:
            raise FieldError(f"a {self.fault} cannot be drawn", "fault")
        choices = {}
        for key, value in self.settings.items():
            with at_field("with", key):
                if key in ("kind", "at"):
                    raise FieldError("the draw itself gives this")
                if value == []:
                    raise FieldError("must not be empty")
                is_tier = key == "link" and isinstance(value, str) and value in TIERS
                values = link_names(value, fabric) if is_tier else value
            choices[key] = values if isinstance(values, list) else [values]
        return choices

    def _check_choices(self, choices: dict[str, list[Any]], context: Context) -> None:
        """Try each value once, with the first value of every other key, at the latest onset."""
        first = {key: values[0] for key, values in choices.items()}
        others = ({key: value} for key, values in choices.items() for value in values[1:])
        for change in ({}, *others):
            entry = self._entry(first | change, self.at + self.within)
            with at_field("with"):
                # The copy counts its random streams afresh, so the trial's own are not disturbed.
                next(replace(context, seed=0).expand(entry), None)

    def _entry(self, settings: dict[str, Any], at_ns: int) -> FaultKind:
        try:
            return _parser().validate_python({"kind": self.fault, "at": f"{at_ns}ns", **settings})
        except ValidationError as error:
            path, cause = first_cause(error)
            key = ("fault",) if path == ("kind",) else ("with", *path[1:])
            raise FieldError(cause, *key) from None


@cache
def _parser() -> TypeAdapter[FaultKind]:
    return TypeAdapter(AnyFault)
