"""Explaining an incident from its logs, from Python."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from testbed.incident.output import Incident, explain
from testbed.incident.request import Request
from testbed.spec.written import Written, as_reference, as_settings


def incident(
    *logs: str | Path,
    topology: Written,
    ib_timeout: int | None = None,
    ib_retry_cnt: int | None = None,
    watchdog: str | None = None,
    hosts: str | Sequence[str] | None = None,
    bfd: str | None = None,
    bgp_hold: str | None = None,
    since: str | None = None,
    until: str | None = None,
    year: int | None = None,
    zone: str | None = None,
    shift: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Incident:
    """As `testbed incident`. Without `out`, nothing is kept on disk."""
    request = Request(
        logs=tuple(map(Path, logs)),
        topology=as_reference(topology),
        ib_timeout=ib_timeout,
        ib_retry_cnt=ib_retry_cnt,
        watchdog=watchdog,
        hosts=hosts if hosts is None or isinstance(hosts, str) else ",".join(hosts),
        bfd=bfd,
        bgp_hold=bgp_hold,
        settings=tuple(as_settings(settings)),
        since=since,
        until=until,
        year=year,
        zone=zone,
        shifts=tuple(as_settings(shift)),
    )
    return explain(request, Path(out) if out else None, progress)
