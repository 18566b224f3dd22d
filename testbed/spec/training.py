"""The `train` workload: a real model, its checkpoints, and how it recovers from a hang."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.job import ONLY_JOB, BaseWorkload, Placed
from testbed.spec.model import Count, written
from testbed.spec.units import MS, RATE, SIZE, TIME, Duration, Rate, S, Size

MOST_GRADIENT_BYTES = 16 << 20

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
    """A small PyTorch model, data-parallel over gloo, which comes back after it has hung."""

    kind: Literal["train"] = "train"
    size: Annotated[Size, SIZE.between(4096, MOST_GRADIENT_BYTES)] = written("256KiB")
    """Of the gradient, and so of the weights."""
    state: Annotated[Size, SIZE.between(8192, limits.STEP_BYTES)] | None = None
    """Of a checkpoint. By default twice `size`, for the weights and their momentum."""
    compute: Annotated[Duration, TIME.between(0, 60 * S)] = written("20ms")
    """How long a rank computes in each step, before the all-reduce."""
    recovery: Literal["restart", "spare", "elastic"] = "restart"
    spares: Annotated[Count, Field(ge=0, le=limits.RANKS)] = 1
    """For `spare`, the `shadow` check and the `cordon` remedy: how many hosts stand by."""
    min_hosts: Annotated[Count, Field(ge=2)] = 2
    """For `elastic`: the fewest that carry on."""
    start_up: Annotated[Duration, TIME.between(0, 600 * S)] = written("1s")
    """For `restart`: how long its processes take to start from cold."""
    patience: Annotated[Duration, TIME.between(100 * MS, limits.DURATION_NS)] = written("30s")
    """How long after a hang it tries to regroup, before it is given up."""
    checkpoint: Literal["sync", "async", "memory", "none"] = "sync"
    checkpoint_every: Annotated[Count, Field(ge=1)] = 20
    """In steps."""
    storage: Annotated[Rate, RATE.between(*limits.RATE_BPS)] = written("20Mbit")
    """The rate at which each host writes to shared storage, and reads from it."""
    checks: Checks = ("straggler", "audit", "ecc")
    """How it looks for hosts that are slow or compute wrongly, or `none`."""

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
