"""The optics rules over a trial. Only bit errors that last, or a low speed, accuse a link."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from testbed import journal
from testbed.health.modules import SUCCESSIVE, Histories, errors_of
from testbed.health.observed import Observed
from testbed.health.optics.rules import Judgement, Reason
from testbed.health.signs import Sign, moment


@dataclass
class _Anomaly:
    """One rule on one port."""

    since_ns: int
    worst: Reason
    worst_ns: int
    condemned_ns: int | None = None
    run: int = 0
    """How many of the last readings it has condemned."""


def modules(seen: Observed, readings: Iterable[journal.Optics]) -> Iterator[Sign]:
    histories = Histories()
    anomalies: dict[tuple[str, str, str], dict[str, _Anomaly]] = defaultdict(dict)
    for it in readings:
        judgement = histories.judge(it, seen.links[it.link][2])
        if (port := (it.link, it.node, it.port)) in anomalies or judgement.reasons:
            _follow(anomalies[port], judgement, it)
    signs = [
        (rule, _sign(*port, rule, anomaly))
        for port, by_rule in anomalies.items()
        for rule, anomaly in by_rule.items()
    ]
    signs.sort(key=lambda pair: (pair[1].trouble == "watch", pair[1].t_ns))
    # Where a link's two modules tell the same story, one is enough.
    return iter({(rule, sign.culprit): sign for rule, sign in reversed(signs)}.values())


def _follow(anomalies: dict[str, _Anomaly], judgement: Judgement, it: journal.Optics) -> None:
    for reason in reversed(judgement.reasons):
        if reason.verdict != "unknown":
            anomaly = anomalies.setdefault(reason.rule, _Anomaly(it.t_ns, reason, it.t_ns))
            if reason.verdict == "replace" or anomaly.worst.verdict != "replace":
                anomaly.worst, anomaly.worst_ns = reason, it.t_ns
    condemned = {reason.rule for reason in errors_of(judgement, "replace")}
    for rule, anomaly in anomalies.items() if it.ber else ():  # a dark port counts no errors
        anomaly.run = (anomaly.run + 1) * (rule in condemned)
        if anomaly.run == SUCCESSIVE:
            anomaly.condemned_ns = anomaly.condemned_ns or it.t_ns


def _sign(link: str, node: str, port: str, rule: str, anomaly: _Anomaly) -> Sign:
    """Errors that were all corrected, and then cleared, are only worth watching."""
    text, since_ns = f"{node} port {port}: {anomaly.worst.text}", anomaly.since_ns
    if rule == "speed":
        return Sign(
            since_ns, "optics", link, "slow-link", f"{text}, from {moment(since_ns)}", since_ns
        )
    text += f" at {moment(anomaly.worst_ns)}, first flagged at {moment(since_ns)} (modelled)"
    if rule == "uncorrectables" or anomaly.run >= SUCCESSIVE:
        return Sign(anomaly.condemned_ns or since_ns, "optics", link, "optics", text, since_ns)
    return Sign(since_ns, "optics", link, "watch", text, since_ns)
