"""The `detectors` of a campaign. `testbed.detect` has the protocols that they configure."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from testbed.spec.model import Count, Model, Name, written
from testbed.spec.units import TIME, US, Duration, S

Interval = Annotated[Duration, TIME.between(100 * US, 60 * S)]


class Named(Model):
    name: Name = Field(default="")
    """What results call this detector; its kind by default."""

    @model_validator(mode="before")
    @classmethod
    def _name_after_kind(cls, data: Any) -> Any:
        if isinstance(data, dict) and "name" not in data:
            return {**data, "name": cls.model_fields["kind"].default}
        return data


class NoDetector(Named):
    """Never learns anything."""

    kind: Literal["none"] = "none"


class Carrier(Named):
    """Trusts the port's carrier alone."""

    kind: Literal["carrier"] = "carrier"


class Speaking(Named):
    """A detector that exchanges frames with the other end."""

    carrier: bool = True
    """Whether it also heeds the port's carrier, as real detectors do."""


class Heartbeat(Speaking):
    """A timeout on periodic frames, by BFD's rules (RFC 5880)."""

    kind: Literal["heartbeat"] = "heartbeat"
    interval: Interval = written("300ms")
    multiplier: Annotated[Count, Field(ge=1, le=255)] = 3
    runtime: Literal["user"] = "user"


class Token(Speaking):
    """A numbered token that crosses the link and back each round. Verdicts count rounds."""

    kind: Literal["token"] = "token"
    interval: Interval | None = None
    """The pause between rounds. By default it grows with the fabric, to bound the CPU used."""
    misses: Annotated[Count, Field(ge=2, le=255)] = 3
    """The rounds without progress, beyond the link's round trip, that end a session."""
    runtime: Literal["kernel", "user"] | None = None
    """Where the protocol runs: by default in the kernel, wherever BPF is allowed."""
    hurry: bool = True
    """In the kernel, an end that misses a round has its next ones a round trip apart."""


Detector = Annotated[NoDetector | Carrier | Heartbeat | Token, Field(discriminator="kind")]
