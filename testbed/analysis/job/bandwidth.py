"""Bus bandwidth, as nccl-tests defines it: what a rank's links carry, whatever the ranks."""

from testbed.spec.collectives import collective_of


def bus_bytes(kind: str, size_bytes: int, ranks: int) -> float:
    """For one step. `size_bytes` is a rank's larger buffer. Training is an all-reduce."""
    passes = collective_of(kind).passes
    return size_bytes * passes * (ranks - 1) / ranks
