"""The base classes of fault kinds. A kind is what a user writes under `kind:`.

A kind is declared once, as a subclass of `FaultKind` in a module of its own in `kinds/`. The
campaign model, the JSON schema, the scheduler, the scoring and the reference page all derive
from that class. `kinds/flap.py` is a short one to copy.
"""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.fabric.graph import Fabric
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.traits import Traits
from testbed.spec import limits
from testbed.spec.fault_terms import Direction, LinkFailure
from testbed.spec.model import Count, Model
from testbed.spec.units import MS, TIME, Duration

Length = Annotated[Duration, TIME.between(MS, 4 * limits.DURATION_NS)]
Links = str | Annotated[tuple[str, ...], Field(min_length=1)]
"""A tier of links (`access`, `fabric` or `all`), one link, or a list of links."""

# Keys that many kinds have, each with its one description.
Onset = Annotated[
    Duration,
    Field(description="When the fault begins, from time zero. It must be before the trial ends."),
]
LinkName = Annotated[
    str,
    Field(
        description="A link, named by either end (`h0:rail1`, `leaf1:swp1`) or by its nodes "
        "(`leaf0--spine1`). The end that is written first is the *first-named end*."
    ),
]
FailureMode = Annotated[
    LinkFailure,
    Field(
        description="How a link fails. `carrier`: both ends lose carrier. `silent`: every frame "
        "is lost both ways, and carrier stays up. `one-way`: only the frames that leave the "
        "first-named end are lost. `one-end`: every frame is lost, and only the first-named end "
        "loses carrier."
    ),
]


class FaultKind(Model):
    """One entry in a campaign's `faults`.

    A subclass has the fields `kind` (a `Literal` of its name, with that default) and `at`. Its
    docstring and its fields' docstrings are the user's reference, and the docstring's first line
    is its summary in the reference's index.
    """

    if TYPE_CHECKING:
        # Declaring real fields here would move them to the front of every kind. The order of keys
        # is part of the digest by which an interrupted run is resumed.
        kind: str
        at: int

    family: ClassVar[Family]
    example: ClassVar[str]
    """One line of YAML that can be scheduled on the library's `rail-4x4`."""
    traits: ClassVar[Traits | None]
    """None for a generator, whose faults are all of other kinds."""
    can_be_drawn: ClassVar[bool] = True
    includes_training: ClassVar[bool] = False
    """Its faults' lengths already include link training, so the scheduler does not add it."""

    @abstractmethod
    def expand(self, context: Context) -> Iterator[Fault]:
        """The faults that this entry schedules. Raises `FieldError` for a key that does not fit."""

    @staticmethod
    def check_together(faults: Sequence[Fault], fabric: Fabric) -> None:
        """Raise `FieldError` if faults that are each possible cannot be in force at once.

        `faults` is a whole schedule, of all kinds, in order of onset.
        """


@dataclass(frozen=True)
class Context:
    """The trial that a list of entries is being expanded for."""

    fabric: Fabric
    duration_ns: int
    stall_limit_ns: int
    trainers: tuple[str, ...]
    """The hosts and spares of a training job. Only these have a modelled accelerator."""
    seed: int
    warn: Callable[[str], None]
    """Shows the user a warning, once however many seeds give it."""
    checked: set[str]
    """Shared by all seeds, so that an entry can note a slow check that need not be repeated."""
    _streams: Counter[str] = field(default_factory=Counter, init=False)

    def expand(self, entry: FaultKind) -> Iterator[Fault]:
        self.check_onset(entry.at, "at")
        return entry.expand(self)

    def random_stream(self, *identity: object) -> Random:
        """A random generator for one entry, seeded by the trial's seed and by `identity`.

        `identity` is a fixed choice of the entry's keys, and never its place in the list. So
        neither moving an entry, nor adding one, nor a key added in a later release changes the
        faults that a seed gives. Entries with the same identity still get different streams.
        """
        name = repr(identity)
        self._streams[name] += 1
        return Random(f"{self.seed}/{self._streams[name]}/{name}")

    def check_onset(self, at_ns: int, key: str) -> None:
        """Blame `key` if a fault at `at_ns` would begin too late to happen."""
        if at_ns >= self.duration_ns:
            onset, end = TIME.show(at_ns), TIME.show(self.duration_ns)
            message = f"a fault at {onset} is not before the end of the trial at {end}"
            raise FieldError(f"{message}; move it or raise duration", key)


class OpenEndedFault(FaultKind):
    """A fault that lasts for `duration` and may repeat, or else lasts to the end of the trial."""

    at: Onset
    duration: Length | None = None
    """How long the fault lasts, from 1ms to 24h. It may outlast the trial. Where it is optional,
    the fault lasts to the end of the trial without it."""
    repeat: Annotated[Count, Field(ge=1, le=limits.FAULTS)] = 1
    """How many times the fault happens. More than once needs `duration`."""
    every: Duration | None = None
    """The time from one onset to the next, which must be longer than `duration`. It is twice
    `duration` by default."""

    def onsets(self, context: Context) -> Iterator[int]:
        every_ns = self.every or 2 * (self.duration or 0)
        for number in range(self.repeat):
            context.check_onset(at_ns := self.at + number * every_ns, "repeat")
            yield at_ns

    def at_each_onset(self, fault: Fault, context: Context) -> Iterator[Fault]:
        """Copies of `fault`, with this entry's times filled in."""
        for at_ns in self.onsets(context):
            yield replace(fault, at_ns=at_ns, duration_ns=self.duration)

    @model_validator(mode="after")
    def _check_repeats(self) -> Self:
        if self.every is not None and "repeat" not in self.model_fields_set:
            raise FieldError("this spaces repeats out, so also give repeat", "every")
        if self.duration is None:
            if self.repeat > 1:
                raise FieldError("a fault that never ends cannot repeat; give duration", "repeat")
        elif self.every is not None and self.every <= self.duration:
            message = f"must be longer than duration ({TIME.show(self.duration)})"
            raise FieldError(f"{message}, as it counts from one onset to the next", "every")
        return self


class TimedFault(OpenEndedFault):
    """A fault that must be given a `duration`."""

    duration: Length = Field(description=OpenEndedFault.model_fields["duration"].description)


class DirectedFault(OpenEndedFault):
    """A fault on one or both directions of a link."""

    link: LinkName
    direction: Direction = "both"
    """The frames that are affected: `both` ways, `tx` for those that leave the first-named end,
    or `rx` for those that come to it."""
