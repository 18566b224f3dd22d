"""Judges each port in files of readings against its neighbours and its history, and stores it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from testbed.health.optics.baselines import Baselines, Measurement, measurements
from testbed.health.optics.day_one import QuantityLane, day_one_of, drift_lanes, usable_drift_lanes
from testbed.health.optics.formats.files import read_file
from testbed.health.optics.grades import Judgement
from testbed.health.optics.module_rules import lasers_off
from testbed.health.optics.reading import NAMES, Limits, Reading
from testbed.health.optics.rules import judge


class Port(NamedTuple):
    """One port's reading, with its file and its neighbours."""

    file: str
    reading: Reading
    neighbours: Sequence[Reading]
    untraceable: str | None
    """Why the reading cannot be matched to a stored history, or None if it can."""


class JudgedPort(NamedTuple):
    port: Port
    judgement: Judgement
    day_one: Reading | None


class StoreResult(NamedTuple):
    """What `store` did with one reading. `action` says so in words."""

    judged: JudgedPort
    action: str
    is_stored: bool


def read_ports(files: Sequence[str], *, one_device: bool = False) -> list[Port]:
    read = [(file, reading) for file in dict.fromkeys(files) for reading in read_file(file)]
    alike: dict[object, list[Reading]] = defaultdict(list)
    ports_of: dict[object, set[object]] = defaultdict(set)
    for file, reading in read:
        alike[one_device or (file, reading.device), _kind(reading)].append(reading)
        ports_of[file, reading.serial].add(_place(reading))
    median_neighbours = {group: _median_neighbours(readings) for group, readings in alike.items()}
    ports = []
    for file, reading in read:
        why = None if reading.serial else "no serial"
        if reading.serial and len(ports_of[file, reading.serial]) > 1:
            why = "its serial is on another port too"
        group = one_device or (file, reading.device), _kind(reading)
        neighbours = median_neighbours[group].get(_module_key(reading), ())
        ports.append(Port(file, reading, neighbours, why))
    return ports


def _kind(reading: Reading) -> tuple[str | int, Limits | None, bool]:
    """What neighbours have in common.

    A 400G module runs far warmer than an SFP beside it, and than its like on a port that is shut.
    Makers share the names of parts, so the rated temperatures tell their modules apart.
    """
    part = reading.part or len(reading.rx_dbm) + len(reading.sibling_rx_dbm)
    is_shut = bool(reading.bias_ma) and lasers_off(reading) == reading.bias_ma.keys()
    return part, reading.limits.get("temperature_c"), is_shut


def _place(reading: Reading) -> tuple[str | None, str]:
    return reading.device, reading.cage or reading.port


def _module_key(reading: Reading) -> str:
    return reading.serial or reading.cage or reading.port


def _median_neighbours(readings: Sequence[Reading]) -> dict[str, list[Reading]]:
    """For each module, the two others whose temperatures give the median of its neighbours."""
    modules = {
        _module_key(module): module for module in readings if module.temperature_c is not None
    }
    ordered = sorted(modules.values(), key=lambda module: module.temperature_c or 0)
    others = len(ordered) - 1
    middle = ((others - 1) // 2, others // 2) if others else ()
    return {
        _module_key(reading): [ordered[index + (index >= own)] for index in middle]
        for own, reading in enumerate(ordered)
    }


def check(port: Port, baselines: Baselines) -> JudgedPort:
    return _judge_port(port, [] if port.untraceable else baselines.history(port.reading))


def _judge_port(port: Port, history: Sequence[Reading]) -> JudgedPort:
    judgement = judge(port.reading, history, port.neighbours)
    if port.untraceable:
        lacks = {
            rule: port.untraceable if rule.endswith("-drift") else why
            for rule, why in judgement.not_judged.items()
        }
        judgement = replace(judgement, not_judged=lacks)
    return JudgedPort(port, judgement, day_one_of(port.reading, history))


def why_not_stored(port: Port) -> str | None:
    reading = port.reading
    has_readings = reading.rx_dbm or reading.bias_ma or reading.ber or reading.link_ber is not None
    return port.untraceable or (None if has_readings else "no readings")


def shared_serials(ports: Sequence[Port]) -> dict[str, list[Port]]:
    """Serials that different files have on different ports: a module that moved, or two modules."""
    ports_of: dict[str, dict[object, Port]] = defaultdict(dict)
    for port in ports:
        if (reading := port.reading).serial and not port.untraceable:
            ports_of[reading.serial].setdefault(_place(reading), port)
    return {serial: list(group.values()) for serial, group in ports_of.items() if len(group) > 1}


def store(
    ports: Sequence[Port], baselines: Baselines, *, reset: bool = False
) -> Iterator[StoreResult]:
    """Store the new readings. A module's first is its day one, until `reset` replaces it."""
    new = _new_indexes(ports, baselines, reset=reset)
    firsts = {ports[n].reading.serial: n for n in sorted(new, reverse=True)}
    for n, port in enumerate(ports):
        reading = port.reading
        if why := why_not_stored(port):
            yield StoreResult(check(port, baselines), f"not stored: {why}", False)
        elif n not in new:
            yield StoreResult(check(port, baselines), "already stored", True)
        else:
            history = [] if reset and firsts[reading.serial] == n else baselines.history(reading)
            judged = _judge_port(port, history)
            baselines.add(reading, port.file, judged.judgement.verdict, is_day_one=not history)
            yield StoreResult(judged, _describe_action(reading, judged.day_one), True)


def _new_indexes(ports: Sequence[Port], baselines: Baselines, *, reset: bool) -> set[int]:
    """The indexes of the ports to store. Only a module's latest readings count as repeats.

    One command may bring several readings of a module. Those that its history ends with, in
    order, are from an earlier run of that command.
    """
    runs: dict[str, list[tuple[int, set[Measurement]]]] = defaultdict(list)
    for n, port in enumerate(ports):
        if port.reading.serial and not why_not_stored(port):
            run, measured = runs[port.reading.serial], measurements(port.reading)
            if not run or run[-1][1] != measured:
                run.append((n, measured))
    new: set[int] = set()
    for serial, run in runs.items():
        given = [measured for _, measured in run]
        # One more than were given, to tell whether they reach back to day one.
        stored = list(map(measurements, baselines.latest(serial, len(given) + 1)))
        if reset:
            repeated = len(given) if stored == given else 0
        else:
            sizes = range(len(given), 0, -1)
            repeated = next((size for size in sizes if stored[-size:] == given[:size]), 0)
        new.update(n for n, _ in run[repeated:])
    return new


def _describe_action(reading: Reading, day_one: Reading | None) -> str:
    """Say in words how a reading was stored, and which lanes still lack a day one."""
    action = "added to its history" if day_one else "stored as day one"
    lacking = drift_lanes(reading) - (drift_lanes(day_one) if day_one else set())
    usable = usable_drift_lanes(reading)
    if day_one and (filled := lacking & usable):
        action += f"; day one for {_describe_lanes(filled)}"
    if dark := lacking - usable:
        action += f"; dark, so no day one yet for {_describe_lanes(dark)}"
    return action


def _describe_lanes(pairs: set[QuantityLane]) -> str:
    lanes: dict[str, list[str]] = defaultdict(list)
    for name, lane in sorted(pairs):
        lanes[name].append(str(lane))
    return " and ".join(
        f"{NAMES[name]} on lane {', '.join(group)}" for name, group in lanes.items()
    )
