"""A replay of a real fault record, as written, and the sizes past which a record is refused."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from testbed.spec.model import Count, Model, written
from testbed.spec.timed_fault import Links, Mode, Outage
from testbed.spec.units import MS, Duration

RECORD_BYTES = 2 << 30  # unpacked
RECORD_LINES = 20_000_000
LINE_BYTES = 1 << 20
JSON_BYTES = 64 << 20  # it is read whole
REPORTS = 2_000_000  # lines or rows that say that something went down or came up
YEARS = (1970, 2200)

INSTANT_NS = 100 * MS
"""An assumption: the length of a fault that began and ended within one tick of its log's clock."""

Words = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Replay(Model):
    """The faults of a real record, with their lengths kept and the quiet between them shortened."""

    kind: Literal["replay"] = "replay"
    file: str
    """A switch's or a kernel's log, a CSV, or the InfiniteHBD trace."""
    at: Duration = written("0s")
    """When the first fault begins."""
    map: Literal["auto", "name", "seeded"] = "auto"
    """`auto` is `name` if the fabric has any of the record's nodes, and `seeded` if not."""
    names: dict[str, str] = Field(default={})
    """What the fabric calls a node or a `node:port` of the record, where the two differ."""
    links: Links = "access"
    """What a seeded mapping draws from: `access`, `fabric`, `all`, or the links by name."""
    mode: Mode = "carrier"
    gap: Outage | None = None
    """The longest quiet between faults. By default, the longest that fits most into the trial."""
    longest: Outage | None = None
    """Cut longer faults to this. By default none is cut."""
    instant: Outage = written(f"{INSTANT_NS}ns")
    """The length of a fault whose start and end bear the same time."""
    since: str | None = None
    """Leave out what began before this: a date and time, or a time after the first fault."""
    until: str | None = None
    """Leave out what began at or after this."""
    causes: Words = ()
    """Keep only the faults whose cause or category has one of these words in it."""
    year: Annotated[Count, Field(ge=YEARS[0], le=YEARS[1])] | None = None
    """The year in which a log begins, if its lines do not say."""
    zone: str | None = None
    """Of the times that name none, as in `Europe/Berlin` or `+05:30`. UTC by default."""
