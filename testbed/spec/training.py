"""The `train` workload: a real model, its checkpoints, and how it recovers from a hang."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.job import ONLY_JOB, BaseWorkload, Placed
from testbed.spec.model import Count, written
from testbed.spec.units import MS, RATE, SIZE, TIME, Duration, Rate, S, Size

MOST_GRADIENT_BYTES = 16 << 20

Recovery = Literal["restart", "spare", "elastic"]
CheckpointMode = Literal["sync", "async", "memory", "none"]
Check = Literal["straggler", "audit", "known-answer", "shadow", "ecc"]


def _spell_out(value: object) -> object:
    if isinstance(value, str):
        value = [value]
    return [item for item in value if item != "none"] if isinstance(value, list) else value


_WORD = {"enum": [*get_args(Check), "none"]}
Checks = Annotated[
    tuple[Check, ...],
    BeforeValidator(_spell_out),
    WithJsonSchema({"anyOf": [_WORD, {"type": "array", "items": _WORD}]}),
]


class Train(BaseWorkload, Placed):
    """A small PyTorch model, trained data-parallel over gloo, that recovers from a hang."""

    kind: Literal["train"] = "train"
    size: Annotated[Size, SIZE.between(4096, MOST_GRADIENT_BYTES)] = written("256KiB")
    """The size of the gradient, and so of the weights: up to 16 MiB."""
    state: Annotated[Size, SIZE.between(8192, limits.STEP_BYTES)] | None = None
    """The size of a checkpoint. By default twice `size`, for the weights and their momentum."""
    compute: Annotated[Duration, TIME.between(0, 60 * S)] = written("20ms")
    """How long a rank computes before each all-reduce. It sleeps for any time left over."""
    recovery: Recovery = "restart"
    """After a hang: restart on the same hosts, swap spares in, or continue with the survivors."""
    spares: Annotated[Count, Field(ge=0, le=limits.RANKS)] = 1
    """For `spare`, the `shadow` check and the `cordon` remedy: how many hosts stand by."""
    min_hosts: Annotated[Count, Field(ge=2)] = 2
    """For `elastic`: the fewest hosts with which the job continues."""
    start_up: Annotated[Duration, TIME.between(0, 600 * S)] = written("1s")
    """For `restart`: how long the job's processes take to start from cold."""
    patience: Annotated[Duration, TIME.between(100 * MS, limits.DURATION_NS)] = written("30s")
    """How long after a hang the job tries to regroup before it is given up."""
    checkpoint: CheckpointMode = "sync"
    """`sync` and `async` write to shared storage; `memory` to the host and a neighbour."""
    checkpoint_every: Annotated[Count, Field(ge=1)] = 20
    """The number of steps between checkpoints."""
    storage: Annotated[Rate, RATE.between(*limits.RATE_BPS)] = written("20Mbit")
    """The rate at which each host writes to shared storage, and reads from it."""
    checks: Checks = ("straggler", "audit", "ecc")
    """The checks for hosts that are slow or compute wrongly, or `none`."""

    @property
    def title(self) -> str:
        return "training"

    @property
    def state_bytes(self) -> int:
        return self.state or 2 * self.size

    @property
    def jobs(self) -> dict[str, "Train"]:
        return {ONLY_JOB: self}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.state_bytes < 2 * self.size:
            message = f"the weights and their momentum alone take {SIZE.show(2 * self.size)}"
            raise FieldError(message, "state")
        if "shadow" in self.checks and not self.spares:
            raise FieldError("the shadow check runs on a spare, so it needs at least one", "spares")
        return self
