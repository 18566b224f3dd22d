"""How much of this machine's CPU a plan's jobs and detectors need, to run at their links' pace.

It is worked out from fixed costs and the number of cores, and nothing is timed. So a machine always
gives the same answer.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from testbed.campaign.jobs import PlacedJob
from testbed.detect.machine import Detector, InKernel, RuntimeName
from testbed.fabric.graph import Fabric
from testbed.fabric.ideal import ideal_step_ns
from testbed.spec.collectives import COLLECTIVES
from testbed.spec.engines import ENGINES

if TYPE_CHECKING:
    from testbed.campaign.plan import Plan

_DETECTOR_FRAME_NS: dict[RuntimeName, int] = {"kernel": 2_500, "user": 20_000, "daemon": 50_000}


def cores() -> int:
    return len(os.sched_getaffinity(0))


def detector_cores(detector: Detector, fabric: Fabric) -> float:
    """The cost of its periodic frames. 0 for a detector that states no interval."""
    start = detector.start
    interval_ns = start.interval_ns if isinstance(start, InKernel) else detector.interval_ns
    frames_per_s = 2e9 * len(fabric.links) / interval_ns if interval_ns else 0
    if detector.daemons:
        frames_per_s = detector.daemons.bfd_frames_per_s(fabric)
    return frames_per_s * _DETECTOR_FRAME_NS[detector.runtime] / 1e9


def step_cpu_ns(placed: PlacedJob, fabric: Fabric, size_bytes: int) -> int:
    """The CPU time of one step, over all of the job's ranks and the switches between them."""
    job, ranks = placed.settings, len(placed.settings.hosts)
    cost, rails = ENGINES[job.engine].cpu, fabric.rails_shared_by(job.hosts)
    exchanges = COLLECTIVES[job.collective].passes * (ranks - 1) * ranks
    mtu = job.roce.queue_pair.mtu if job.roce else fabric.mtu
    messages = rails * (job.roce.qps if job.roce else 1)
    packets = math.ceil(size_bytes / ranks / messages / mtu)
    return exchanges * (cost.exchange_ns + messages * (cost.message_ns + packets * cost.packet_ns))


@dataclass(frozen=True)
class Load:
    """A plan's jobs, as they would run with other sizes and with all links at another rate."""

    plan: "Plan"
    sizes: Mapping[str, int]
    """By the job's name."""
    rate_bps: int
    """Of the hosts' links. The others keep their proportion to it."""

    @classmethod
    def of(cls, plan: "Plan") -> "Load":
        sizes = {job.settings.name: job.settings.size_bytes for job in plan.jobs}
        return cls(plan, sizes, plan.fabric.host_rate_bps)

    @property
    def cores(self) -> float:
        """What the jobs need while they all send."""
        return sum(
            step_cpu_ns(job, self.plan.fabric, self.sizes[job.settings.name])
            / self._sending_ns(job)
            for job in self.plan.jobs
        )

    def step_ns(self, spare_cores: float = math.inf) -> float:
        """The slowest job's step, if the jobs have this much CPU."""
        slowdown = max(1, self.cores / spare_cores)
        return max(_compute_ns(job) + slowdown * self._sending_ns(job) for job in self.plan.jobs)

    def _sending_ns(self, job: PlacedJob) -> int:
        """Jobs that meet are taken to share their links evenly."""
        fabric, settings = self.plan.fabric, job.settings
        as_long = round(self.sizes[settings.name] * fabric.host_rate_bps / self.rate_bps)
        alone_ns = max(1, ideal_step_ns(fabric, as_long, settings.pattern))
        return alone_ns * sum(map(job.meets, self.plan.jobs))


def _compute_ns(job: PlacedJob) -> int:
    return (job.settings.training or job.settings).compute_ns
