"""Bus bandwidth, as nccl-tests defines it: the traffic on one rank's links."""

from testbed.spec.collectives import collective_of


def bus_bytes(kind: str, size_bytes: int, ranks: int) -> float:
    """The bytes that a rank sends in one step, where `size_bytes` is its larger buffer."""
    passes = collective_of(kind).passes
    return size_bytes * passes * (ranks - 1) / ranks
