"""Finds the ports that share one module, where a tool lists a breakout's ports one by one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from testbed.health.optics.reading import Reading

MAX_BREAKOUT = 8
SAME_MODULE_C = 1
_SAME_LANE_DB = 0.3


def last_number(port: str) -> int:
    """The number after a port's last slash, or 0."""
    _, slash, last = port.rpartition("/")
    return int(last) if slash and last.isascii() and last.isdigit() and len(last) < 5 else 0


def share_cages(readings: Sequence[Reading]) -> Iterator[Reading]:
    """Give one cage to neighbouring ports that each list the whole of one module.

    The two ends of an active cable have one serial too, but not the same readings.
    """
    for (_, serial), group in groupby(readings, lambda it: (it.device, it.serial)):
        first, *others = ports = list(group)
        is_shared = serial and others and all(_is_same(first, other) for other in others)
        yield from (replace(port, cage=first.port) if is_shared else port for port in ports)


def _is_same(one: Reading, other: Reading) -> bool:
    return (
        len(one.rx_dbm) > 1
        and one.rx_dbm.keys() == other.rx_dbm.keys()
        and all(abs(dbm - other.rx_dbm[n]) <= _SAME_LANE_DB for n, dbm in one.rx_dbm.items())
        and abs((one.temperature_c or 0) - (other.temperature_c or 0)) <= SAME_MODULE_C
    )


def join_lanes(readings: Iterable[Reading]) -> Iterator[Reading]:
    """Make one reading of ports such as Ethernet49/1 and /2 with one serial, and a lane each."""
    for (_, serial), group in groupby(readings, lambda it: (it.port.rpartition("/")[0], it.serial)):
        ports = list(group)
        lanes = [lane for port in ports for lane in {*port.rx_dbm, *port.tx_dbm, *port.bias_ma}]
        if serial and 1 < len(ports) <= MAX_BREAKOUT and lanes and len(set(lanes)) == len(lanes):
            yield _joined(ports)
        else:
            yield from ports


def _joined(ports: Sequence[Reading]) -> Reading:
    fields: dict[str, Any] = {}
    for name in ("rx_dbm", "tx_dbm", "bias_ma"):
        fields[name] = {lane: x for port in ports for lane, x in getattr(port, name).items()}
    for name in ("temperature_c", "voltage_v"):
        given = (x for port in ports if (x := getattr(port, name)) is not None)
        fields[name] = max(given, default=None)
    for name in ("flags", "other_monitors"):
        fields[name] = tuple(dict.fromkeys(x for port in ports for x in getattr(port, name)))
    return replace(
        ports[0],
        port=f"{ports[0].port}-{last_number(ports[-1].port)}",
        limits={name: limits for port in ports[::-1] for name, limits in port.limits.items()},
        missing=tuple(f"{port.port}: {why}" for port in ports for why in port.missing),
        **fields,
    )


def as_siblings(cage: str, ports: Sequence[Reading]) -> Iterator[Reading]:
    """Keep one module's ports apart, and give each the Rx power of the others' lanes."""
    for port in ports:
        others = (dbm for other in ports if other is not port for dbm in other.rx_dbm.values())
        yield replace(port, cage=cage, sibling_rx_dbm=tuple(others))
