"""Applies the optics rules to a trial. Only lasting bit errors or a low speed blame a link."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from testbed import journal
from testbed.health.module_history import CONFIRMING_READINGS, ModuleHistories, bit_error_reasons
from testbed.health.observed import Observed
from testbed.health.optics.grades import Judgement, Reason
from testbed.health.symptoms import Symptom, format_time


@dataclass
class _Anomaly:
    """The history of one rule on one port."""

    since_ns: int
    worst: Reason
    worst_ns: int
    confirmed_ns: int | None = None
    run: int = 0
    """How many of the latest readings in a row the rule has rated `replace`."""


def modules(observed: Observed, readings: Iterable[journal.Optics]) -> Iterator[Symptom]:
    histories = ModuleHistories()
    anomalies: dict[tuple[str, str, str], dict[str, _Anomaly]] = defaultdict(dict)
    for reading in readings:
        judgement = histories.judge(reading, observed.links[reading.link][2])
        if (port := (reading.link, reading.node, reading.port)) in anomalies or judgement.reasons:
            _track(anomalies[port], judgement, reading)
    symptoms = [
        (rule, _symptom(*port, rule, anomaly))
        for port, by_rule in anomalies.items()
        for rule, anomaly in by_rule.items()
    ]
    symptoms.sort(key=lambda pair: (pair[1].trouble == "watch", pair[1].t_ns))
    # If both of a link's modules break the same rule, one symptom is enough.
    return iter({(rule, symptom.culprit): symptom for rule, symptom in reversed(symptoms)}.values())


def _track(anomalies: dict[str, _Anomaly], judgement: Judgement, reading: journal.Optics) -> None:
    for reason in reversed(judgement.reasons):
        if reason.verdict != "unknown":
            anomaly = anomalies.setdefault(
                reason.rule, _Anomaly(reading.t_ns, reason, reading.t_ns)
            )
            if reason.verdict == "replace" or anomaly.worst.verdict != "replace":
                anomaly.worst, anomaly.worst_ns = reason, reading.t_ns
    to_replace = {reason.rule for reason in bit_error_reasons(judgement, "replace")}
    for rule, anomaly in anomalies.items() if reading.ber else ():  # a dark port counts no errors
        anomaly.run = (anomaly.run + 1) * (rule in to_replace)
        if anomaly.run == CONFIRMING_READINGS:
            anomaly.confirmed_ns = anomaly.confirmed_ns or reading.t_ns


def _symptom(link: str, node: str, port: str, rule: str, anomaly: _Anomaly) -> Symptom:
    """An anomaly's symptom. Errors that were all corrected and then cleared give only `watch`."""
    text, since_ns = f"{node} port {port}: {anomaly.worst.text}", anomaly.since_ns
    if rule == "speed":
        return Symptom(
            since_ns, "optics", link, "slow-link", f"{text}, from {format_time(since_ns)}", since_ns
        )
    text += (
        f" at {format_time(anomaly.worst_ns)}, first flagged at {format_time(since_ns)} (modelled)"
    )
    if rule == "uncorrectables" or anomaly.run >= CONFIRMING_READINGS:
        return Symptom(anomaly.confirmed_ns or since_ns, "optics", link, "optics", text, since_ns)
    return Symptom(since_ns, "optics", link, "watch", text, since_ns)
