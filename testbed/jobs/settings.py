"""What a job's launcher and ranks are told. It holds nothing about faults."""

from dataclasses import dataclass

from testbed.fabric.addresses import Addresses, dotted
from testbed.fabric.graph import Fabric
from testbed.fabric.ideal import Pattern
from testbed.spec.collectives import CollectiveName
from testbed.spec.engines import ENGINES, LAUNCHERS, Runner


@dataclass(frozen=True)
class Training:
    """See `testbed.spec.training.Train`."""

    compute_ns: int
    state_bytes: int
    recovery: str
    spares: tuple[str, ...]
    least_hosts: int
    start_up_ns: int
    patience_ns: int
    checkpoint: str
    checkpoint_every: int
    storage_bps: int
    checks: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


@dataclass(frozen=True)
class UserCommand:
    """See `testbed.spec.command.Command`."""

    argv: tuple[str, ...]
    folder: str | None
    environment: dict[str, str]
    step_pattern: str


@dataclass(frozen=True)
class JobSettings:
    name: str
    engine: str
    """For a user's program, how it is started."""
    size_bytes: int
    stall_limit_ns: int
    hosts: tuple[str, ...]
    """By rank."""
    number: int = 0
    """Its place among the trial's jobs, which keeps its TCP ports apart from theirs."""
    collective: CollectiveName = "allreduce"
    steered: bool = False
    """Its ranks share each step out over the rails by what their hosts observe."""
    training: Training | None = None
    command: UserCommand | None = None
    seed: int = 0
    """The trial's, for the noise of healthy hosts."""

    @property
    def pattern(self) -> Pattern:
        return Pattern(self.hosts, self.collective)

    @property
    def runner(self) -> Runner:
        """The declaration of the job's engine, or of the launcher of a user's command."""
        return LAUNCHERS[self.engine] if self.command else ENGINES[self.engine]

    @property
    def launcher(self) -> str:
        """The module of the program that runs the job inside a lab."""
        if self.training:
            return "testbed.jobs.train.coordinator"
        return "testbed.jobs.command.coordinator" if self.command else "testbed.jobs.coordinator"


@dataclass(frozen=True)
class World:
    """What every rank knows."""

    job: JobSettings
    fabric: Fabric
    generation: int = 0
    """How often the job has regrouped."""
    first_hosts: tuple[str, ...] = ()
    """The hosts that it began on, if it has regrouped. It keeps the rails that it had there."""

    @property
    def ranks(self) -> int:
        return len(self.job.hosts)

    @property
    def rails(self) -> int:
        return self.fabric.rails_shared_by(self.first_hosts or self.job.hosts)

    def seed_of(self, host: str) -> tuple[int, int]:
        """No two hosts share one, nor do trials with different seeds."""
        return self.job.seed, self.fabric.hosts.index(host)

    def addresses(self) -> list[list[str]]:
        """By rank, then by rail."""
        plan, rails = Addresses(self.fabric), range(self.rails)
        return [[dotted(plan.of(host, rail)) for rail in rails] for host in self.job.hosts]
