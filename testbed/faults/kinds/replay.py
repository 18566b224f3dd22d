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

    Only time in which nothing is down is removed, so faults keep their lengths and their overlaps.
    A fault that never ends in the record is a `fail`, and holds nothing up. Any other is a `flap`.
    A fault with no port takes the whole node down, but InfiniteHBD's cable and NIC faults take one
    link. A recorded length includes link training, so the topology's `training` is not added.

    `plan`, `run` and `inject` say on stderr what was changed and what was left out: ports with no
    place in the fabric, faults past the trial's end, ports shut on purpose, and the other end's
    reports. `testbed trace plan CAMPAIGN` lists every fault with its line, and its onset or why it
    has none.

    | `map` | Where a fault lands |
    |---|---|
    | `name` | On the port of the same name |
    | `seeded` | On a link from `links`, or for a node's fault on a host, that the seed draws |
    | `auto` | `name` if `names` is given or the fabric has a node of the record, else `seeded` |

    Under `name`, letter case, a domain on one side only, and a switch's abbreviations (`Et1/49/1`,
    `Hu0/0/0/1`) do not matter, and cEOS's `eth1` is its `Ethernet1`. A fault that both ends
    report, within 2s or overlapping, is played once.

    Under `seeded`, each port of the record keeps its link, so a repeat offender stays one. Ports
    share a link only when there are too few links. The two ends of one cable count as two ports.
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
    """The longest quiet time between faults. By default it is the longest of no limit, 10s, 5s,
    2s, 1s and 500ms that fits the most faults into the trial, or in a live lab into the next
    hour."""
    longest: Length | None = None
    """Cut longer faults to this. An outage that outlasts the trial keeps all later faults out of
    it, so set this, or move `since` past that outage."""
    instant: Length = written(f"{INSTANT_NS // MS}ms")
    """The length of a fault whose down and up bear the same time. This is an assumption."""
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
