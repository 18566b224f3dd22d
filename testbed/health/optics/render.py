"""Formats judged ports and stored readings as JSON, and as short text for a table."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from testbed.health.optics.baselines import StoredReading
from testbed.health.optics.grades import format_ratio
from testbed.health.optics.port_checks import JudgedPort
from testbed.health.optics.reading import BY_LANE, Reading

_READINGS = (
    "temperature_c",
    "voltage_v",
    *BY_LANE,
    "link_ber",
    "effective_ber",
    "recoveries",
    "uncorrectables",
    "flaps",
    "speed_bps",
    "rated_bps",
    "width",
    "rated_width",
    "counted_s",
    "fec_histogram",
)


def describe(judged: JudgedPort) -> dict[str, Any]:
    reading, judgement = judged.port.reading, judged.judgement
    return {
        "port": reading.port,
        "file": judged.port.file,
        "device": reading.device,
        "format": reading.format,
        "serial": reading.serial,
        "part": reading.part,
        "verdict": judgement.verdict,
        "reasons": [reason.text for reason in judgement.reasons],
        "findings": list(map(asdict, judgement.reasons)),
        "not_judged": judgement.not_judged,
        "readings": _readings(reading),
        "thresholds": {name: limits._asdict() for name, limits in reading.limits.items()},
        "other_monitors": [
            monitor._asdict() | {"limits": monitor.limits._asdict()}
            for monitor in reading.other_monitors
        ],
        "day_one": judged.day_one and _readings(judged.day_one),
    }


def describe_stored(entry: StoredReading) -> dict[str, Any]:
    return {
        "stored_at": entry.stored_at,
        "is_day_one": entry.is_day_one,
        "port": entry.reading.port,
        "file": entry.file,
        "verdict": entry.verdict,
        "readings": _readings(entry.reading),
    }


def _readings(reading: Reading) -> dict[str, Any]:
    return {name: getattr(reading, name) for name in _READINGS}


def summarise(reading: Reading) -> str:
    """Summarize the readings that show wear, each as its range over the lanes."""
    ber = max(reading.ber.values(), default=reading.link_ber)
    parts = (
        reading.temperature_c is not None and f"{reading.temperature_c:.1f} °C",
        reading.rx_dbm and f"Rx {_format_range(reading.rx_dbm.values(), 2)} dBm",
        reading.bias_ma and f"bias {_format_range(reading.bias_ma.values(), 1)} mA",
        ber is not None and f"BER {format_ratio(ber)}",
    )
    return ", ".join(part for part in parts if isinstance(part, str))


def _format_range(values: Collection[float], digits: int) -> str:
    return " to ".join(dict.fromkeys(f"{end(values):.{digits}f}" for end in (min, max)))


def not_judged(judged_ports: Sequence[JudgedPort]) -> Iterator[str]:
    """Yield a line for each reason why rules were not applied."""
    tally = Counter(item for judged in judged_ports for item in judged.judgement.not_judged.items())
    by_cause: dict[str, list[str]] = {}
    for (rule, why), ports in tally.items():
        some = f" ({ports} of {len(judged_ports)})" * (ports < len(judged_ports))
        by_cause.setdefault(why, []).append(rule + some)
    return (f"not judged, {why}: {', '.join(rules)}" for why, rules in by_cause.items())
