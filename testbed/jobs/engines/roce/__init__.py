"""The `roce` engine: the built-in collectives over RoCEv2 reliable connections.

A real NIC goes on acknowledging and resending while its host's software is paused or busy. So a
rank only hands its buffers over (`offload`). A process outside the hosts (`nics`) runs each host's
queue pairs and its part of the collective (`host`).
"""

import math
import multiprocessing
import os
from collections.abc import Callable
from functools import partial

from testbed.jobs.engines.roce.nics import Nics
from testbed.jobs.engines.roce.offload import Channel, OffloadCommunicator
from testbed.jobs.settings import World
from testbed.runtime.site import Site

_PACKETS_A_PROCESS = 15_000  # a second, which takes most of a core


def version() -> str:
    return "RoCEv2, built in"


def hardware(world: World, site: Site) -> "RoceHardware":
    return RoceHardware(world, site)


class RoceHardware:
    def __init__(self, world: World, site: Site) -> None:
        self._world, self._site = world, site
        self._channels = [Channel(world) for _ in range(world.ranks)]

    @property
    def mains(self) -> list[Callable[[], None]]:
        """As few processes as can keep up. NICs in one process pause together if the machine is
        busy, so none takes another's delay for a loss."""
        world, cores = self._world, len(os.sched_getaffinity(0))
        count = min(math.ceil(_packets_per_s(world) / _PACKETS_A_PROCESS), cores, world.ranks)
        all_listening = multiprocessing.get_context("fork").Barrier(count)

        def run(first_rank: int) -> None:
            channels = dict(list(enumerate(self._channels))[first_rank::count])
            nics = Nics(world, self._site, channels)
            all_listening.wait()
            nics.run()

        return [partial(run, first_rank) for first_rank in range(count)]

    def connect(self, rank: int) -> OffloadCommunicator:
        return OffloadCommunicator(self._channels[rank], self._world)


def _packets_per_s(world: World) -> float:
    """Roughly what all the job's NICs send at their links' rates, with an ACK for each message."""
    message_bytes = world.job.size_bytes / (world.ranks * world.rails * world.roce.qps)
    with_votes = message_bytes + world.job.steered
    packets = math.ceil(with_votes / world.roce.queue_pair.mtu) + 1
    ports = (port for host in world.job.hosts for port in world.fabric.ports[host][: world.rails])
    return packets * sum(port.link.rate_bps for port in ports) / (8 * message_bytes)
