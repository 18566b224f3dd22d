"""The mechanisms that can carry an impairment out, best first."""

from typing import Literal, get_args

Means = Literal["netem", "bpf", "relay"]

ANY_MECHANISM: tuple[Means, ...] = get_args(Means)
DELAYING_MECHANISMS: tuple[Means, ...] = ("netem", "relay")
"""The mechanisms that can hold a frame back, which a BPF program cannot."""
