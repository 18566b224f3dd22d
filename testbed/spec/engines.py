"""The declaration of each engine, and of each launcher that can start a user's own command.

The workload model, planning, `doctor`, job coordinators and the reference page all read these.
No field has a default, so none can be forgotten. An engine's code is in `testbed.jobs.engines`, and
is imported only by a job that uses it. Ranks import this module, so it must not import pydantic.
"""

from dataclasses import dataclass
from typing import Literal

from testbed.spec.collectives import CollectiveName

TransportName = Literal["RoCEv2", "TCP"]
"""What carries a job's data between hosts."""


@dataclass(frozen=True, kw_only=True)
class PythonPackage:
    """A requirement that one of this project's extras installs."""

    module: str
    extra: str


@dataclass(frozen=True, kw_only=True)
class Executable:
    """A requirement that must be on the PATH."""

    name: str
    vendor: str | None
    """What its `--version` must print, if other vendors have an executable of the same name."""
    debian_package: str

    @property
    def title(self) -> str:
        return f"{self.vendor}'s {self.name}" if self.vendor else self.name


Requirement = PythonPackage | Executable


@dataclass(frozen=True, kw_only=True)
class Runner:
    """What runs a job's ranks: an engine, or the launcher of a user's command."""

    description: str
    """For the reference page, in Markdown."""
    requires: tuple[Requirement, ...]
    transport: TransportName
    binds_to_rails: bool
    """Whether each connection uses one rail's own address. If not, it may leave by any NIC."""
    steerable: bool
    """Whether the testbed picks each transfer's rail, so that `failover` can move load."""
    set_up_s: float
    """Roughly how long a small trial takes to set up. It is used only to estimate a run's time."""


@dataclass(frozen=True, kw_only=True)
class CpuCost:
    """Roughly the CPU time that an engine takes on one x86 server core, with the kernel's part."""

    exchange_ns: int
    """For each turn in which a rank sends a row on all its rails."""
    message_ns: int
    """For each such row, on one connection."""
    packet_ns: int


@dataclass(frozen=True, kw_only=True)
class Engine(Runner):
    cpu: CpuCost
    module: str
    """The module that implements the engine."""
    collectives: tuple[CollectiveName, ...]
    started_by: Literal["fork", "offload", "mpirun"]
    """How the ranks start. `testbed.jobs.engines` says what each way requires of the module."""


@dataclass(frozen=True, kw_only=True)
class Launcher(Runner):
    started_by: Literal["exec", "mpirun"]
    """`exec` runs the command on each host, with torchrun's environment variables."""


_OPEN_MPI = (
    Executable(name="mpirun", vendor="Open MPI", debian_package="openmpi-bin"),
    Executable(name="nsenter", vendor=None, debian_package="util-linux"),
)

ENGINES: dict[str, Engine] = {
    "roce": Engine(
        description=(
            "The algorithms of `ring`, over [RoCEv2 reliable connections](../explanation/roce.md) "
            "in user space. Its ports are fixed too."
        ),
        module="testbed.jobs.engines.roce",
        cpu=CpuCost(exchange_ns=0, message_ns=35_000, packet_ns=25_000),
        collectives=("allreduce", "allgather", "reducescatter", "alltoall"),
        started_by="offload",
        requires=(),
        transport="RoCEv2",
        binds_to_rails=True,
        steerable=True,
        set_up_s=0.3,
    ),
    "ring": Engine(
        description=(
            "A built-in ring on each rail; for `alltoall`, a connection to each rank. Its ports "
            "are fixed, so its flows take the same spines in every trial."
        ),
        module="testbed.jobs.engines.ring",
        cpu=CpuCost(exchange_ns=50_000, message_ns=35_000, packet_ns=14_000),
        collectives=("allreduce", "allgather", "reducescatter", "alltoall"),
        started_by="fork",
        requires=(),
        transport="TCP",
        binds_to_rails=True,
        steerable=True,
        set_up_s=0.3,
    ),
    "gloo": Engine(
        description=(
            "Unmodified PyTorch gloo, with a process group bound to each rail. Its own "
            "reduce-scatter would move twice the ideal bytes, so here that is an all-to-all and a "
            "sum. It picks its own ports, so check `carried_bytes` when comparing faults between "
            "leaf and spine."
        ),
        module="testbed.jobs.engines.gloo",
        cpu=CpuCost(exchange_ns=0, message_ns=180_000, packet_ns=14_000),
        collectives=("allreduce", "allgather", "reducescatter", "alltoall"),
        started_by="fork",
        requires=(PythonPackage(module="torch", extra="gloo"),),
        transport="TCP",
        binds_to_rails=True,
        steerable=True,
        set_up_s=3.0,
    ),
    "mpi": Engine(
        description=(
            "mpi4py on the nonblocking collectives of Open MPI 4 or 5, which stripes each message "
            "over the rails by itself. Its all-reduce is set to its ring. Its other algorithms are "
            "its own choice, and may move more than the ideal bytes. Like gloo, it picks its own "
            "ports."
        ),
        module="testbed.jobs.engines.mpi",
        # Its ranks spin, so their CPU time tells nothing. It takes at least what `ring` does.
        cpu=CpuCost(exchange_ns=50_000, message_ns=35_000, packet_ns=14_000),
        collectives=("allreduce", "allgather", "reducescatter", "alltoall"),
        started_by="mpirun",
        requires=(PythonPackage(module="mpi4py", extra="mpi"), *_OPEN_MPI),
        transport="TCP",
        binds_to_rails=True,
        steerable=False,
        set_up_s=1.7,
    ),
}

DEFAULT_ENGINE = "roce"
TRAINING_ENGINE = "gloo"
"""The engine that `testbed.jobs.train` is written for."""

LAUNCHERS: dict[str, Launcher] = {
    "torchrun": Launcher(
        description=(
            "Starts the command on each host with `RANK`, `WORLD_SIZE`, `LOCAL_RANK` (0), "
            "`MASTER_ADDR`, `MASTER_PORT` and torchrun's other variables, and with "
            "`GLOO_SOCKET_IFNAME`. That interface has the address that spans the host's rails. "
            "A pinned job is given one for each rail instead, which gloo uses in turn."
        ),
        started_by="exec",
        requires=(),
        transport="TCP",
        binds_to_rails=False,
        steerable=False,
        set_up_s=3.0,
    ),
    "mpirun": Launcher(
        description="Starts the command under Open MPI, set up as for the `mpi` engine.",
        started_by="mpirun",
        requires=_OPEN_MPI,
        transport="TCP",
        binds_to_rails=True,
        steerable=False,
        set_up_s=3.0,
    ),
}
