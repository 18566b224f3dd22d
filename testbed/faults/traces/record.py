"""A record of real faults, in any format. Each line is part of a fault or listed as unused."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from functools import partial
from operator import attrgetter
from typing import Literal, NamedTuple

from testbed.errors import InputError
from testbed.faults.traces.events import JobEvent, SessionChange


class Outage(NamedTuple):
    node: str
    port: str | None
    """None if the record names only the node. A session with no port has its peer's address."""
    start_ns: int
    duration_ns: int | None
    """None if the record ends first. Zero if it was too short for the record's clock."""
    line: int
    """The line that first reports the outage."""
    cause: str = ""
    category: str = ""
    """The record's own classification, broadest first: `Hardware Failure/GPU`."""
    scope: Literal["link", "node"] = "link"
    """What went down. With no port, `link` means any one of the node's links."""
    seen_by: Literal["carrier", "bfd", "bgp"] = "carrier"
    """A fault that only a session's timer saw is silent. It began before `start_ns`."""
    up_unlogged: bool = False
    """The port came back, but the record does not say when. `duration_ns` is then None."""
    also_on: tuple[int, ...] = ()
    """The first lines of the other ends, layers and functions that reported the same event."""
    ended_by: Literal["carrier", "bfd", "bgp"] = "carrier"
    """A session comes back after its link does, so a length that one gives is an upper bound."""
    shut: bool = False
    """Somebody shut the port on purpose."""
    bus: str = ""
    """The PCI address of the NIC's function, if the record gives it."""
    peer_node: str | None = None
    """The device at the far end, if a session names it."""

    @property
    def location(self) -> str:
        return self.node if self.port is None else f"{self.node}:{self.port}"

    @property
    def end_ns(self) -> int:
        """The last time at which the record shows the outage. With no length, that is its onset."""
        return self.start_ns + (self.duration_ns or 0)

    @property
    def never_ended(self) -> bool:
        return self.duration_ns is None and not self.up_unlogged


make_outage = partial(tuple.__new__, Outage)
"""Takes all the fields, as one tuple. For a long record it is much quicker than the class."""


def in_order(outages: Iterable[Outage]) -> list[Outage]:
    """By onset, and then by line. Two sorts by a number are quicker than one by a pair."""
    return sorted(sorted(outages, key=attrgetter("line")), key=attrgetter("start_ns"))


def scope_of(node: str, port: str | None) -> Literal["link", "node"]:
    """Whether a row is about a link or a whole node. `leaf0--spine1` names a link."""
    return "link" if port or "--" in node else "node"


@dataclass(frozen=True)
class FaultRecord:
    format: Literal["log", "csv", "infinitehbd"]
    faults: tuple[Outage, ...]
    """In order of onset. Times count from the file's first fault."""
    admin_downs: tuple[Outage, ...]
    """Ports that somebody shut on purpose."""
    begins_ns: int
    ends_ns: int
    """The record covers the time from `begins_ns` to here, including quiet time."""
    epoch_ns: int | None
    """Time zero as a Unix time, or None if the record has no dates."""
    zone: tzinfo
    has_year: bool
    """False if the file gives no year, in which case that of `epoch_ns` is arbitrary."""
    unused: Mapping[str, Sequence[int]]
    """The numbers of the lines that belong to no fault, grouped by reason."""
    assumptions: tuple[str, ...]
    sessions: tuple[SessionChange, ...] = ()
    job_events: tuple[JobEvent, ...] = ()
    """Both are in order of time, on the faults' clock."""
    files: tuple[tuple[str, int], ...] = ()
    """Lines are numbered on through all the files. This has each file, and the lines before it."""
    descriptions: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """What a switch's lines say of each node's port, which often names its far end."""

    def where(self, line: int) -> tuple[str, int]:
        """The file that holds a line, and the line's number in that file."""
        name, before = next(file for file in reversed(self.files) if file[1] < line)
        return name, line - before

    @property
    def span_ns(self) -> int:
        return self.ends_ns - self.begins_ns

    def from_first_fault(self) -> "FaultRecord":
        """The same record, with its times counted from what is now its first fault."""
        if not (self.faults and (zero_ns := self.faults[0].start_ns)):
            return self
        return replace(
            self,
            faults=_from_zero(self.faults, zero_ns),
            admin_downs=_from_zero(self.admin_downs, zero_ns),
            begins_ns=self.begins_ns - zero_ns,
            ends_ns=self.ends_ns - zero_ns,
            epoch_ns=None if self.epoch_ns is None else self.epoch_ns + zero_ns,
            sessions=tuple(one._replace(t_ns=one.t_ns - zero_ns) for one in self.sessions),
            job_events=tuple(one._replace(t_ns=one.t_ns - zero_ns) for one in self.job_events),
        )


class LineError(InputError):
    """Bad input at a line of a file, whose name the caller adds."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class RecordBuilder:
    """Collects what a reader finds, in any order and on the file's own clock."""

    faults: list[Outage] = field(default_factory=list)
    admin_downs: list[Outage] = field(default_factory=list)
    times_ns: list[int] = field(default_factory=list)
    """Other times that the record is known to cover."""
    dated: bool = False
    zone: tzinfo = UTC
    has_year: bool = True
    unused: dict[str, "array[int]"] = field(default_factory=lambda: defaultdict(lambda: array("L")))
    assumptions: list[str] = field(default_factory=list)
    sessions: list[SessionChange] = field(default_factory=list)
    job_events: list[JobEvent] = field(default_factory=list)
    files: list[tuple[str, int]] = field(default_factory=list)
    descriptions: dict[tuple[str, str], str] = field(default_factory=dict)

    def skip(self, line: int, reason: str) -> None:
        self.unused[reason].append(line)

    def finish(self, form: Literal["log", "csv", "infinitehbd"]) -> FaultRecord:
        """Build the record, with its faults sorted and its times counted from the first fault."""
        outages = [*self.faults, *self.admin_downs]
        onset_ns = attrgetter("start_ns")
        first_ns = min([*self.times_ns, *map(onset_ns, outages)], default=0)
        last_ns = max(
            [*self.times_ns, *[one.start_ns + (one.duration_ns or 0) for one in outages]], default=0
        )
        zero_ns = min(map(onset_ns, self.faults), default=first_ns)
        return FaultRecord(
            form,
            _from_zero(self.faults, zero_ns),
            _from_zero((one._replace(shut=True) for one in self.admin_downs), zero_ns),
            first_ns - zero_ns,
            last_ns - zero_ns,
            zero_ns if self.dated else None,
            self.zone,
            self.has_year,
            {reason: array("L", sorted(lines)) for reason, lines in self.unused.items()},
            tuple(self.assumptions),
            tuple(one._replace(t_ns=one.t_ns - zero_ns) for one in sorted(self.sessions)),
            tuple(one._replace(t_ns=one.t_ns - zero_ns) for one in sorted(self.job_events)),
            tuple(self.files),
            self.descriptions,
        )


def _from_zero(outages: Iterable[Outage], zero_ns: int) -> tuple[Outage, ...]:
    return tuple([make_outage((o[0], o[1], o[2] - zero_ns, *o[3:])) for o in in_order(outages)])
