"""What a job's launcher and ranks are told. It holds nothing about faults."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JobSettings:
    name: str
    engine: str
    size_bytes: int
    stall_limit_ns: int
    hosts: tuple[str, ...]
    """By rank."""
    number: int = 0
    """Its place among the trial's jobs, which keeps its TCP ports apart from theirs."""


@dataclass(frozen=True)
class World:
    """What every rank knows."""

    job: JobSettings
    addresses: list[list[str]]
    """By rank, then by rail."""
    reports: str
    """The path of the pipe on which ranks report their steps to the launcher."""

    @property
    def ranks(self) -> int:
        return len(self.addresses)

    @property
    def rails(self) -> int:
        return len(self.addresses[0])
