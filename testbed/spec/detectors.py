"""The `detectors` of a campaign. `testbed.detect` has the protocols that they configure."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from testbed.errors import FieldError
from testbed.spec.model import Count, Model, Name, Number, written
from testbed.spec.policies import Policy
from testbed.spec.units import MS, TIME, US, Duration, S

Interval = Annotated[Duration, TIME.between(100 * US, 60 * S)]


def _in_whole(unit_ns: int) -> AfterValidator:
    """A daemon would round any other value, and so run with timers that were not asked for."""

    def check(duration_ns: int) -> int:
        if duration_ns % unit_ns:
            raise ValueError(f"this daemon takes only multiples of {TIME.show(unit_ns)}")
        return duration_ns

    return AfterValidator(check)


FrrInterval = Annotated[Duration, TIME.between(10 * MS, 60 * S), _in_whole(MS)]
FrrMultiplier = Annotated[Count, Field(ge=2, le=255)]


class Named(Model):
    name: Name = Field(default="")
    """What results call this detector; its kind by default."""
    policy: Policy | None = None
    """What a node does about a link that keeps flapping."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, data: Any) -> Any:
        if isinstance(data, dict) and "name" not in data:
            data = {**data, "name": data.get("plugin") or cls.model_fields["kind"].default}
        if isinstance(data, dict) and isinstance(data.get("policy"), str):
            data = {**data, "policy": {"kind": data["policy"]}}
        return data


class NoDetector(Named):
    """Never learns anything."""

    kind: Literal["none"] = "none"


class Carrier(Named):
    """Trusts the port's carrier alone."""

    kind: Literal["carrier"] = "carrier"


class ActiveDetector(Named):
    """A detector that exchanges frames with the other end."""

    carrier: bool = True
    """Whether it also heeds the port's carrier, as real detectors do."""


class Heartbeat(ActiveDetector):
    """A timeout on periodic frames, by BFD's rules (RFC 5880)."""

    kind: Literal["heartbeat"] = "heartbeat"
    interval: Interval = written("300ms")
    multiplier: Annotated[Count, Field(ge=1, le=255)] = 3
    runtime: Literal["kernel", "user"] = "user"
    """In the kernel it sends without jitter, as a control for the token."""
    echo: bool = False
    """Time out on an end's own frames, which its peer loops back."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.echo and self.runtime != "kernel":
            raise FieldError("this needs runtime: kernel", "echo")
        if self.runtime == "kernel" and self.multiplier * self.interval > 1800 * S:
            raise FieldError("in the kernel, the timeout's limit is 30min", "multiplier")
        return self


class Phi(ActiveDetector):
    """A timeout that adapts to the gaps between the frames that it has seen."""

    kind: Literal["phi"] = "phi"
    interval: Interval = written("300ms")
    threshold: Annotated[Number, Field(ge=1, le=100)] = 8
    least_spread: Duration | None = None
    """The least standard deviation that it assumes; a tenth of `interval` by default."""


class FrrBfd(ActiveDetector):
    """FRR's bfdd, a process on every node."""

    kind: Literal["frr-bfd"] = "frr-bfd"
    interval: FrrInterval = written("300ms")
    multiplier: FrrMultiplier = 3


class BirdBfd(ActiveDetector):
    """BIRD's BFD, a process on every node."""

    kind: Literal["bird-bfd"] = "bird-bfd"
    interval: Annotated[Duration, TIME.between(MS, 60 * S), _in_whole(US)] = written("300ms")
    multiplier: Annotated[Count, Field(ge=1, le=255)] = 3


class BgpBfd(Model):
    """The BFD sessions that guard BGP's."""

    interval: FrrInterval = written("300ms")
    multiplier: FrrMultiplier = 3


class FrrBgp(ActiveDetector):
    """FRR's bgpd, a process on every node, with an eBGP session on every link."""

    kind: Literal["frr-bgp"] = "frr-bgp"
    hold: Annotated[Duration, TIME.between(3 * S, 3600 * S), _in_whole(S)] = written("9s")
    """The hold time. Keepalives go every third of it."""
    bfd: BgpBfd | None = None
    owns_routes: bool = False
    """BGP, and not the lab's `reroute`, computes and installs every route."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.owns_routes and not self.carrier:
            raise FieldError("FRR always heeds carrier when it owns the routes", "carrier")
        if self.owns_routes and self.policy:
            raise FieldError("a policy cannot hold back the routes that BGP owns", "policy")
        return self


class Probe(ActiveDetector):
    """Probes from host to host over fixed paths. It blames the links that failed paths share."""

    kind: Literal["probe"] = "probe"
    interval: Annotated[Duration, TIME.between(10 * MS, 60 * S)] = written("100ms")
    misses: Annotated[Count, Field(ge=1, le=255)] = 3
    """The probes in a row that one flow must lose for its path to fail."""
    flows: Annotated[Count, Field(ge=1, le=64)] = 8
    """The source ports tried on each path. The first one's probes are of full size."""


class Plugin(ActiveDetector):
    """A detector that another package provides."""

    kind: Literal["plugin"] = "plugin"
    plugin: Name
    options: dict[str, Any] = Field(default={})


class Token(ActiveDetector):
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


Detector = Annotated[
    NoDetector | Carrier | Heartbeat | Phi | Token | FrrBfd | BirdBfd | FrrBgp | Probe | Plugin,
    Field(discriminator="kind"),
]
