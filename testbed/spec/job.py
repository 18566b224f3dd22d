"""What every kind of job has: its hosts, how long it may hang, and the TCP settings under it."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, field_validator, model_validator

from testbed.errors import FieldError, quote
from testbed.spec import limits
from testbed.spec.model import Count, Model, written
from testbed.spec.units import MS, TIME, Duration, S

ONLY_JOB = "job0"

_IB_TICK_NS = 4096


class IbRetries(Model):
    """NCCL_IB_TIMEOUT and NCCL_IB_RETRY_CNT, with NCCL's defaults."""

    ib_timeout: Annotated[Count, Field(ge=1, le=31)] = 20
    ib_retry_cnt: Annotated[Count, Field(ge=1, le=7)] = 7


def _from_retries(value: object) -> object:
    if not isinstance(value, dict):
        return value
    retries = IbRetries.model_validate(value)
    return f"{_IB_TICK_NS * 2**retries.ib_timeout * retries.ib_retry_cnt}ns"


StallLimit = Annotated[
    Duration,
    TIME.between(100 * MS, limits.DURATION_NS),
    BeforeValidator(_from_retries),
    WithJsonSchema({"anyOf": [TIME.schema().json_schema, IbRetries.model_json_schema()]}),
]


class BaseWorkload(Model):
    """The keys that every workload takes. They apply to all of its hosts and jobs."""

    default_warmup_ns: ClassVar[int] = S
    """The warm-up if the campaign gives none. `carried_bytes` looks back over a second."""

    rto_min: Annotated[Duration, TIME.between(MS, 10 * S)] = written("20ms")
    """TCP's minimum retransmission timeout. Linux's own default is 200ms."""
    congestion_control: Annotated[str, Field(pattern=r"^[a-z0-9_]{1,15}$")] = "reno"
    """TCP's congestion control: any algorithm that the kernel has loaded."""


class Placed(Model):
    """The keys that every job takes. A job runs one rank on each of its hosts."""

    stall_limit: StallLimit = written("5s")
    """How long a step may hang before the job dies: a time, or NCCL's settings that give one."""
    hosts: int | tuple[str, ...] | None = None
    """How many hosts the job takes, or their names in ring order. By default, all compute hosts."""
    placement: Literal["aligned", "scattered"] = "aligned"
    """`aligned` takes hosts from as few pods as possible, and `scattered` from each in turn."""

    @field_validator("hosts", mode="before")
    @classmethod
    def _check_hosts(cls, hosts: Any) -> Any:
        named = isinstance(hosts, list | tuple) and all(isinstance(host, str) for host in hosts)
        if not (named or hosts is None or type(hosts) is int):
            raise ValueError(f"expected a number, or a list such as [h0, h1], not {quote(hosts)}")
        if hosts is not None and (len(hosts) if named else hosts) < 2:
            raise ValueError("a job needs at least two hosts")
        return hosts

    @model_validator(mode="after")
    def _check_placement(self) -> Self:
        if isinstance(self.hosts, tuple) and self.placement == "scattered":
            raise FieldError("named hosts are placed already; give their number", "placement")
        return self
