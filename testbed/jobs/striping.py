"""Shares each step's columns out over the rails: evenly, or as the ranks agree from step to step.

Steered ranks put a ballot in front of their data, so that agreeing costs no round trip and takes
place over the fabric. Each counts all the ballots alike, and so reaches the same shares.
"""

import time
from collections.abc import Callable, Sequence

import numpy as np

from testbed import journal
from testbed.fabric.routes import Router
from testbed.jobs.buffers import Buffer
from testbed.jobs.engines import Communicator, Transfer
from testbed.jobs.settings import World
from testbed.jobs.steering import PROBE_SHARE, UNFINISHED, Steering, usable_rails
from testbed.runtime.host_view import HostView
from testbed.spec.collectives import COLLECTIVES

Collective = Callable[[Buffer], Buffer]
"""Runs one over the rails, all at once."""
Report = Callable[[journal.Event], object]


def over_rails(world: World, rank: int, communicator: Communicator, report: Report) -> Collective:
    if world.job.steered and world.rails > 1:
        return _Steered(world, rank, communicator, report).run
    return lambda rows: _joined(_carry(communicator, rows, [1.0] * world.rails))


def _carry(
    communicator: Communicator, rows: Buffer, shares: Sequence[float]
) -> dict[int, Transfer]:
    edges = np.rint(np.cumsum([0, *shares]) * rows.shape[1] / sum(shares)).astype(int).tolist()
    transfers = {
        rail: communicator.start(rail, rows[:, edges[rail] : edges[rail + 1]].copy())
        for rail in range(len(shares))
        if edges[rail] < edges[rail + 1]
    }
    communicator.wait(list(transfers.values()))
    return transfers


def _joined(transfers: dict[int, Transfer]) -> Buffer:
    return np.concatenate([transfer.result for transfer in transfers.values()], axis=1)


class _Steered:
    def __init__(self, world: World, rank: int, communicator: Communicator, report: Report) -> None:
        self._world, self._rank, self._communicator, self._report = (
            world,
            rank,
            communicator,
            report,
        )
        self._router = Router(world.fabric)
        self._bulletin = HostView(world.fabric, world.job.hosts[rank])
        self._edition: int | None = None
        self._steering = Steering(world.rails)
        self._ballot = np.zeros((2, world.rails), np.float32)
        """By rail: whether this host would leave it out, and how long it took in the last step."""
        self._latest: dict[int, Transfer] = {}

    def run(self, rows: Buffer) -> Buffer:
        self._read_bulletin()
        steering, ballots, start_ns = self._steering, self._cast(len(rows)), time.monotonic_ns()
        shares = steering.shares
        width = max(1, round(PROBE_SHARE * rows.shape[1] / sum(shares)))
        for rail in steering.probes:
            self._latest[rail] = self._communicator.start(rail, rows[:, :width].copy())
        transfers = _carry(self._communicator, np.concatenate([ballots, rows], axis=1), shares)
        self._latest |= transfers
        self._note_times(start_ns)
        result = _joined(transfers)
        lost, times = result[:, : ballots.shape[1]].reshape(-1, *self._ballot.shape).swapaxes(0, 1)
        steering.count([any(votes) for votes in lost.T.tolist()], times.tolist())
        if self._rank == 0 and steering.shares != shares:
            self._report(journal.Shares(time.monotonic_ns(), self._world.job.name, steering.shares))
        return result[:, ballots.shape[1] :]

    def _read_bulletin(self) -> None:
        """A step in which the view changed says nothing of the rails' speeds."""
        if self._edition != (edition := self._bulletin.edition):
            self._edition = edition
            pattern, rails = self._world.job.pattern, self._world.rails
            usable = usable_rails(self._router, pattern, self._bulletin.dead, rails)
            self._ballot[0] = [rail not in usable for rail in range(rails)]
            self._ballot[1][self._ballot[1] != UNFINISHED] = 0

    def _cast(self, height: int) -> Buffer:
        """Columns from which this collective gives every rank every ballot."""
        collective, ballot = COLLECTIVES[self._world.job.collective], self._ballot.ravel()
        if not collective.sums:
            return np.tile(ballot, (height, 1))
        slots = np.zeros((height, ballot.size), np.float32)
        slots[self._rank] = ballot
        return np.tile(slots.ravel(), (height, 1)) if collective.scatters else slots

    def _note_times(self, start_ns: int) -> None:
        for rail, transfer in self._latest.items():
            done_ns = transfer.done_ns
            self._ballot[1, rail] = UNFINISHED if done_ns is None else max(0, done_ns - start_ns)
