"""Findings and histories as JSON, and as the few words that fit a table."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from testbed.health.optics.baselines import Entry
from testbed.health.optics.grades import ratio
from testbed.health.optics.reading import BY_LANE, Reading
from testbed.health.optics.survey import Finding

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


def describe(finding: Finding) -> dict[str, Any]:
    reading, judgement = finding.port.reading, finding.judgement
    return {
        "port": reading.port,
        "file": finding.port.file,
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
        "day_one": finding.day_one and _readings(finding.day_one),
    }


def describe_entry(entry: Entry) -> dict[str, Any]:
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


def digest(reading: Reading) -> str:
    """The readings that wear shows in, each as its range over the lanes."""
    ber = max(reading.ber.values(), default=reading.link_ber)
    parts = (
        reading.temperature_c is not None and f"{reading.temperature_c:.1f} °C",
        reading.rx_dbm and f"Rx {_span(reading.rx_dbm.values(), 2)} dBm",
        reading.bias_ma and f"bias {_span(reading.bias_ma.values(), 1)} mA",
        ber is not None and f"BER {ratio(ber)}",
    )
    return ", ".join(part for part in parts if isinstance(part, str))


def _span(values: Collection[float], digits: int) -> str:
    return " to ".join(dict.fromkeys(f"{end(values):.{digits}f}" for end in (min, max)))


def not_judged(findings: Sequence[Finding]) -> Iterator[str]:
    """A line for each cause."""
    tally = Counter(item for it in findings for item in it.judgement.not_judged.items())
    by_cause: dict[str, list[str]] = {}
    for (rule, why), ports in tally.items():
        some = f" ({ports} of {len(findings)})" * (ports < len(findings))
        by_cause.setdefault(why, []).append(rule + some)
    return (f"not judged, {why}: {', '.join(rules)}" for why, rules in by_cause.items())
