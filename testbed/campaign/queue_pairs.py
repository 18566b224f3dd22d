"""Works out the queue pairs of a job that runs over RoCE."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from testbed.campaign import ack_wait
from testbed.errors import FieldError
from testbed.fabric.graph import Fabric
from testbed.jobs.algorithms import distances
from testbed.jobs.settings import JobSettings, Roce
from testbed.spec import limits
from testbed.spec.workload import Job
from testbed.transport.roce import packets
from testbed.transport.roce.requester import QueuePairSettings

_CATCH_UP_STEPS, _MOST_CATCH_UP_NS = 0.2, 25_000_000


def configure(
    job: Job,
    settings: JobSettings,
    fabric: Fabric,
    earlier: Sequence[JobSettings],
    capacity: limits.Capacity,
) -> JobSettings:
    """The short timeout is left at 0, since it depends on all the jobs together."""
    if job.transport == "TCP" or job.retries is None:
        return settings
    mtu = packets.path_mtu(fabric.mtu)
    window = ack_wait.window_packets(fabric, settings, mtu, job.qps)
    queue_pair = QueuePairSettings(job.retries, mtu, window, 0, job.retransmit == "adaptive")
    settings = replace(settings, roce=Roce(queue_pair, job.qps, sum(map(_on_one_port, earlier))))
    total = sum(
        _on_one_port(one) * len(one.hosts) * fabric.rails_shared_by(one.hosts)
        for one in (*earlier, settings)
    )
    if total > capacity.queue_pairs:
        message = f"{total:,} queue pairs are past the limit of {capacity.queue_pairs:,}"
        advice = "use fewer, or fewer hosts" + ", or engine: ring" * (capacity is limits.LIVE)
        raise FieldError(f"{message}; {advice}", "qps")
    return settings


def with_short_timeout(job: JobSettings, wait: ack_wait.AckWait) -> JobSettings:
    if not job.roce:
        return job
    short_ns = wait.short_timeout_ns(adaptive=job.roce.queue_pair.adaptive)
    queue_pair = replace(job.roce.queue_pair, short_timeout_ns=short_ns)
    return replace(job, roce=replace(job.roce, queue_pair=queue_pair))


def with_catch_up(fabric: Fabric, ideal_steps_ns: Sequence[int]) -> Fabric:
    """Let ports make up for the time that the NICs' process takes to serve all of them in turn.

    Without this, that time would lengthen every healthy step, and flatter what a fault leaves.
    `ideal_steps_ns` has the step of each job that runs over RoCE.
    """
    if ideal_steps_ns:
        catch_up_ns = min(round(_CATCH_UP_STEPS * sum(ideal_steps_ns)), _MOST_CATCH_UP_NS)
        fabric = copy(fabric)
        fabric.physical = replace(fabric.physical, catch_up_ns=catch_up_ns)
    return fabric


def _on_one_port(job: JobSettings) -> int:
    """The queue pairs on which a rank sends over one rail."""
    return job.roce.qps * len(distances(job.collective, len(job.hosts))) if job.roce else 0
