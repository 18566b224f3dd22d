"""Fits the model's rates to a record of real faults, and tests the fit on its second half."""

import math
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from testbed.errors import InputError
from testbed.faults.traces.read import read_record
from testbed.faults.traces.record import FaultRecord
from testbed.faults.traces.window import between
from testbed.fleet.backtest import Prediction
from testbed.fleet.failures import failures
from testbed.fleet.inputs import CLASSES, DAY_S, INPUT_SPECS, YEAR_S, Inputs
from testbed.fleet.values import Value, Values
from testbed.spec.units import S

_MIN_FAULTS = 5
_INFINITEHBD_GPUS = 400 * 8  # as published: the trace omits servers that had no fault


class TraceFit:
    def __init__(self, path: Path, gpus: int | None) -> None:
        """`gpus` is the number of GPUs that the record covers."""
        try:
            self._record = read_record(path)
        except InputError as error:
            raise InputError(f"--trace: {error}") from None
        if len(faults := self._record.faults) < _MIN_FAULTS or not faults[-1].start_ns:
            raise InputError(
                f"--trace: a rate takes {_MIN_FAULTS} faults or more, at different times"
            )
        if self._record.format != "log":  # a log's other lines show how long it ran
            until_ns = faults[-1].start_ns * len(faults) // (len(faults) - 1)
            self._record = between(self._record, self._record.begins_ns, until_ns)
        if gpus is None and self._record.format != "infinitehbd":
            raise InputError("--trace-gpus: say how many GPUs the record covers")
        self._gpus = gpus or _INFINITEHBD_GPUS

    def values(self, inputs: Inputs) -> Values:
        record = self._record
        days = record.span_ns / S / DAY_S
        source = f"{len(record.faults):,} faults of {self._gpus:,} GPUs in {days:.3g} days"
        return {
            n: Value(value, "measured", source) for n, value in self._fit(record, inputs).items()
        }

    def backtest(self, inputs: Inputs) -> list[Prediction]:
        """Fit the model to the record's first half alone, and predict the second half."""
        record, found = self._record, []
        middle_ns = record.begins_ns + record.span_ns // 2
        first = between(record, record.begins_ns, middle_ns)
        second = between(record, middle_ns, record.ends_ns + 1)
        fitted: dict[str, Any] = self._fit(first, inputs) | {
            "gpus": self._gpus,
            "fabric": "rail-only",
        }
        expected = failures(replace(inputs, only=CLASSES, **fitted))
        years = second.span_ns / S / YEAR_S
        for scope, blast_radius in (("node", "node"), ("link", "nic")):
            if _lengths_s(first, scope):
                matching = [f for f in expected if f.blast_radius == blast_radius]
                lengths_s = _lengths_s(second, scope)
                count = years * sum(failure.per_year for failure in matching)
                days = (
                    years * sum(failure.per_year * failure.outage_s for failure in matching) / DAY_S
                )
                found.append(Prediction(f"{scope} faults", count, len(lengths_s)))
                found.append(Prediction(f"{scope}-days down", days, sum(lengths_s) / DAY_S))
        return found

    def _fit(self, record: FaultRecord, inputs: Inputs) -> dict[str, float]:
        span_s, found = record.span_ns / S, dict[str, float]()
        if links := _lengths_s(record, "link"):
            long = [length for length in links if length >= inputs.stall_limit]
            brief = [length for length in links if length < inputs.stall_limit]
            # The long faults include hard failures, which `link_afr` already counts.
            disruptive = max(0, len(long) - inputs.link_afr * self._gpus * span_s / YEAR_S)
            flaps = len(brief) + disruptive
            found["flaps_per_day_per_8k"] = flaps * DAY_S / span_s * 8000 / self._gpus
            found |= {"disruptive_share": disruptive / flaps} if flaps else {}
            found |= {"disruptive_length": fmean(long)} if long else {}
            found |= {"flap_length": fmean(brief)} if brief else {}
        if nodes := _lengths_s(record, "node"):
            long = [length for length in nodes if length > inputs.restore_time]
            found["gpu_mtbf"] = self._gpus * span_s / len(nodes)
            found["replace_share"] = len(long) / len(nodes)
            found |= {"repair_time": fmean(long)} if long else {}
        if gaps_s := _repeat_gaps_s(record):
            share = min(len(gaps_s) / len(record.faults), INPUT_SPECS["repeat_share"].most)
            found |= {"repeat_share": share, "repeat_gap": fmean(gaps_s)}
        return found


def _lengths_s(record: FaultRecord, scope: str) -> list[float]:
    """The duration of each fault of this scope, cut off at the end of the record."""
    return [
        min(record.ends_ns - f.start_ns, math.inf if f.duration_ns is None else f.duration_ns) / S
        for f in record.faults
        if f.scope == scope
    ]


def _repeat_gaps_s(record: FaultRecord) -> list[float]:
    """The gap before each fault that begins within a day of the last one in the same place."""
    last_ns: dict[str, int] = {}
    gaps_s = []
    for fault in record.faults:
        if fault.location in last_ns:
            gaps_s.append((fault.start_ns - last_ns[fault.location]) / S)
        last_ns[fault.location] = fault.start_ns
    return [gap_s for gap_s in gaps_s if gap_s < DAY_S]
