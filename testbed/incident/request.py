"""What a user says about an incident. An option that is None is taken from the logs, or assumed."""

from dataclasses import dataclass
from pathlib import Path

from testbed.errors import InputError
from testbed.spec.units import TIME


@dataclass(frozen=True, kw_only=True)
class Request:
    logs: tuple[Path, ...]
    topology: str | Path
    ib_timeout: int | None = None
    ib_retry_cnt: int | None = None
    watchdog: str | None = None
    hosts: str | None = None
    """The job's hosts, as a Slurm host list or a pattern."""
    bfd: str | None = None
    """The interval and the multiplier, as in `300msx3`."""
    bgp_hold: str | None = None
    settings: tuple[str, ...] = ()
    """Changes to the replay's campaign, as for `--set`."""
    since: str | None = None
    until: str | None = None
    year: int | None = None
    zone: str | None = None
    shifts: tuple[str, ...] = ()
    """Corrections to devices' clocks, each as `NODES=TIME`."""


def parse_time_ns(text: str, option: str) -> int:
    try:
        return round(TIME.parse(text.strip()))
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
