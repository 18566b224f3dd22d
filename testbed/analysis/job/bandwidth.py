"""Bus bandwidth, as nccl-tests defines it: what a rank's links carry, whatever the ranks."""


def bus_bytes(kind: str, size_bytes: int, ranks: int) -> float:
    """For one step. `size_bytes` is a rank's larger buffer. Training is an all-reduce."""
    passes = 1 if kind in ("allgather", "reducescatter", "alltoall") else 2
    return size_bytes * passes * (ranks - 1) / ranks
