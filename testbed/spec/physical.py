"""The part of a `topology` that says how its cables and ports behave."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import WithJsonSchema, WrapSerializer, WrapValidator

from testbed.spec import limits
from testbed.spec.mechanisms import Mechanism
from testbed.spec.model import Model, written
from testbed.spec.units import SIZE, TIME, Duration, S, Size

Flight = Annotated[Duration, TIME.between(0, limits.DELAY_NS)]
Timer = Annotated[Duration, TIME.between(0, 60 * S)]
Depth = Annotated[Size, SIZE.between(1024, limits.QUEUE_BYTES)]


def _unless_off(value: object, handler: Callable[[object], object]) -> object:
    return value if value == "off" else handler(value)


if TYPE_CHECKING:
    Threshold = int | Literal["off"]
else:  # as a union, one bad value would draw a complaint from each side
    Threshold = Annotated[
        Depth,
        WrapValidator(_unless_off),
        WrapSerializer(_unless_off),
        # To a YAML 1.1 reader, off is false.
        WithJsonSchema({"type": ["string", "boolean"], "examples": ["64KiB", "off"]}),
    ]


class PortSettings(Model):
    """Where one port differs from the rest. `delay` and `training` are its whole link's."""

    delay: Flight | None = None
    debounce: Timer | None = None
    training: Timer | None = None
    queue: Depth | None = None
    ecn: Threshold | None = None


class PhysicalLayer(Model):
    delay: Flight = written("0s")
    """How long a frame takes to cross a link, each way."""
    debounce: Timer = written("0s")
    """How long a port must be without signal before it reports the loss of carrier."""
    training: Timer = written("0s")
    """How long a link that lost its signal stays dead after the repair."""
    queue: Depth | None = None
    """What a switch's port can hold for sending; 128 full frames or 50 ms by default."""
    ecn: Threshold = "off"
    """A switch's port marks the frames that leave more than this behind them in its queue."""
    ports: dict[str, PortSettings] | None = None
    """Exceptions, by port."""
    impair_with: Mechanism | None = None
    """The mechanism for delay and impairments; the best that the machine has by default."""
