"""Finds links and nodes that were down, from verdicts, carrier counters and missing telemetry."""

import math
import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from testbed import journal
from testbed.health.observed import Observed
from testbed.health.symptoms import Symptom, format_time

_MISSED_ROUNDS = 2
_AT_ONCE_NS = 100_000_000


def verdicts(observed: Observed) -> Iterator[Symptom]:
    downs = defaultdict(list)
    for verdict in observed.all(journal.Verdict):
        if verdict.state == "down" and verdict.t_ns >= 0:
            downs[verdict.link].append(verdict)
    for link, (first, *later) in downs.items():
        again = sum(verdict.node == first.node for verdict in later)
        text = f"{first.node} found it down at {format_time(first.t_ns)}"
        text += f", and {again:,} more time{'s' * (again > 1)}" * bool(again)
        yield Symptom(first.t_ns, "detector", link, "link-down", text, first.t_ns)
    for report in {
        report.link: report for report in reversed(observed.all(journal.Miswired))
    }.values():
        text = f"{report.port} heard {report.hears} at {format_time(report.t_ns)}"
        yield Symptom(report.t_ns, "detector", report.link, "miswired", text, report.t_ns)


def carrier(observed: Observed) -> Iterator[Symptom]:
    """Yield the links whose ports counted a loss of carrier, however short."""
    reported = set()
    for (link, node), readings in observed.counters.items():
        if readings[-1].flaps and link not in reported:
            reported.add(link)
            t_ns, flaps = next(event.t_ns for event in readings if event.flaps), readings[-1].flaps
            often = "once, by" if flaps == 1 else f"{flaps:,} times, first by"
            text = f"{node} port {readings[0].port} lost carrier {often} {format_time(t_ns)}"
            yield Symptom(t_ns, "carrier", link, "link-down", text, t_ns)


def silence(observed: Observed) -> Iterator[Symptom]:
    """Yield the nodes that missed rounds of telemetry while another kept reporting."""
    times_ns = {
        node: [event.t_ns for event in readings]
        for (_, node), readings in observed.counters.items()
    }
    most_complete = max(times_ns.values(), key=len, default=[])
    if len(most_complete) <= _MISSED_ROUNDS:
        return
    margin_ns = statistics.median_low(b - a for a, b in pairwise(most_complete)) // 2
    for node, own_ns in times_ns.items():
        if len(own_ns) + _MISSED_ROUNDS > len(most_complete):
            continue
        for last_ns, next_ns in pairwise([*own_ns, math.inf]):
            missed = bisect_right(most_complete, last_ns + margin_ns) + _MISSED_ROUNDS - 1
            if missed < len(most_complete) and most_complete[missed] < next_ns - margin_ns:
                text = f"its telemetry stopped after {format_time(last_ns)}"
                text += f", until {format_time(next_ns)}" if next_ns < math.inf else ""
                span = int(last_ns), next_ns
                yield Symptom(most_complete[missed], "silence", node, "node-down", text, *span)
                break


def dead_nodes(observed: Observed) -> Iterator[Symptom]:
    """Yield the nodes whose neighbours declared all their links down, while they declared none."""
    lost: dict[str, dict[str, int]] = defaultdict(dict)
    found: dict[str, Symptom] = {}
    for event in observed.all(journal.Verdict):
        node = observed.far_end(event.link, event.node)
        if event.state == "up":
            lost[node].pop(event.link, None)
            if node in found and found[node].until_ns == math.inf:
                found[node] = found[node]._replace(until_ns=event.t_ns)
        elif event.t_ns >= 0:
            lost[node].setdefault(event.link, event.t_ns)
            if len(lost[node]) == len(observed.links_at[node]) > 1:
                text = f"all its {len(lost[node])} links were down by {format_time(event.t_ns)}"
                symptom = Symptom(
                    event.t_ns, "detector", node, "node-down", text, min(lost[node].values())
                )
                found.setdefault(node, symptom)
    alive = {
        event.node
        for event in observed.all(journal.Verdict)
        if event.state == "down" and (down := found.get(event.node))
        if down.since_ns - _AT_ONCE_NS <= event.t_ns <= down.t_ns + _AT_ONCE_NS
    }
    return (symptom for node, symptom in found.items() if node not in alive)
