"""Rates from a record of real faults, and how well its first half foretells its second."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from testbed.errors import InputError
from testbed.faults.traces.read import read_record
from testbed.faults.traces.record import Outage, Record
from testbed.faults.traces.window import between
from testbed.fleet.backtest import Prediction
from testbed.fleet.inputs import ABOUT, DAY_S, Inputs
from testbed.fleet.values import Value, Values
from testbed.spec.units import S

_INFINITEHBD_GPUS = 400 * 8  # its publisher's figure, since servers with no fault are not in it


class Recorded:
    def __init__(self, path: Path, gpus: int | None) -> None:
        """`gpus` are those that the record covers."""
        try:
            self._record = read_record(path)
        except InputError as error:
            raise InputError(f"--trace: {error}") from None
        if not (self._record.faults and self._record.span_ns):
            raise InputError(f"--trace: {path} has too few faults to give a rate")
        if gpus is None and self._record.format != "infinitehbd":
            raise InputError("--trace-gpus: say how many GPUs the record covers")
        self._gpus = gpus or _INFINITEHBD_GPUS

    def values(self, inputs: Inputs) -> Values:
        """The record has every fault of a class that it has at all, so that class gets no more."""
        record, days = self._record, self._record.span_ns / S / DAY_S
        found: dict[str, float] = {}
        if links := _lengths_s(record, [f for f in record.faults if f.scope == "link"]):
            long = [length for length in links if length >= inputs.stall_limit]
            brief = [length for length in links if length < inputs.stall_limit]
            found |= {"flaps_per_day_per_8k": len(links) / days * 8000 / self._gpus}
            found |= {"disruptive_share": len(long) / len(links), "link_afr": 0, "optic_fit": 0}
            found |= {"disruptive_length": fmean(long)} if long else {}
            found |= {"flap_length": fmean(brief)} if brief else {}
        if nodes := _lengths_s(record, [f for f in record.faults if f.scope == "node"]):
            long = [length for length in nodes if length > inputs.restore_time]
            found |= {"gpu_mtbf": self._gpus * days * DAY_S / len(nodes)}
            found |= {"replace_share": len(long) / len(nodes)}
            found |= {"repair_time": fmean(long)} if long else {}
        if gaps_s := _repeat_gaps_s(record):
            share = min(len(gaps_s) / len(record.faults), ABOUT["repeat_share"].most)
            found |= {"repeat_share": share, "repeat_gap": fmean(gaps_s)}
        source = f"{len(record.faults):,} faults of {self._gpus:,} GPUs in {days:.3g} days"
        return {name: Value(value, "measured", source) for name, value in found.items()}

    def backtest(self) -> list[Prediction]:
        """The model holds rates and lengths steady, so it expects the same of an equal time."""
        record = self._record
        middle_ns = record.begins_ns + record.span_ns // 2
        halves = (
            between(record, record.begins_ns, middle_ns),
            between(record, middle_ns, record.ends_ns + 1),
        )
        found = []
        for scope in ("node", "link"):
            first, second = (
                _lengths_s(record, [f for f in h.faults if f.scope == scope]) for h in halves
            )
            if first or second:
                found.append(Prediction(f"{scope} faults", len(first), len(second)))
                found.append(
                    Prediction(f"{scope}-days down", sum(first) / DAY_S, sum(second) / DAY_S)
                )
        return found


def _lengths_s(record: Record, faults: Sequence[Outage]) -> list[float]:
    """One that never ended lasts as long as the record."""
    return [
        (record.ends_ns - f.start_ns if f.duration_ns is None else f.duration_ns) / S
        for f in faults
    ]


def _repeat_gaps_s(record: Record) -> list[float]:
    """For the faults that begin within a day of the last one in the same place."""
    last_ns: dict[str, int] = {}
    gaps_s = []
    for fault in record.faults:
        if fault.place in last_ns:
            gaps_s.append((fault.start_ns - last_ns[fault.place]) / S)
        last_ns[fault.place] = fault.start_ns
    return [gap_s for gap_s in gaps_s if gap_s < DAY_S]
