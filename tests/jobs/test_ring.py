"""The built-in engine, over socket pairs."""

import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from testbed.fabric.generators import generate
from testbed.jobs.buffers import Payload
from testbed.jobs.engines.ring import Ring, RingCommunicator
from testbed.jobs.settings import JobSettings, World
from testbed.jobs.striping import stripe_over_rails
from testbed.runtime import host_view
from testbed.spec.collectives import COLLECTIVES
from testbed.spec.engines import ENGINES
from testbed.spec.topology import Rail

DEFINITIONS = {
    "allreduce": lambda inputs, rank: sum(inputs),
    "allgather": lambda inputs, rank: np.vstack(inputs),
    "reducescatter": lambda inputs, rank: sum(inputs)[[rank]],
    "alltoall": lambda inputs, rank: np.vstack([rows[rank] for rows in inputs]),
}
for_every_collective = pytest.mark.parametrize("kind", ENGINES["ring"].collectives)


class Job:
    def __init__(self, kind, ranks, rails, size, steered=False):
        self.kind, self.events = kind, []
        self.fabric = fabric = generate(Rail(hosts=ranks, rails=rails))
        settings = JobSettings("job", "ring", size, 1, tuple(fabric.hosts), 0, kind, steered)
        distances = range(1, ranks)
        wires = [
            {(rank, d): socket.socketpair() for rank in range(ranks) for d in distances}
            for _ in range(rails)
        ]

        def ring(rank, rail):
            senders = {d: rail[rank, d][0] for d in distances}
            return Ring(
                rank, ranks, senders, {d: rail[(rank - d) % ranks, d][1] for d in distances}
            )

        self.payloads = [Payload(COLLECTIVES[kind], rank, ranks, size) for rank in range(ranks)]
        communicators = [
            RingCommunicator([ring(rank, rail) for rail in wires], kind) for rank in range(ranks)
        ]
        self.collectives = [
            stripe_over_rails(World(settings, fabric), rank, communicator, self.events.append)
            for rank, communicator in enumerate(communicators)
        ]

    def step_is_right(self, step):
        inputs = [payload.rows(step) for payload in self.payloads]
        with ThreadPoolExecutor(len(inputs)) as pool:
            results = pool.map(lambda run, rows: run(rows), self.collectives, inputs, timeout=60)
        return all(
            np.array_equal(result, DEFINITIONS[self.kind](inputs, rank))
            and self.payloads[rank].is_correct(result, step)
            for rank, result in enumerate(results)
        )


@for_every_collective
@pytest.mark.parametrize(("ranks", "rails", "size"), [(2, 1, 8), (3, 2, 1004), (4, 3, 4 << 20)])
def test_every_rank_ends_with_what_the_collective_is_defined_to_give(kind, ranks, rails, size):
    assert Job(kind, ranks, rails, size).step_is_right(7)


@for_every_collective
def test_what_one_host_believes_reaches_all_ranks_in_their_data(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("testbed.runtime.environment.SCRATCH", tmp_path)
    job = Job(kind, ranks=3, rails=3, size=3600, steered=True)
    view = host_view.HostView(job.fabric, "h2")
    view.post(frozenset([job.fabric.port("h1:rail0").link]))
    assert job.step_is_right(0)
    assert job.events[-1].shares == [0, 1, 1]
    view.post(frozenset())
    assert all(map(job.step_is_right, (1, 2)))
    assert job.events[-1].shares == [1, 1, 1]


def test_the_check_catches_a_stale_a_shifted_and_a_slightly_wrong_sum():
    mine, theirs = (Payload(COLLECTIVES["allreduce"], rank, 2, 4096) for rank in (0, 1))
    right = mine.rows(3) + theirs.rows(3)
    off_by_one = right.copy()
    off_by_one[1, 500] += 1
    tries = [(right, 3), (right, 4), (np.roll(right, 1), 3), (off_by_one, 3)]
    assert [mine.is_correct(*one) for one in tries] == [True, False, False, False]
