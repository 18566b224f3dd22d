"""The values of a fault's `mode` and `class`. Fault kinds set them and `expect` filters by them."""

from typing import Literal

LinkFailure = Literal["carrier", "silent", "one-way", "one-end"]
Direction = Literal["both", "tx", "rx"]
PauseScope = Literal["software", "node"]
FaultClass = Literal["self-healing", "disruptive", "hard"]
"""How an outage compares with the job's `stall_limit`: shorter, at least as long, or endless."""
