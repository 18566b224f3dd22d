"""The mechanisms that can carry an impairment out, best first."""

from typing import Literal

Mechanism = Literal["netem", "bpf", "relay"]
