"""Fits the model's rates to a record of real faults, and tests the fit on its second half."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from testbed.errors import InputError, printable
from testbed.fabric.graph import Fabric
from testbed.faults.traces.lengths import allowances, when_dead
from testbed.faults.traces.link_ends import one_fault_each
from testbed.faults.traces.merged_record import MergedRecord
from testbed.faults.traces.read import read_record
from testbed.faults.traces.record import FaultRecord, Outage
from testbed.faults.traces.together import Event, describe, each_event_once, find_events
from testbed.faults.traces.window import between
from testbed.fleet.backtest import Prediction
from testbed.fleet.flaps import Recorded, Weighted
from testbed.fleet.inputs import DAY_S, INPUT_SPECS, YEAR_S, Inputs
from testbed.fleet.stalls import Burst, Span, total_s
from testbed.fleet.values import Value, Values
from testbed.spec.replay import INSTANT_NS
from testbed.spec.units import S
from testbed.text.wording import counted

_MIN_FAULTS = 5
_INFINITEHBD_GPUS = 400 * 8  # as published: the trace omits servers that had no fault
_BURST_GAP_S = 60
"""A link that fails again within this time of its return is still in the same burst."""
_HALF_RANGE = math.sqrt(6)
"""Half the width of a triangular distribution whose standard deviation is 1."""


class _Incident(NamedTuple):
    """A node's fault, or a link's flap or burst of flaps."""

    location: str
    scope: str
    onset_s: float
    burst: Burst
    """Its outages, from its onset."""


class TraceFit:
    def __init__(
        self, paths: Path | Sequence[Path], gpus: int | None, fabric: Fabric | None = None
    ) -> None:
        """`gpus` is the number of GPUs that the record covers, and `fabric` their cabling."""
        try:
            record = read_record(*([paths] if isinstance(paths, Path) else paths))
        except InputError as error:
            raise InputError(f"--trace: {error}") from None
        merged = one_fault_each(record, fabric)
        back_end = _back_end_as_it_was_dead(merged)
        events = find_events(back_end)
        self._record = each_event_once(back_end, events)
        notes = _notes(merged, back_end, events)
        self.notes = [printable(f"In the record, {note}.") for note in notes]
        if (
            len(faults := self._record.faults) < _MIN_FAULTS
            or faults[-1].start_ns == faults[0].start_ns
        ):
            raise InputError(
                f"--trace: a rate takes {_MIN_FAULTS} faults or more, at different times"
                + (f"; {describe(events)}" if events else "")
            )
        if self._record.format != "log":  # a log's other lines show how long it ran
            until_ns = faults[-1].start_ns * len(faults) // (len(faults) - 1)
            self._record = between(self._record, self._record.begins_ns, until_ns)
        if gpus is None and self._record.format != "infinitehbd":
            raise InputError("--trace-gpus: say how many GPUs the record covers")
        self._gpus = gpus or _INFINITEHBD_GPUS
        self._incidents = list(_incidents(self._record))

    def values(self, inputs: Inputs) -> Values:
        record = self._record
        days = record.span_ns / S / DAY_S
        source = f"{len(record.faults):,} faults of {self._gpus:,} GPUs in {days:.3g} days"
        fitted = self._fit_nodes(inputs) | self._fit_repeats()
        found = {}
        if links := [fault for fault in record.faults if fault.scope == "link"]:
            bursts = self._bursts(inputs)
            fitted |= _describe(bursts, inputs.stall_limit)
            sizes = [(count, len(burst)) for count, burst in bursts]
            sizes.append((sum(fault.up_unlogged for fault in links), 1))
            scale = 8000 / self._gpus / days
            rate = scale * sum(count * size for count, size in sizes)
            # Bursts are Poisson, so this is the count's standard deviation.
            error = scale * math.sqrt(sum(count * size**2 for count, size in sizes))
            ends = max(0, rate - _HALF_RANGE * error), rate + _HALF_RANGE * error
            found["flaps_per_day_per_8k"] = Value(rate, "measured", source, ends)
            if record.sessions:
                silent = sum(fault.seen_by != "carrier" for fault in links)
                reason = f"only a session's timer saw {silent:,} of {len(links):,} link faults"
                found["silent_share"] = Value(silent / len(links), "measured", reason)
            elif record.format == "log":
                reason = (
                    "the log's flaps all lost carrier; it has no sessions to show any that did not"
                )
                found["silent_share"] = Value(0, "measured", reason)
        return found | {name: Value(value, "measured", source) for name, value in fitted.items()}

    def flaps(self, inputs: Inputs) -> Recorded | None:
        """The record's own flaps, if it has any."""
        return Recorded.of(bursts) if (bursts := self._bursts(inputs)) else None

    def backtest(self) -> list[Prediction]:
        """Predict the record's second half, at the steady rates of its first."""
        record, found = self._record, []
        middle_ns = record.begins_ns + record.span_ns // 2
        first = between(record, record.begins_ns, middle_ns)
        second = between(record, middle_ns, record.ends_ns + 1)
        for scope in ("node", "link"):
            if before_s := _lengths_s(first, scope):
                after_s = _lengths_s(second, scope)
                days = sum(before_s) / DAY_S, sum(after_s) / DAY_S
                found.append(Prediction(f"{scope} faults", len(before_s), len(after_s)))
                if not any(it.up_unlogged and it.scope == scope for it in record.faults):
                    found.append(Prediction(f"{scope}-days down", *days))
        return found

    def _bursts(self, inputs: Inputs) -> list[Weighted]:
        """The links' timed bursts, less the hard failures that `link_afr` already counts.

        Only an outage that is longer than a restart is taken for a possible hard failure.
        """
        timed = self._incidents
        if any(fault.up_unlogged for fault in self._record.faults):
            faults = tuple(fault for fault in self._record.faults if not fault.up_unlogged)
            timed = list(_incidents(replace(self._record, faults=faults)))
        bursts = [one.burst for one in timed if one.scope == "link"]
        lasting = [len(burst) == 1 and total_s(burst) > inputs.restore_time for burst in bursts]
        hard = inputs.link_afr * self._gpus * self._record.span_ns / S / YEAR_S
        kept = max(0, 1 - hard / max(1, sum(lasting)))
        counts = (kept if is_lasting else 1 for is_lasting in lasting)
        return [(count, burst) for count, burst in zip(counts, bursts, strict=True) if count]

    def _fit_nodes(self, inputs: Inputs) -> dict[str, float]:
        if not (nodes := _lengths_s(self._record, "node")):
            return {}
        long = [length for length in nodes if length > inputs.restore_time]
        timed = sum(it.scope == "node" and not it.up_unlogged for it in self._record.faults)
        found = {"gpu_mtbf": self._gpus * self._record.span_ns / S / len(nodes)}
        found |= {"replace_share": len(long) / timed} if timed else {}
        return found | ({"repair_time": fmean(long)} if long else {})

    def _fit_repeats(self) -> dict[str, float]:
        """A repeat begins within a day of the last incident in the same place."""
        pairs = (pair for pair in pairwise(self._incidents) if pair[0].location == pair[1].location)
        gaps_s = [gap_s for one, then in pairs if (gap_s := then.onset_s - one.onset_s) < DAY_S]
        if not gaps_s:
            return {}
        share = min(len(gaps_s) / len(self._incidents), INPUT_SPECS["repeat_share"].most)
        return {"repeat_share": share, "repeat_gap": fmean(gaps_s)}


def _back_end_as_it_was_dead(merged: MergedRecord) -> FaultRecord:
    """The faults that can stall a job, each for as long as its link was dead."""
    faults = tuple(
        fault if fault.seen_by == "carrier" else fault._replace(duration_ns=when_dead(fault)[1])
        for fault in merged.record.faults
        if fault.line not in merged.other_networks
    )
    return replace(merged.record, faults=faults)


def _notes(merged: MergedRecord, used: FaultRecord, events: Sequence[Event]) -> Iterator[str]:
    yield from merged.notes()
    if events:
        yield f"{describe(events)}; each counts as one flap, of its longest outage"
    if others := len(merged.record.faults) - len(used.faults):
        yield f"the rates leave out {counted(others, 'fault')} outside the back end"
    if unknown := sum(fault.up_unlogged for fault in used.faults):
        timed = any(fault.duration_ns is not None for fault in used.faults)
        lengths = "the timed ones' lengths" if timed else "assumed lengths"
        yield f"no up was logged for {counted(unknown, 'flap')}, so they have {lengths}"
    if allowed := allowances(used.faults):
        yield f"it is taken that {allowed}"


def _describe(bursts: list[Weighted], limit_s: float) -> dict[str, float]:
    """The inputs that come nearest to these flaps. Those that last `limit_s` are disruptive."""
    flaps = [(count, end_s - begin_s) for count, burst in bursts for begin_s, end_s in burst]
    long = [flap for flap in flaps if flap[1] >= limit_s]
    brief = [flap for flap in flaps if flap[1] < limit_s]
    if not flaps:
        return {}
    found = {"disruptive_share": sum(n for n, _ in long) / sum(n for n, _ in flaps)}
    for name, some in (("flap_length", brief), ("disruptive_length", long)):
        if some:
            counts, lengths_s = zip(*some, strict=True)
            found[name] = fmean(lengths_s, counts)
    bouncing = [burst for _, burst in bursts if len(burst) > 1]
    brief_in_bursts = sum(end - begin < limit_s for burst in bouncing for begin, end in burst)
    found["burst_share"] = brief_in_bursts / max(1, len(brief))
    if bouncing:
        size = round(fmean(map(len, bouncing)))
        gaps_s = (then[0] - one[1] for burst in bouncing for one, then in pairwise(burst))
        found["burst_flaps"] = min(size, int(INPUT_SPECS["burst_flaps"].most))
        found["burst_gap"] = fmean(gaps_s)
    return found


def _incidents(record: FaultRecord) -> Iterator[_Incident]:
    """The record's incidents, by place and then in order."""
    groups: dict[tuple[str, str], list[list[Span]]] = defaultdict(list)
    for fault in record.faults:
        begin_s, here = fault.start_ns / S, groups[fault.location, fault.scope]
        end_s = begin_s + (
            (fault.duration_ns or 0) / S or _length_s(fault, record) or INSTANT_NS / S
        )
        if not (here and fault.scope == "link" and begin_s < here[-1][-1][1] + _BURST_GAP_S):
            here.append([(begin_s, end_s)])
        elif begin_s > here[-1][-1][1]:
            here[-1].append((begin_s, end_s))
        elif fault.port:
            here[-1][-1] = here[-1][-1][0], max(end_s, here[-1][-1][1])
        else:  # the record names only the node, so this is another of its links
            here.append([(begin_s, end_s)])
    for (location, scope), bursts in groups.items():
        for spans in bursts:
            onset_s = spans[0][0]
            burst = tuple((begin_s - onset_s, end_s - onset_s) for begin_s, end_s in spans)
            yield _Incident(location, scope, onset_s, burst)


def _lengths_s(record: FaultRecord, scope: str) -> list[float]:
    return [_length_s(fault, record) for fault in record.faults if fault.scope == scope]


def _length_s(fault: Outage, record: FaultRecord) -> float:
    """A fault's duration, cut off at the end of the record. Zero if it is not known."""
    duration_ns = math.inf if fault.never_ended else fault.duration_ns or 0
    return min(record.ends_ns - fault.start_ns, duration_ns) / S
