"""Joins the job's, the links' and the modules' views into findings, likeliest first.

Signs that name the same culprit are one finding. A node that was down stands for its links.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from testbed import journal
from testbed.health.methods import outages, queues
from testbed.health.methods.alarms import alarms
from testbed.health.methods.delays import delays
from testbed.health.methods.detours import Detours
from testbed.health.methods.loss import loss
from testbed.health.methods.modules import modules
from testbed.health.methods.placement import placement
from testbed.health.observed import Observed
from testbed.health.pace import Episode, Pace
from testbed.health.signs import TOGETHER_NS, TROUBLES, Sign, Trouble, moment

_OF_A_DEAD_NODE = ("link-down", "loss", "slow-link", "congestion", "delay")


@dataclass(frozen=True)
class Finding:
    culprit: str
    """A node or a link."""
    trouble: Trouble
    t_s: float
    """When there was first enough to name it."""
    methods: list[str]
    evidence: list[str]

    @property
    def is_accusation(self) -> bool:
        return self.trouble != "watch"


class Diagnosis:
    def __init__(self, seen: Observed) -> None:
        self.seen = seen
        self._paces = {job: Pace(seen, job) for job in seen.job_hosts}
        self._queues = queues.with_a_baseline(seen)

    @cached_property
    def signs(self) -> list[Sign]:
        seen, ports, detours = self.seen, self._queues, Detours(self.seen)
        return [
            *outages.verdicts(seen),
            *outages.carrier(seen),
            *outages.silence(seen),
            *outages.dead_nodes(seen),
            *loss(seen),
            *queues.standing(seen, ports, self._paces, detours),
            *delays(seen, detours),
            *modules(seen, seen.all(journal.Optics)),
            *alarms(seen),
            *placement(seen, ports),
        ]

    def findings(self, signs: list[Sign] | None = None) -> list[Finding]:
        """From these signs, or else from all. What is only worth watching comes last."""
        by_culprit: dict[str, list[Sign]] = defaultdict(list)
        for sign in self._without_links_of_dead_nodes(self.signs if signs is None else signs):
            by_culprit[sign.culprit].append(sign)
        ranked = sorted(by_culprit.values(), key=self._unlikelihood)
        return [self._finding(its) for its in ranked]

    @property
    def slowdowns(self) -> list[str]:
        """Each job's longest, whether or not anything explains it."""
        return [_longest(pace.episodes) for pace in self._paces.values() if pace.episodes]

    @property
    def caveats(self) -> list[str]:
        """What it could not judge."""
        if not self.seen.counters:
            return ["with no counters, loss, queues and placement were not judged"]
        if not self._queues:
            advice = "shorten telemetry.interval, or lengthen warmup"
            return [f"the warm-up held too few readings to judge queues and placement: {advice}"]
        return []

    def _without_links_of_dead_nodes(self, signs: list[Sign]) -> Iterator[Sign]:
        outages_of = defaultdict(list)
        for down in (sign for sign in signs if sign.trouble == "node-down"):
            for link in self.seen.links_at[down.culprit]:
                outages_of[link].append((down.since_ns - TOGETHER_NS, down.until_ns + TOGETHER_NS))
        for sign in signs:
            spans = outages_of.get(sign.culprit, ()) if sign.trouble in _OF_A_DEAD_NODE else ()
            if not any(from_ns <= sign.since_ns <= to_ns for from_ns, to_ns in spans):
                yield sign

    def _unlikelihood(self, signs: list[Sign]) -> tuple[int, bool, int, int]:
        """By its trouble; then what a job uses before what none does, more methods, the earlier."""
        culprit, firm = signs[0].culprit, _firm(signs)
        trouble, methods = _trouble(firm), {sign.method for sign in firm}
        if trouble == "optics" and methods == {"optics"}:
            trouble = "memory-errors"  # which likewise have harmed nothing yet
        idle = culprit in self.seen.links and culprit not in self.seen.used_links
        return TROUBLES.index(trouble), idle, -len(methods), min(sign.since_ns for sign in firm)

    def _finding(self, signs: list[Sign]) -> Finding:
        culprit, firm = signs[0].culprit, _firm(signs)
        trouble = _trouble(firm)
        signs = sorted(signs, key=lambda sign: (TROUBLES.index(sign.trouble), sign.since_ns))
        harm = self._harm(culprit, firm) if trouble not in ("watch", "placement") else ()
        return Finding(
            culprit,
            trouble,
            round(max(0, min(sign.t_ns for sign in firm)) / 1e9, 3),
            list(dict.fromkeys(sign.method for sign in signs)),
            [*harm, *(sign.evidence for sign in signs), *self._remedies(culprit)],
        )

    def _harm(self, culprit: str, signs: list[Sign]) -> Iterator[str]:
        """The longest slowdown around that time, of each job that uses the culprit."""
        from_ns = min(sign.since_ns for sign in signs)
        to_ns = max(sign.t_ns for sign in signs) + TOGETHER_NS
        links = self.seen.links_at.get(culprit, [culprit])
        for job, pace in self._paces.items():
            around = [it for it in pace.episodes if from_ns <= it.to_ns and it.from_ns <= to_ns]
            if around and not set(links).isdisjoint(self.seen.job_links.get(job, links)):
                yield _longest(around)

    def _remedies(self, culprit: str) -> Iterator[str]:
        for it in self.seen.all(journal.Remedy):
            if it.target == culprit:
                why = f": {it.refused}" if it.refused else ""
                yield f"at {moment(it.t_ns)}, {it.policy} was {it.outcome}{why}"


def _longest(episodes: list[Episode]) -> str:
    return max(episodes, key=lambda it: it.to_ns - it.from_ns).evidence


def _firm(signs: list[Sign]) -> list[Sign]:
    return [sign for sign in signs if sign.trouble != "watch"] or signs


def _trouble(signs: list[Sign]) -> Trouble:
    return min((sign.trouble for sign in signs), key=TROUBLES.index)
