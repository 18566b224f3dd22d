"""The periods when a job's traffic was rerouted. A full queue then is an effect, not a cause."""

import math
from bisect import bisect_right
from collections.abc import Iterator

from testbed import journal
from testbed.health.observed import Observed

_SETTLING_NS = 300_000_000


class Detours:
    def __init__(self, observed: Observed) -> None:
        self._spans: list[tuple[float, float]] = []
        for from_ns, to_ns in sorted(_spans(observed)):
            if self._spans and from_ns <= self._spans[-1][1]:
                from_ns, until_ns = self._spans.pop()
                self._spans.append((from_ns, max(until_ns, to_ns + _SETTLING_NS)))
            else:
                self._spans.append((from_ns, to_ns + _SETTLING_NS))

    def overlap(self, from_ns: int, to_ns: int) -> bool:
        last = bisect_right(self._spans, (to_ns, math.inf)) - 1
        return last >= 0 and from_ns <= self._spans[last][1]


def _spans(observed: Observed) -> Iterator[tuple[float, float]]:
    verdicts = observed.all(journal.Verdict)
    remedies = (event for event in observed.all(journal.Remedy) if not event.refused)
    changes = (
        *((event.t_ns, event.node, event.link, event.state == "up") for event in verdicts),
        *((event.t_ns, event.policy, event.target, event.lifted) for event in remedies),
    )
    out_ns: dict[tuple[str, str], int] = {}
    for t_ns, by, link, is_back in (
        change for change in changes if change[2] in observed.used_links
    ):
        if not is_back:
            out_ns.setdefault((by, link), t_ns)
        elif (from_ns := out_ns.pop((by, link), None)) is not None:
            yield from_ns, t_ns
    yield from ((from_ns, math.inf) for from_ns in out_ns.values())
    for event in observed.all(journal.Restore):
        yield (
            event.start_ns,
            event.t_ns if event.hosts == observed.job_hosts.get(event.job) else math.inf,
        )
