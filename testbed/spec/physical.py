"""The part of a `topology` that says how its cables and ports behave."""

from typing import Annotated, Literal

from testbed.spec import limits
from testbed.spec.model import Model, written
from testbed.spec.units import TIME, Duration, S

Means = Literal["netem", "bpf", "relay"]
Flight = Annotated[Duration, TIME.between(0, limits.DELAY_NS)]
Timer = Annotated[Duration, TIME.between(0, 60 * S)]


class PortSettings(Model):
    """Where one port differs from the rest. `delay` and `training` are its whole link's."""

    delay: Flight | None = None
    debounce: Timer | None = None
    training: Timer | None = None


class PhysicalLayer(Model):
    delay: Flight = written("0s")
    """How long a frame takes to cross a link, each way."""
    debounce: Timer = written("0s")
    """How long a port must be without signal before it reports the loss of carrier."""
    training: Timer = written("0s")
    """How long a link that lost its signal stays dead after the repair."""
    ports: dict[str, PortSettings] | None = None
    """Exceptions, by port."""
    impair_with: Means | None = None
    """The mechanism for delay and impairments; the best that the machine has by default."""
