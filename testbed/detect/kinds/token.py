"""The detector kind `token`. `testbed.detect.token` has its protocol."""

import math
from functools import partial
from typing import Annotated, Literal, NamedTuple, Self, assert_never

from pydantic import Field, model_validator

from testbed.detect.kinds.base import ActiveDetector, Deployment
from testbed.detect.machine import Detector, InKernel, Start
from testbed.detect.patience import Patience
from testbed.detect.token_machine import TokenMachine, initial_words
from testbed.errors import FieldError
from testbed.spec.model import Count
from testbed.spec.units import MS, TIME, US, Duration, S


class _DefaultInterval(NamedTuple):
    """How one runtime's default interval grows with the fabric, which bounds the CPU used."""

    shortest_ns: int
    links: int
    """How many links the shortest interval will do for."""
    per_link_ns: int
    """More for each further link."""
    step_ns: int

    def on(self, deployment: Deployment) -> int:
        if deployment.hardware:
            return self.shortest_ns
        round_ns = self.shortest_ns + max(0, deployment.links - self.links) * self.per_link_ns
        round_ns += deployment.delayed_links * _RELAYED_NS
        return math.ceil(round_ns / self.step_ns) * self.step_ns


_DEFAULT_INTERVAL = {
    "user": _DefaultInterval(2 * MS, links=10, per_link_ns=200 * US, step_ns=MS),
    "kernel": _DefaultInterval(MS, links=100, per_link_ns=18 * US, step_ns=100 * US),
    "hardware": _DefaultInterval(10 * US, links=0, per_link_ns=0, step_ns=US),
}
_RELAYED_NS = 150 * US  # more for each link with a standing delay, whose frames a relay may hold

_MAX_ROUND_TRIP_NS = 30 * MS
_SOFTWARE_INTERVAL_NS = 100 * US  # the shortest


class Token(ActiveDetector):
    """A numbered token that crosses the link and back each round. Verdicts count rounds."""

    runtimes = ("kernel", "user", "hardware")
    bound = "2 × (limit + 1) intervals, with the limit at its highest"
    default_grace_ns = 50 * MS  # a link that has only become slow is up again by then

    kind: Literal["token"] = "token"
    interval: Annotated[Duration, TIME.between(US, 60 * S)] | None = None
    """The pause between rounds, from 100us to 60s. The default grows with the fabric, to bound the
    CPU used, and the manifest records it. In the kernel it is 1ms for up to 100 links, and 18us
    for each further one. In user space it is 200us for each link and at least 2ms. A link with a
    standing delay adds 150us. In the simulator each node has a CPU of its own, so only the least
    values apply. In `hardware` it may be as short as 1us, and by default is 10us, which is an
    assumption."""
    misses: Annotated[Count, Field(ge=2, le=255)] = 3
    """From 2 to 255. The *limit* is this plus the whole rounds in the topology's `round_trip`.
    An end that sees no progress for more rounds than the limit declares the link down."""
    max_round_trip: Annotated[Duration, TIME.between(0, 60 * S)] | None = None
    """On a slow or lossy link, the ends raise their limit by up to the rounds in this time,
    and lower it again afterwards. By default 30ms. With 0s the limit is fixed, and no link is held
    down."""
    runtime: Literal["kernel", "user", "hardware"] | None = None
    """By default `kernel`. Where BPF is not allowed the default is `user`, and the manifest says
    why."""
    hurry: bool = True
    """In the kernel, an end that misses a round gets its next ones a `round_trip` apart. That cuts
    detection from about 3.5 intervals to about one, but a loss of only a few round trips can then
    take a link down."""

    def _build(self, deployment: Deployment) -> Detector:
        runtime = self.runtime or ("user" if deployment.why_not_kernel else "kernel")
        interval_ns = self.interval or _DEFAULT_INTERVAL[runtime].on(deployment)
        round_trip_ns = deployment.round_trip_ns
        if runtime == "hardware" and deployment.hardware:
            delays_ns = deployment.fabric.physical.delay_ns.values()
            round_trip_ns = 2 * max([deployment.hardware.cable, *delays_ns])
        limit = self.misses + round_trip_ns // interval_ns
        slowest_ns = _MAX_ROUND_TRIP_NS if self.max_round_trip is None else self.max_round_trip
        most = limit + math.ceil(slowest_ns / interval_ns)
        bounds = Patience(limit, most, usual=1 + round_trip_ns // interval_ns)
        chosen: dict[str, str | int] = {"interval": TIME.show(interval_ns), "limit_rounds": limit}
        chosen["highest_limit_rounds"] = most
        if deployment.why_not_kernel and not self.runtime:
            chosen["why_not_kernel"] = deployment.why_not_kernel
        start: Start | InKernel
        machine = partial(TokenMachine, interval_ns=interval_ns, bounds=bounds)
        match runtime:
            case "user" | "hardware":
                start = machine
            case "kernel":
                retry_ns = deployment.kernel_retry_ns(interval_ns) if self.hurry else None
                words = partial(initial_words, bounds=bounds)
                start = InKernel("token", words, interval_ns, retry_ns)
                if deployment.hardware:  # a test holds the BPF program to the machine's rules
                    start = partial(machine, retry_ns=retry_ns)
            case _:
                assert_never(runtime)
        # One end gives up within limit + 1 rounds; at worst that is when the other starts counting.
        bound_ns = 2 * (most + 1) * interval_ns
        return Detector(
            start, bound_ns, mechanisms=chosen, interval_ns=interval_ns, stands_for=runtime
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.runtime != "hardware" and (self.interval or MS) < _SOFTWARE_INTERVAL_NS:
            raise FieldError("must be from 100us to 60s, unless runtime is hardware", "interval")
        return self
