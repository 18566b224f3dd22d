"""Picks the transport for a workload. No other module names an implementation."""

from typing import TYPE_CHECKING

from testbed.transport import Transport
from testbed.transport.tcp import Tcp

if TYPE_CHECKING:
    from testbed.spec.workload import Workload

DEFAULT_TRANSPORT: Transport = Tcp()
"""For a lab with no workload, and for the background flows beside jobs that run over RoCE."""

TRANSPORTS: tuple[Transport, ...] = (Tcp(),)
"""Every transport, with its default settings."""


def transport_for(workload: "Workload") -> Transport:
    if workload.runs_only_roce:
        return DEFAULT_TRANSPORT
    budgets = (job.retries for job in workload.jobs.values() if job.transport == "TCP")
    timeout_ns = min((retries.timeout_ns for retries in budgets if retries), default=None)
    return Tcp(workload.rto_min, workload.congestion_control, timeout_ns)
