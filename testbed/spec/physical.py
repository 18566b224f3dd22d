"""The part of a `topology` that says how its cables and ports behave."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import WithJsonSchema, WrapSerializer, WrapValidator

from testbed.spec import limits
from testbed.spec.mechanisms import Mechanism
from testbed.spec.model import Model, written
from testbed.spec.units import SIZE, TIME, Duration, S, Size

PropagationDelay = Annotated[Duration, TIME.between(0, limits.DELAY_NS)]
PortTimer = Annotated[Duration, TIME.between(0, 60 * S)]
QueueDepth = Annotated[Size, SIZE.between(1024, limits.QUEUE_BYTES)]


def _unless_off(value: object, handler: Callable[[object], object]) -> object:
    return value if value == "off" else handler(value)


if TYPE_CHECKING:
    EcnThreshold = int | Literal["off"]
else:  # as a union, one bad value would give an error for each member
    EcnThreshold = Annotated[
        QueueDepth,
        WrapValidator(_unless_off),
        WrapSerializer(_unless_off),
        # To a YAML 1.1 reader, off is false.
        WithJsonSchema({"type": ["string", "boolean"], "examples": ["64KiB", "off"]}),
    ]


class PortSettings(Model):
    """One port's own settings. `delay` and `training` apply to its whole link."""

    delay: PropagationDelay | None = None
    debounce: PortTimer | None = None
    training: PortTimer | None = None
    queue: QueueDepth | None = None
    ecn: EcnThreshold | None = None


class PhysicalLayer(Model):
    delay: PropagationDelay = written("0s")
    """How long a frame takes to cross a link, each way."""
    debounce: PortTimer = written("0s")
    """How long a port must be without signal before it reports the loss of carrier."""
    training: PortTimer = written("0s")
    """How long a link that lost its signal stays dead after the repair."""
    queue: QueueDepth | None = None
    """The depth of a switch port's egress queue: 128 full frames or 50 ms by default."""
    ecn: EcnThreshold = "off"
    """A switch's port marks a frame that leaves more bytes than this behind it in the queue."""
    ports: dict[str, PortSettings] | None = None
    """Settings for single ports, by the port's name."""
    impair_with: Mechanism | None = None
    """The mechanism for delay and impairments; the best that the machine has by default."""
