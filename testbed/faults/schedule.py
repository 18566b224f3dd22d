"""Expands fault sources into one trial's schedule. The same seed gives the same schedule."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random as Stream

from testbed.errors import FieldError, at_field, printable
from testbed.fabric.graph import Fabric
from testbed.faults.arrivals import arrivals
from testbed.faults.background import background
from testbed.faults.draws import check_choices, draw
from testbed.faults.fault import Fault
from testbed.faults.ghosts import check_swaps, ghostly, unprogrammed
from testbed.faults.hosts import check_defects, defect
from testbed.faults.impairments import check_holds, impairment
from testbed.faults.optics import Module
from testbed.faults.queues import misset
from testbed.faults.stress import check_load, stress
from testbed.faults.traces.replay import replay
from testbed.spec import limits
from testbed.spec.congestion import Congesting, Elephant, Incast, Queue
from testbed.spec.draw import Draw
from testbed.spec.faults import Cpu, Fail, FaultSource, Flap, Pause, Random, Saturate
from testbed.spec.ghosts import FabricFault, Reboot
from testbed.spec.hosts import HostFault
from testbed.spec.impairments import Ber, Steady
from testbed.spec.replay import Replay
from testbed.spec.timed_fault import OpenEndedFault
from testbed.spec.units import TIME

Schedule = tuple[Fault, ...]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scheduler:
    fabric: Fabric
    duration_ns: int
    stall_limit_ns: int
    trainers: tuple[str, ...] = ()
    """The hosts and spares of a training job, whose accelerators can have faults."""
    _said: set[str] = field(default_factory=set, init=False, compare=False)
    """The warnings so far, which each seed would give again."""
    _checked: set[str] = field(default_factory=set, init=False, compare=False)
    """The draws whose every choice is known to be sound."""

    def schedule(self, sources: Sequence[FaultSource], seed: int) -> Schedule:
        """The faults in order of onset, numbered from 0."""
        faults: list[Fault] = []
        twins: Counter[str] = Counter()
        for index, source in enumerate(sources):
            with at_field(index):
                found = self._expand(source, seed, twins)
                for fault in found:
                    # A recorded outage has its link's training in it already.
                    faults.append(fault if isinstance(source, Replay) else self._trained(fault))
                    if len(faults) > limits.FAULTS:
                        raise FieldError(f"past the limit of {limits.FAULTS:,} faults in a trial")
        faults.sort(key=lambda fault: fault.at_ns)
        check_together(faults, self.fabric)
        return tuple(replace(fault, id=number) for number, fault in enumerate(faults))

    def _expand(self, source: FaultSource, seed: int, twins: Counter[str]) -> Iterator[Fault]:
        self._check_onset(source.at, "at")
        if isinstance(source, Fail):
            return self._fail(source)
        if isinstance(source, Flap | Pause | Cpu | Saturate | Congesting):
            return self._repeats(source)
        if isinstance(source, FabricFault):
            return self._ghostly(source)
        if isinstance(source, Replay):
            return self._replay(source, seed)
        # A stream is named after what its source says and not where it stands, so adding or
        # moving a source leaves the others' faults as they were.
        name = _identity(source)
        twins[name] += 1
        stream = Stream(f"{seed}/{twins[name]}/{name}")
        if isinstance(source, Draw):
            return self._expand(self._drawn(source, stream), seed, twins)
        if isinstance(source, Random):
            return self._random(source, stream)
        if isinstance(source, HostFault):
            return self._defects(source, stream)
        return self._impairments(source, stream)

    def _drawn(self, source: Draw, stream: Stream) -> FaultSource:
        self._check_onset(source.at + source.within, "within")
        if (name := repr(source)) not in self._checked:
            check_choices(source, self.fabric, lambda it: next(self._expand(it, 0, Counter()), 0))
            self._checked.add(name)
        return draw(source, self.fabric, stream)

    def _repeats(self, source: Flap | Pause | Cpu | Saturate | Congesting) -> Iterator[Fault]:
        if isinstance(source, Flap):
            fault = Fault("flap", source.link, source.mode)
            with at_field("link"):
                fault.ports(self.fabric)
        elif isinstance(source, Queue):
            fault = misset(source, self.fabric)
        elif isinstance(source, Elephant | Incast):
            fault = background(source, self.fabric)
        else:
            fault = stress(source, self.fabric)
        for at_ns in self._onsets(source):
            yield replace(fault, at_ns=at_ns, duration_ns=source.duration)

    def _ghostly(self, source: FabricFault) -> Iterator[Fault]:
        timeless = ghostly(source, self.fabric)
        for at_ns in self._onsets(source):
            yield (fault := replace(timeless, at_ns=at_ns, duration_ns=source.duration))
            if isinstance(source, Reboot) and source.programming:
                sequel = unprogrammed(fault, source.programming, self.fabric)
                yield from [sequel] if sequel.at_ns < self.duration_ns else []

    def _impairments(self, source: Steady | Ber, stream: Stream) -> Iterator[Fault]:
        with at_field("link"):
            link = self.fabric.port(source.link).link
        for at_ns in self._onsets(source):
            if isinstance(source, Ber):
                yield from Module(source, self.fabric, stream).faults(at_ns, self.duration_ns)
            else:
                fault = impairment(source, link, stream.getrandbits(64))
                yield replace(fault, at_ns=at_ns, duration_ns=source.duration)

    def _defects(self, source: HostFault, stream: Stream) -> Iterator[Fault]:
        for at_ns in self._onsets(source):
            fault = defect(source, self.fabric, self.trainers, stream.getrandbits(64))
            yield replace(fault, at_ns=at_ns, duration_ns=source.duration)

    def _onsets(self, source: OpenEndedFault) -> Iterator[int]:
        for at_ns in source.onsets:
            self._check_onset(at_ns, "repeat")
            yield at_ns

    def _trained(self, fault: Fault) -> Fault:
        if fault.duration_ns is None:
            return fault
        return replace(fault, duration_ns=fault.duration_ns + fault.training_ns(self.fabric))

    def _fail(self, fail: Fail) -> Iterator[Fault]:
        whole_node = fail.node is not None
        fault = Fault("fail", fail.node or fail.link or "", fail.mode, fail.at, None, whole_node)
        with at_field("node" if whole_node else "link"):
            fault.ports(self.fabric)
        yield fault

    def _random(self, source: Random, stream: Stream) -> Iterator[Fault]:
        until_ns = min(source.until or self.duration_ns, self.duration_ns)
        return arrivals(source, self.fabric, stream, until_ns, self.stall_limit_ns)

    def _replay(self, source: Replay, seed: int) -> Iterator[Fault]:
        playlist = replay(source, self.fabric, seed, self.duration_ns)
        for note in playlist.notes():
            if (warning := f"{printable(Path(source.file).name)}: {note}") not in self._said:
                self._said.add(warning)
                _log.warning(warning)
        return (fault for _, fault in playlist.played)

    def _check_onset(self, at_ns: int, key: str) -> None:
        if at_ns >= self.duration_ns:
            onset, end = TIME.show(at_ns), TIME.show(self.duration_ns)
            message = f"a fault at {onset} is not before the end of the trial at {end}"
            raise FieldError(f"{message}; move it or raise duration", key)


def check_together(faults: Sequence[Fault], fabric: Fabric) -> None:
    """Refuse faults that could each be carried out, but not all at once."""
    in_order = sorted(faults, key=lambda fault: fault.at_ns)
    for check in (check_swaps, check_holds, check_load, check_defects):
        check(in_order, fabric)


def _identity(source: Random | Steady | Ber | HostFault | Draw) -> str:
    """Spelled out, so that a setting added in a later release moves nobody's faults."""
    if isinstance(source, Draw):
        return repr((source.kind, source.fault, source.at, sorted(source.settings.items())))
    if isinstance(source, HostFault):
        return repr((source.kind, source.node, source.at))
    if not isinstance(source, Random):
        return repr((source.kind, source.link, source.direction, source.at))
    timing = (source.rate, source.at, source.until, sorted(source.durations.items()))
    return repr((*timing, source.links, source.mode, sorted(source.mix.items())))
