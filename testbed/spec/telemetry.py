"""The `telemetry` of a campaign: what is read from every port, and how often."""

from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

from testbed.errors import quote
from testbed.spec import limits
from testbed.spec.model import Model
from testbed.spec.units import MS, TIME, Duration, S

_DEFAULT_INTERVAL_NS, _DEFAULT_MAX_READINGS_PER_S, _DEFAULT_MAX_ROUNDS = 250 * MS, 200, 500


class Readings(Model):
    counters: bool = True
    """Read the kernel's counters for each port."""
    optics: bool = True
    """Read a modelled optical module in each port."""
    interval: Annotated[Duration, TIME.between(20 * MS, limits.DURATION_NS)] | None = None
    """The time between readings: 250ms by default, or longer in a large or long trial."""

    @property
    def is_on(self) -> bool:
        return self.counters or self.optics

    def interval_ns(self, ports: int, duration_ns: int) -> int:
        slowest = (ports * S // _DEFAULT_MAX_READINGS_PER_S, duration_ns // _DEFAULT_MAX_ROUNDS)
        return self.interval or max(_DEFAULT_INTERVAL_NS, *slowest)


def _expand_none(value: object) -> object:
    if value == "none":
        return {"counters": False, "optics": False}
    if not isinstance(value, dict | Readings):
        raise ValueError(
            f"expected none, or a mapping such as {{interval: 1s}}, not {quote(value)}"
        )
    return value


Telemetry = Annotated[
    Readings,
    BeforeValidator(_expand_none),
    WithJsonSchema({"anyOf": [{"const": "none"}, Readings.model_json_schema()]}),
]
