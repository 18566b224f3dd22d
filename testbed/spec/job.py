"""What every kind of job has: its hosts, how long it may hang, and the transport under it."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    StrictBool,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapSerializer,
    WrapValidator,
    field_validator,
    model_serializer,
    model_validator,
)

from testbed.errors import FieldError, quote
from testbed.spec import limits
from testbed.spec.engines import TransportName
from testbed.spec.model import Count, Model, written
from testbed.spec.retries import MOST_RETRIES, NEVER_NS, Retries, ib_timeout_ns
from testbed.spec.units import MS, TIME, Duration, S

ONLY_JOB = "job0"


class IbRetries(Model):
    """NCCL_IB_TIMEOUT and NCCL_IB_RETRY_CNT, with NCCL's defaults."""

    ib_timeout: Annotated[Count, Field(ge=0)] = 20
    ib_retry_cnt: Annotated[Count, Field(ge=0, le=MOST_RETRIES)] = MOST_RETRIES


def _read_stall_limit(value: object, as_time: ValidatorFunctionWrapHandler) -> object:
    return IbRetries.model_validate(value) if isinstance(value, dict) else as_time(value)


def _write_stall_limit(value: object, as_time: SerializerFunctionWrapHandler) -> object:
    return value.model_dump() if isinstance(value, IbRetries) else as_time(value)


Limit = Annotated[Duration, TIME.between(100 * MS, limits.DURATION_NS)]
if TYPE_CHECKING:
    StallLimit = int | IbRetries
else:
    StallLimit = Annotated[
        Limit,
        WrapValidator(_read_stall_limit),
        WrapSerializer(_write_stall_limit),
        WithJsonSchema({"anyOf": [TIME.schema().json_schema, IbRetries.model_json_schema()]}),
    ]


class WorkloadPart(Model):
    """A model with keys that only some transports can honour."""

    def keys_without_effect(self) -> dict[str, str]:
        """Each key that is refused here, and is left out when written, with the reason."""
        return {}

    @model_validator(mode="after")
    def _refuse_keys_without_effect(self) -> Self:
        for key, reason in self.keys_without_effect().items():
            if key in self.model_fields_set:
                raise FieldError(reason, key)
        return self

    @model_serializer(mode="wrap")
    def _write_keys_with_effect(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        omitted = self.keys_without_effect()
        return {key: value for key, value in write(self).items() if key not in omitted}


class BaseWorkload(WorkloadPart):
    """The keys that every workload takes. They apply to all of its hosts and jobs."""

    default_warmup_ns: ClassVar[int] = S
    """The warm-up if the campaign gives none. `carried_bytes` looks back over a second."""

    rto_min: Annotated[Duration, TIME.between(MS, 10 * S)] = written("20ms")
    """TCP's minimum retransmission timeout. Linux's own default is 200ms."""
    congestion_control: Annotated[str, Field(pattern=r"^[a-z0-9_]{1,15}$")] = "reno"
    """TCP's congestion control: any algorithm that the kernel has loaded."""

    @property
    def runs_only_roce(self) -> bool:
        return False

    def keys_without_effect(self) -> dict[str, str]:
        reason = "this is a setting of TCP, which the roce engine does not use; remove it, or set "
        keys = ("rto_min", "congestion_control") if self.runs_only_roce else ()
        return super().keys_without_effect() | dict.fromkeys(keys, f"{reason}engine: ring")


class Placed(WorkloadPart):
    """The keys that every job takes. A job runs one rank on each of its hosts."""

    stall_limit: StallLimit = written("5s")
    """How long an outage may last before the job dies: NCCL's settings, or a time."""
    watchdog: Limit = written("10min")
    """The framework's own limit on a step, for a job with a retry budget. This is PyTorch's."""
    pinned: StrictBool | None = None
    """Whether a connection keeps to its NIC. By default, true for a job with a retry budget."""
    hosts: int | tuple[str, ...] | None = None
    """How many hosts the job takes, or their names in ring order. By default, all compute hosts."""
    placement: Literal["aligned", "scattered"] = "aligned"
    """`aligned` takes hosts from as few pods as possible, and `scattered` from each in turn."""

    @property
    def transport(self) -> TransportName:
        return "TCP"

    @property
    def retries(self) -> Retries | None:
        """The retry budget. A TCP job with a plain time for `stall_limit` has none."""
        if isinstance(limit := self.stall_limit, IbRetries):
            return Retries(ib_timeout_ns(limit.ib_timeout), limit.ib_retry_cnt)
        if self.transport == "TCP":
            return None
        return Retries(-(-limit // MOST_RETRIES), MOST_RETRIES)

    @property
    def is_pinned(self) -> bool:
        return self.retries is not None if self.pinned is None else self.pinned

    @property
    def step_limit_ns(self) -> int:
        """How long a step may last, whatever is in flight."""
        return self.watchdog if self.retries else self.stall_limit_ns

    @property
    def stall_limit_ns(self) -> int:
        """The shortest outage that the job is not sure to survive."""
        retries, limit = self.retries, self.stall_limit
        if isinstance(limit, IbRetries):
            limit = max(1, retries.survives_ns if retries else 0)
            if limit == NEVER_NS and self.transport != "TCP":
                return 1  # with no timer, nothing resends what an outage took
        return min(limit, self.watchdog) if retries else limit

    def keys_without_effect(self) -> dict[str, str]:
        reason = (
            "over TCP, a stall_limit that is a time already limits each step; remove this, or give "
            "stall_limit as NCCL's settings"
        )
        return super().keys_without_effect() | ({} if self.retries else {"watchdog": reason})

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
