"""What every detector kind declares: its keys, its runtimes, its bound, and how it is built."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

from pydantic import Field, model_validator

from testbed.detect.kinds.policies import AnyPolicy
from testbed.detect.machine import SCHEDULING_NS, Detector, RuntimeName
from testbed.errors import FieldError
from testbed.fabric.graph import Fabric
from testbed.spec.hardware import Hardware
from testbed.spec.model import Model, Name
from testbed.spec.own_timers import OwnTimers
from testbed.spec.responses import ResponseName
from testbed.spec.units import TIME, US, Duration, S

Interval = Annotated[Duration, TIME.between(100 * US, 60 * S)]

_REAL_DAEMONS = (
    "the simulator cannot run a routing suite's own daemons; use a live lab, or `heartbeat` with "
    "the same timers (for BGP's hold timer, with a third of it as the interval)"
)


@dataclass(frozen=True)
class Deployment:
    """The fabric, the responses and the machine that a detector is configured for."""

    fabric: Fabric
    responses: tuple[ResponseName, ...]
    why_not_kernel: str | None = None
    """Why this machine cannot use the kernel runtime, or None if it can."""
    hardware: Hardware | None = None
    """The simulator's timings. None in a live lab."""
    own_timers: OwnTimers | None = None

    @property
    def links(self) -> int:
        return len(self.fabric.links)

    @property
    def delayed_links(self) -> int:
        """How many links have a standing delay."""
        return len(self.fabric.physical.delay_ns)

    @property
    def round_trip_ns(self) -> int:
        return self.fabric.round_trip_ns + 2 * (self.hardware.cable if self.hardware else 0)

    def kernel_retry_ns(self, interval_ns: int) -> int | None:
        """The pause before an extra round in the kernel runtime, or None for no extra rounds.

        Over a delayed link every end waits in every round, so extra rounds would never stop.
        """
        can_hurry = self.round_trip_ns < interval_ns and not self.delayed_links
        return self.round_trip_ns if can_hurry else None


class DetectorKind(Model):
    """A detector as a campaign writes it. A subclass's fields are the keys of its kind.

    The reference page prints the subclass's docstring, its fields' docstrings, `runtimes` and
    `bound`.
    """

    runtimes: ClassVar[tuple[RuntimeName, ...]]
    """The runtimes that can run this kind."""
    bound: ClassVar[str]
    """In words, the `bound_ns` that `_build` works out."""
    needs_agents: ClassVar[bool] = True
    """False if nodes can learn nothing from this kind, so that a live lab starts no agents."""

    name: Name = Field(default="")
    """What results call this detector. By default its kind, or a plugin's name."""
    policy: AnyPolicy | None = None
    """A flap policy: what a node does about a link that keeps flapping."""

    @abstractmethod
    def _build(self, deployment: Deployment) -> Detector:
        """Work out the protocol's settings and its bound, or raise `FieldError` past a limit."""

    def configure(self, deployment: Deployment) -> Detector:
        """The detector ready to start: what `_build` gives, and what all kinds have in common."""
        if deployment.hardware and "daemon" in self.runtimes:
            raise FieldError(_REAL_DAEMONS, "kind")
        built = self._build(deployment)
        if deployment.hardware and not callable(built.start):
            raise FieldError("the simulator runs only a detector with a machine on each port")
        if built.runtime == "hardware" and not deployment.hardware:
            raise FieldError("only the simulator has this runtime; add --backend sim", "runtime")
        carrier_ns = deployment.hardware.carrier if deployment.hardware else 0
        return replace(
            built,
            bound_ns=built.bound_ns + SCHEDULING_NS + carrier_ns,
            drift_ppb=deployment.own_timers.drift if deployment.own_timers else None,
            policy=self.policy.factory() if self.policy else None,
            mechanisms={"runtime": built.runtime, **built.mechanisms},
        )

    @property
    def installs_routes(self) -> bool:
        """Whether the detector's own daemons install the routes, in place of the response."""
        return False

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, data: Any) -> Any:
        if isinstance(data, dict) and "name" not in data:
            data = {**data, "name": data.get("plugin") or cls.model_fields["kind"].default}
        if isinstance(data, dict) and isinstance(data.get("policy"), str):
            data = {**data, "policy": {"kind": data["policy"]}}
        return data


class ActiveDetector(DetectorKind):
    """A detector that sends frames of its own."""

    default_grace_ns: ClassVar[int] = 0

    carrier: bool = True
    """Whether loss of carrier also takes a link down, as it does for real detectors."""
    grace: Annotated[Duration, TIME.between(0, 60 * S)] | None = None
    """For this long after a node first believes a link dead, traffic that has no other path keeps
    its route, in case the verdict is withdrawn. Other traffic moves at once. Up to 60s. By default
    50ms under `token`, and otherwise 0s, as real BFD withdraws a route at once."""

    def configure(self, deployment: Deployment) -> Detector:
        if self.grace and self.installs_routes:
            raise FieldError("FRR withdraws a route at once when it owns the routes", "grace")
        detector = super().configure(deployment)
        heeds_carrier = detector.heeds_carrier and self.carrier
        grace_ns = self.default_grace_ns if self.grace is None else self.grace
        return replace(detector, heeds_carrier=heeds_carrier, grace_ns=grace_ns)
