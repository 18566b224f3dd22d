"""The fault kind `ber`, which schedules one fault for each stage of its error rate.

The journal's ground truth therefore follows a ramp. The link is healthy while it is `clean` or all
its errors are `corrected`, degraded while it loses frames, and dead during each loss of lock.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from random import Random
from typing import Annotated, Literal, NamedTuple, Self, assert_never

from pydantic import Field, WithJsonSchema, model_validator

from testbed.errors import FieldError
from testbed.fabric.graph import Fabric
from testbed.faults import fec
from testbed.faults.actions import Fatal, Harmless, Impair, Level
from testbed.faults.fault import Fault
from testbed.faults.impairments import Impairment
from testbed.faults.kind import Context, Length
from testbed.faults.quality import Quality
from testbed.faults.targets import named_port
from testbed.faults.traits import Traits
from testbed.faults.wear import Cause, WearLevel, wear
from testbed.spec import limits
from testbed.spec.model import Count, Number, written
from testbed.spec.units import MS, RATE, US, Rate, S

# A YAML 1.1 reader takes 1e-4 for text, so the schema allows text too.
BitErrorRate = Annotated[
    Number, Field(gt=0, le=0.5), WithJsonSchema({"type": ["number", "string"], "examples": [1e-4]})
]
Stage = Literal["clean", "corrected", "lossy", "total-loss", "dead"]
"""A `total-loss` link keeps its lock, but loses practically every frame."""

_CLEAN_BER = 1e-7
_NEGLIGIBLE_LOSS = 1e-8  # of full frames
_TOTAL_LOSS, _SHORTEST_FRAME_BYTES = 1 - 1e-6, 64
_DEAD_LOCK_LOSSES_PER_S = 1000
_MAX_STEPS, _SHORTEST_STEP_NS = 500, 10 * MS


class Ber(Impairment):
    """An optical module makes bit errors, which FEC corrects until it cannot.

    RS(544,514) corrects 15 wrong symbols in a codeword, and a frame is lost with any codeword
    that it touches. So a 9,000-byte frame is lost about 14 times as often as a detector's 64
    bytes. Errors are independent, which is the code's best case.

    Each stage below, and each flap, is a fault of its own in the schedule, the journal and
    `faults.csv`. The summary shows a module by its lossy stage.

    | Stage | From a `ber` of about | The link is | `class`, `mode` |
    |---|---|---|---|
    | Clean | | Healthy | `stress`, `clean` |
    | All corrected | 1e-7 | Healthy | `stress`, `corrected` |
    | Losing 1e-8 of full frames, or more | 4e-4 | Degraded | `degraded`, its direction |
    | Flapping, once a minute or more | 1.15e-3 | Dead during each flap | As a carrier flap |
    | Losing lock 1,000 times a second | 1.7e-3 | Dead | As a carrier flap or failure |
    """

    kind: Literal["ber"] = "ber"
    ber: BitErrorRate
    """The bit error rate before correction: above 0, and at most 0.5."""
    to: BitErrorRate | None = None
    """Ramp from `ber` to this rate, by equal factors in equal times, and stay there."""
    over: Length | None = None
    """How long the ramp takes. By default, as long as the fault lasts."""
    flapping: bool = True
    """Whether three uncorrectable codewords in a row cost the link its lock, and both ends their
    carrier. If not, the link only loses frames, and is dead once fewer than one short frame in a
    million gets through."""
    line_rate: Annotated[Rate, RATE.at_least(limits.RATE_BPS[0])] = written("400Gbit")
    """The speed of the real link that this one stands for. A faster link loses lock more often."""
    relock: Length = written("50ms")
    """How long each loss of lock lasts, before any link training. This is an assumption."""
    cause: Cause = "dirt"
    """`dirt`, `ageing` or `heat`: what the modelled modules' readings show. It changes nothing on
    the wire."""
    lane: Annotated[Count, Field(ge=0, lt=limits.LANES)] = 0
    """The lane that is dirty or ageing, from 0 to 3. Heat harms all lanes."""

    example = '{kind: ber, at: 0s, link: "leaf0--spine1", ber: 3e-4, to: 2e-3, over: 4s}'
    traits = Traits(
        trouble="optics", seen_by=("optics",), healthy_modes=("clean",), flaps_while_degraded=True
    )

    def expand(self, context: Context) -> Iterator[Fault]:
        named_port(self.link, context.fabric, "link")
        ramp = _Ramp(self, context.fabric, self.random_stream(context))
        for at_ns in self.onsets(context):
            yield from ramp.faults(at_ns, context.duration_ns)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.over is not None and self.to is None:
            raise FieldError("this times a ramp, so also give to", "over")
        return self


class _Step(NamedTuple):
    """A stretch of the ramp over which the error rate is taken to be constant."""

    from_ns: int
    to_ns: int
    ber: float
    stage: Stage
    codeword_loss: float
    lock_losses_per_s: float


@dataclass(frozen=True)
class _Ramp:
    entry: Ber
    fabric: Fabric
    stream: Random

    def faults(self, at_ns: int, trial_ns: int) -> Iterator[Fault]:
        """The stages and flaps of a ramp from `at_ns`, leaving out any after the trial's end."""
        entry = self.entry
        end_ns = at_ns + entry.duration if entry.duration else trial_ns
        steps = (step for step in self._steps(at_ns, end_ns) if step.from_ns < trial_ns)
        for stage, grouped in groupby(steps, key=lambda step: step.stage):
            run = list(grouped)
            never_ends = entry.duration is None and run[-1].to_ns == end_ns
            duration_ns = None if never_ends else run[-1].to_ns - run[0].from_ns
            outage = Fault(entry.kind, entry.link, "carrier", run[0].from_ns, duration_ns)
            worn = replace(outage, wear_levels=self._module_wear(run))
            match stage:
                case "clean" | "corrected":
                    yield replace(worn, mode=stage, action=Harmless())
                case "lossy" | "total-loss":
                    yield replace(worn, mode=entry.direction, action=self._frame_loss(run))
                    yield from self._flaps(outage, run, trial_ns)
                case "dead":
                    yield worn
                case _:
                    assert_never(stage)

    def _steps(self, at_ns: int, end_ns: int) -> Iterator[_Step]:
        first, last = self.entry.ber, self.entry.to or self.entry.ber
        over_ns = (self.entry.over or end_ns - at_ns) if first != last else 0
        step_ns = max(_SHORTEST_STEP_NS, over_ns // _MAX_STEPS)
        ramp_end_ns = min(at_ns + over_ns, end_ns)
        for from_ns in range(at_ns, ramp_end_ns, step_ns):
            to_ns = min(from_ns + step_ns, ramp_end_ns)
            progress = ((from_ns + to_ns) / 2 - at_ns) / over_ns
            yield self._step(from_ns, to_ns, first ** (1 - progress) * last**progress)
        if ramp_end_ns < end_ns:
            yield self._step(ramp_end_ns, end_ns, last)

    def _step(self, from_ns: int, to_ns: int, ber: float) -> _Step:
        loss = fec.codeword_loss(ber)
        per_s = fec.lock_losses_per_s(loss, self.entry.line_rate) if self.entry.flapping else 0
        stage: Stage = "lossy"
        if fec.frame_loss(loss, self.fabric.mtu) < _NEGLIGIBLE_LOSS:
            stage = "clean" if ber < _CLEAN_BER else "corrected"
        elif per_s > _DEAD_LOCK_LOSSES_PER_S:
            stage = "dead"
        elif fec.frame_loss(loss, _SHORTEST_FRAME_BYTES) > _TOTAL_LOSS:
            stage = "total-loss"
        return _Step(from_ns, to_ns, ber, stage, loss, per_s)

    def _module_wear(self, run: list[_Step]) -> tuple[WearLevel, ...]:
        entry, onset_ns = self.entry, run[0].from_ns
        return tuple(
            WearLevel(
                step.from_ns - onset_ns,
                *wear(entry.cause, entry.lane, entry.direction, step.ber, entry.line_rate),
            )
            for step in run
        )

    def _frame_loss(self, run: list[_Step]) -> Impair:
        def level(step: _Step) -> Level:
            quality = Quality(codeword_loss=step.codeword_loss, seed=self.stream.getrandbits(64))
            return Level(step.from_ns - run[0].from_ns, quality)

        action = Fatal if run[0].stage == "total-loss" else Impair
        return action(tuple(map(level, run)))

    def _flaps(self, outage: Fault, run: list[_Step], trial_ns: int) -> Iterator[Fault]:
        """Losses of lock arrive as a Poisson process, which runs only while the link has lock."""
        locked_ns = run[0].from_ns
        for step in run:
            locked_ns, until_ns = max(locked_ns, step.from_ns), min(step.to_ns, trial_ns)
            while step.lock_losses_per_s and locked_ns < until_ns:
                holds_ns = -math.log(1 - self.stream.random()) * S / step.lock_losses_per_s
                if locked_ns + holds_ns >= until_ns:
                    break
                lost_ns = locked_ns + int(holds_ns) // US * US
                yield replace(outage, at_ns=lost_ns, duration_ns=self.entry.relock)
                locked_ns = lost_ns + self.entry.relock + outage.training_ns(self.fabric)
