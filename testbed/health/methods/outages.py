"""Links and nodes that were down: by the detector's verdicts, by carrier, and by silence."""

import math
import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from testbed import journal
from testbed.health.observed import Observed
from testbed.health.signs import Sign, moment

_MISSED_ROUNDS = 2
_AT_ONCE_NS = 100_000_000


def verdicts(seen: Observed) -> Iterator[Sign]:
    downs = defaultdict(list)
    for verdict in seen.all(journal.Verdict):
        if verdict.state == "down" and verdict.t_ns >= 0:
            downs[verdict.link].append(verdict)
    for link, (first, *later) in downs.items():
        again = sum(verdict.node == first.node for verdict in later)
        text = f"{first.node} found it down at {moment(first.t_ns)}"
        text += f", and {again:,} more time{'s' * (again > 1)}" * bool(again)
        yield Sign(first.t_ns, "detector", link, "link-down", text, first.t_ns)
    for report in {report.link: report for report in reversed(seen.all(journal.Miswired))}.values():
        text = f"{report.port} heard {report.hears} at {moment(report.t_ns)}"
        yield Sign(report.t_ns, "detector", report.link, "miswired", text, report.t_ns)


def carrier(seen: Observed) -> Iterator[Sign]:
    """Each end's own count of flaps, which misses none however short."""
    told = set()
    for (link, node), readings in seen.counters.items():
        if readings[-1].flaps and link not in told:
            told.add(link)
            t_ns, flaps = next(it.t_ns for it in readings if it.flaps), readings[-1].flaps
            often = "once, by" if flaps == 1 else f"{flaps:,} times, first by"
            text = f"{node} port {readings[0].port} lost carrier {often} {moment(t_ns)}"
            yield Sign(t_ns, "carrier", link, "link-down", text, t_ns)


def silence(seen: Observed) -> Iterator[Sign]:
    """A node that said nothing while another reported again and again."""
    times_ns = {node: [it.t_ns for it in its] for (_, node), its in seen.counters.items()}
    steadiest = max(times_ns.values(), key=len, default=[])
    if len(steadiest) <= _MISSED_ROUNDS:
        return
    margin_ns = statistics.median_low(b - a for a, b in pairwise(steadiest)) // 2
    for node, own_ns in times_ns.items():
        if len(own_ns) + _MISSED_ROUNDS > len(steadiest):
            continue
        for last_ns, next_ns in pairwise([*own_ns, math.inf]):
            missed = bisect_right(steadiest, last_ns + margin_ns) + _MISSED_ROUNDS - 1
            if missed < len(steadiest) and steadiest[missed] < next_ns - margin_ns:
                text = f"its telemetry stopped after {moment(last_ns)}"
                text += f", until {moment(next_ns)}" if next_ns < math.inf else ""
                span = int(last_ns), next_ns
                yield Sign(steadiest[missed], "silence", node, "node-down", text, *span)
                break


def dead_nodes(seen: Observed) -> Iterator[Sign]:
    """A node whose neighbours all held their links to it down at once, while it said nothing."""
    lost: dict[str, dict[str, int]] = defaultdict(dict)
    found: dict[str, Sign] = {}
    for it in seen.all(journal.Verdict):
        node = seen.far_end(it.link, it.node)
        if it.state == "up":
            lost[node].pop(it.link, None)
            if node in found and found[node].until_ns == math.inf:
                found[node] = found[node]._replace(until_ns=it.t_ns)
        elif it.t_ns >= 0:
            lost[node].setdefault(it.link, it.t_ns)
            if len(lost[node]) == len(seen.links_at[node]) > 1:
                text = f"all its {len(lost[node])} links were down by {moment(it.t_ns)}"
                sign = Sign(it.t_ns, "detector", node, "node-down", text, min(lost[node].values()))
                found.setdefault(node, sign)
    alive = {
        it.node
        for it in seen.all(journal.Verdict)
        if it.state == "down" and (down := found.get(it.node))
        if down.since_ns - _AT_ONCE_NS <= it.t_ns <= down.t_ns + _AT_ONCE_NS
    }
    return (sign for node, sign in found.items() if node not in alive)
