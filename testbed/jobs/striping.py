"""Stripes each step's columns over the rails: evenly, or by shares that the ranks steer.

A steered rank puts its vote in front of its data, so the ranks agree over the fabric with no extra
round trip. Every rank sees all the votes, and so computes the same shares.
"""

import time
from collections.abc import Callable, Sequence

import numpy as np

from testbed import journal
from testbed.jobs.buffers import Buffer
from testbed.jobs.engines import Communicator, Transfer
from testbed.jobs.rail_choice import usable_rails
from testbed.jobs.settings import World
from testbed.jobs.steering import PROBE_SHARE, UNFINISHED, Steering
from testbed.runtime.host_view import HostView
from testbed.spec.collectives import COLLECTIVES

RunCollective = Callable[[Buffer], Buffer]
"""Runs the job's collective on a buffer, over all rails at once, and returns the result."""
Report = Callable[[journal.Event], object]


def stripe_over_rails(
    world: World, rank: int, communicator: Communicator, report: Report
) -> RunCollective:
    if world.job.steered and world.rails > 1:
        return _SteeredStriping(world, rank, communicator, report).run
    return lambda rows: _join_stripes(_send_stripes(communicator, rows, [1.0] * world.rails))


def _send_stripes(
    communicator: Communicator, rows: Buffer, shares: Sequence[float]
) -> dict[int, Transfer]:
    """Split the columns by `shares`, start a transfer on each rail, and wait for all of them."""
    edges = np.rint(np.cumsum([0, *shares]) * rows.shape[1] / sum(shares)).astype(int).tolist()
    transfers = {
        rail: communicator.start(rail, rows[:, edges[rail] : edges[rail + 1]].copy())
        for rail in range(len(shares))
        if edges[rail] < edges[rail + 1]
    }
    communicator.wait(list(transfers.values()))
    return transfers


def _join_stripes(transfers: dict[int, Transfer]) -> Buffer:
    return np.concatenate([transfer.result for transfer in transfers.values()], axis=1)


class _SteeredStriping:
    def __init__(self, world: World, rank: int, communicator: Communicator, report: Report) -> None:
        self._world, self._rank = world, rank
        self._communicator, self._report = communicator, report
        self._router = world.failover_router()
        self._host_view = HostView(world.fabric, world.job.hosts[rank])
        self._view_version: int | None = None
        self._steering = Steering(world.rails)
        self._vote = np.zeros((2, world.rails), np.float32)
        """Row 0 marks the rails that this host votes out. Row 1 has each rail's last time."""
        self._latest: dict[int, Transfer] = {}

    def run(self, rows: Buffer) -> Buffer:
        self._read_host_view()
        steering = self._steering
        vote_columns = self._vote_columns(len(rows))
        start_ns = time.monotonic_ns()
        shares = steering.shares
        width = max(1, round(PROBE_SHARE * rows.shape[1] / sum(shares)))
        for rail in steering.probes:
            self._latest[rail] = self._communicator.start(rail, rows[:, :width].copy())
        transfers = _send_stripes(
            self._communicator, np.concatenate([vote_columns, rows], axis=1), shares
        )
        self._latest |= transfers
        self._record_times(start_ns)
        result = _join_stripes(transfers)
        lost, times = (
            result[:, : vote_columns.shape[1]].reshape(-1, *self._vote.shape).swapaxes(0, 1)
        )
        steering.on_votes([any(column) for column in lost.T.tolist()], times.tolist())
        if self._rank == 0 and steering.shares != shares:
            self._report(journal.Shares(time.monotonic_ns(), self._world.job.name, steering.shares))
        return result[:, vote_columns.shape[1] :]

    def _read_host_view(self) -> None:
        """Update the vote if the view changed, and discard the times measured across the change."""
        if self._view_version != (edition := self._host_view.edition):
            self._view_version = edition
            pattern, rails = self._world.job.pattern, self._world.rails
            usable = usable_rails(self._router, pattern, self._host_view.dead, rails)
            self._vote[0] = [rail not in usable for rail in range(rails)]
            self._vote[1][self._vote[1] != UNFINISHED] = 0

    def _vote_columns(self, height: int) -> Buffer:
        """Lay this rank's vote out so that the collective delivers every vote to every rank."""
        collective, vote = COLLECTIVES[self._world.job.collective], self._vote.ravel()
        if not collective.sums:
            return np.tile(vote, (height, 1))
        slots = np.zeros((height, vote.size), np.float32)
        slots[self._rank] = vote
        return np.tile(slots.ravel(), (height, 1)) if collective.scatters else slots

    def _record_times(self, start_ns: int) -> None:
        for rail, transfer in self._latest.items():
            done_ns = transfer.done_ns
            self._vote[1, rail] = UNFINISHED if done_ns is None else max(0, done_ns - start_ns)
