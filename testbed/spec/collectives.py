"""The declaration of each collective: all that the testbed knows of it, apart from how it is run.

A rank's buffer has a row for each rank. Ranks import this module, so it must not import pydantic.
"""

from dataclasses import dataclass
from typing import Literal

CollectiveName = Literal["allreduce", "allgather", "reducescatter", "alltoall"]


@dataclass(frozen=True, kw_only=True)
class Collective:
    title: str
    """Its name in a sentence."""
    description: str
    """What each rank sends and receives, for the reference page."""
    sums: bool
    """The ranks' data is added up. Otherwise a result has one row from each rank."""
    scatters: bool
    """Row n goes to rank n alone. Otherwise every rank gets the same result."""
    all_pairs: bool
    """Every rank sends to every other. Otherwise each sends to the next in a ring."""
    passes: int
    """Each of n ranks sends `passes` × (n-1)/n of the job's size: nccl-tests' bus factor."""


COLLECTIVES: dict[str, Collective] = {
    "allreduce": Collective(
        title="all-reduce",
        description="Gives `size`, and gets the sum over all ranks",
        sums=True,
        scatters=False,
        all_pairs=False,
        passes=2,
    ),
    "allgather": Collective(
        title="all-gather",
        description="Gives one n-th of `size`, and gets every rank's part",
        sums=False,
        scatters=False,
        all_pairs=False,
        passes=1,
    ),
    "reducescatter": Collective(
        title="reduce-scatter",
        description="Gives `size`, and gets its own n-th of the sum",
        sums=True,
        scatters=True,
        all_pairs=False,
        passes=1,
    ),
    "alltoall": Collective(
        title="all-to-all",
        description="Gives one n-th of `size` to each rank, and gets one from each",
        sums=False,
        scatters=True,
        all_pairs=True,
        passes=1,
    ),
}


def collective_of(job_kind: str) -> Collective:
    """The collective that a job of this kind runs. A training job all-reduces its gradients."""
    return COLLECTIVES["allreduce" if job_kind == "train" else job_kind]
