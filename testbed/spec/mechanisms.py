"""The mechanisms that can carry an impairment out, best first."""

from typing import Literal

Means = Literal["netem", "bpf", "relay"]
