"""The fault kind `replay`. `testbed.faults.traces` reads the record and places its faults."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from testbed.errors import printable
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, FailureMode, FaultKind, Length, Links
from testbed.spec.model import Count, written
from testbed.spec.replay import INSTANT_NS, YEARS
from testbed.spec.units import MS, Duration

Words = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Replay(FaultKind):
    """The faults of a real record, with the quiet time between them shortened.

    Each becomes a `flap`, or a `fail` if it never ends. One that only a session's timer saw is
    played as `silent`, whatever `mode` says. [Fault records](fault-records.md) has the formats, and
    how a record is paced and placed on the fabric. `plan`, `run` and `inject` say on stderr what
    was changed and what was left out.
    """

    kind: Literal["replay"] = "replay"
    file: str
    """A switch's or a kernel's log, a CSV, or the InfiniteHBD trace. The path is relative to the
    file that names it."""
    at: Duration = written("0s")
    """When the first fault begins."""
    map: Literal["auto", "name", "seeded"] = "auto"
    """How the record's ports and nodes are matched to the fabric's: `auto`, `name` or `seeded`."""
    names: dict[str, str] = Field(default={})
    """The fabric's name for a node or a port of the record, where the two differ, as in
    `{tor-a: leaf0, "tor-b:Et9": "leaf1--spine0"}`. Under `seeded`, these ports are kept and the
    rest are drawn."""
    links: Links = "access"
    """The links that `seeded` draws from: `access`, `fabric`, `all`, or links by name."""
    mode: FailureMode = "carrier"
    gap: Length | None = None
    """The longest quiet time between faults. By default it is chosen to fit the trial."""
    longest: Length | None = None
    """Cut longer faults to this."""
    instant: Length = written(f"{INSTANT_NS // MS}ms")
    """The length of a fault whose down and up bear the same time. This is an assumption."""
    unknown: Length | None = None
    """The length of a flap whose up was not logged. By default it is the median of the timed
    faults, or else `instant`."""
    detection: Duration | None = None
    """How long before its session timed out a silent fault began. By default 900 ms for BFD, and
    9 s for BGP's hold timer."""
    recovery: Duration | None = None
    """How long before its session came back a silent fault ended. By default 500 ms for BFD and
    5 s for BGP, and at most half the time that the session was down."""
    since: str | None = None
    """Leave out the faults that began before this: a date and time (`2025-03-04 09:00`, `Mar 4`),
    or a time after the first fault (`36h`)."""
    until: str | None = None
    """Leave out the faults that began at or after this, written as `since` is."""
    causes: Words = ()
    """Keep only the faults whose cause or category contains one of these, as in
    `[nic, plane cable]`."""
    year: Annotated[Count, Field(ge=YEARS[0], le=YEARS[1])] | None = None
    """The year of a log's first line, if its lines do not say: 1970 to 2200."""
    zone: str | None = None
    """The zone of times that name none, as in `Europe/Berlin` or `+05:30`. UTC by default."""

    family = Family.GENERATOR
    example = "{kind: replay, file: tuesday.log, at: 1s, longest: 2s}"
    traits = None
    can_be_drawn = False
    includes_training = True

    def expand(self, context: Context) -> Iterator[Fault]:
        # That module imports this one, and its readers are slow to load and seldom needed.
        from testbed.faults.traces.replay import replay

        playlist = replay(self, context.fabric, context.seed, context.duration_ns)
        for note in playlist.notes():
            context.warn(f"{printable(Path(self.file).name)}: {note}")
        return (fault for _, fault in playlist.played)
