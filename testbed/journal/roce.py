"""The journal's events from the NICs of a job that runs over RoCE."""

from dataclasses import dataclass
from typing import Literal

from testbed.journal.event import Event


@dataclass(frozen=True)
class Retry(Event):
    """A queue pair on `host` went back to resend to `peer`, or found its retries spent."""

    type = "retry"
    job: str
    host: str
    peer: str
    rail: int
    queue_pair: int
    cause: Literal["timeout", "nak", "told"]
    """`told`: the host had learnt that the queue pair's path had changed."""
    links: list[str]
    """The links of this rail's NIC, at both hosts."""
    exceeded: bool = False
    moved_to: int | None = None
    """The rail to which the connection moved after the error, if it did."""
    count: int = 1
    """The simulator gives the NAKs that a lossy link drew since its last such line all at once."""


@dataclass(frozen=True)
class Dropped(Event):
    """The packets that a host's NICs have received and dropped so far."""

    type = "dropped"
    job: str
    host: str
    malformed: int = 0
    """A wrong ICRC, length, opcode or partition."""
    foreign: int = 0
    """For no queue pair here, from another address than its peer's, or on another NIC."""
    stale: int = 0
    """A duplicate of data that had arrived, or an acknowledgement that said nothing new."""
    out_of_sequence: int = 0
    """After a gap."""
