"""The detector kind `heartbeat`. `testbed.detect.heartbeat` has its protocol."""

from functools import partial
from typing import Annotated, Literal, Self, assert_never

from pydantic import Field, model_validator

from testbed.detect.heartbeat import HeartbeatMachine, initial_session
from testbed.detect.kinds.base import ActiveDetector, Deployment, Interval
from testbed.detect.machine import Detector, InKernel
from testbed.errors import FieldError
from testbed.spec.model import Count, written
from testbed.spec.units import S


class Heartbeat(ActiveDetector):
    """A timeout on periodic frames, by BFD's rules (RFC 5880)."""

    runtimes = ("user", "kernel", "hardware")
    bound = "`multiplier` + 1 intervals, and a round trip"

    kind: Literal["heartbeat"] = "heartbeat"
    interval: Interval = written("300ms")
    """The time between frames, from 100us to 60s."""
    multiplier: Annotated[Count, Field(ge=1, le=255)] = 3
    """The intervals without a frame that end a session, from 1 to 255."""
    runtime: Literal["kernel", "user", "hardware"] = "user"
    """With `kernel` it sends without jitter, so at the token's `interval` it has the token's frame
    rate. Its timeout can then be at most 30min. The simulator has `hardware` in its place."""
    echo: bool = False
    """Each end times out on its own frames, which its peer loops back. That doubles the frames.
    It needs `runtime: kernel`."""

    def _build(self, deployment: Deployment) -> Detector:
        interval_ns, multiplier = self.interval, self.multiplier
        # Between the first end's timeout and the other's, one more frame may cross.
        bound_ns = (multiplier + 1) * interval_ns + deployment.round_trip_ns
        match self.runtime:
            case "user":
                start = partial(HeartbeatMachine, interval_ns=interval_ns, multiplier=multiplier)
                return Detector(start, bound_ns, interval_ns=interval_ns)
            case "hardware":
                start = partial(HeartbeatMachine, interval_ns=interval_ns, multiplier=multiplier)
                return Detector(start, bound_ns, interval_ns=interval_ns, stands_for="hardware")
            case "kernel" if deployment.hardware:
                message = "the simulator cannot run this BPF program; use hardware, or user"
                raise FieldError(message, "runtime")
            case "kernel":
                state = partial(
                    initial_session, interval_ns=interval_ns, multiplier=multiplier, echo=self.echo
                )
                retry_ns = deployment.kernel_retry_ns(interval_ns)
                return Detector(InKernel("heartbeat", state, interval_ns, retry_ns), bound_ns)
            case _:
                assert_never(self.runtime)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.echo and self.runtime != "kernel":
            raise FieldError("this needs runtime: kernel", "echo")
        if self.runtime == "kernel" and self.multiplier * self.interval > 1800 * S:
            raise FieldError("in the kernel, the timeout's limit is 30min", "multiplier")
        return self
