"""Combines the symptoms that each method finds into findings, likeliest first.

Symptoms with the same culprit make one finding. While a node is down, its links are not blamed.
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
from testbed.health.step_times import Slowdown, StepTimes
from testbed.health.symptoms import SAME_CAUSE_NS, TROUBLES, Symptom, Trouble, format_time

_EXPLAINED_BY_DEAD_NODE = ("link-down", "loss", "slow-link", "congestion", "delay")


@dataclass(frozen=True)
class Finding:
    culprit: str
    """The node or link that is blamed."""
    trouble: Trouble
    t_s: float
    """When there was first enough evidence to name the culprit."""
    methods: list[str]
    evidence: list[str]

    @property
    def is_accusation(self) -> bool:
        return self.trouble != "watch"


class Diagnosis:
    def __init__(self, observed: Observed) -> None:
        self.observed = observed
        self._steps_by_job = {job: StepTimes(observed, job) for job in observed.job_hosts}
        self._queues = queues.with_a_baseline(observed)

    @cached_property
    def symptoms(self) -> list[Symptom]:
        observed, ports, detours = self.observed, self._queues, Detours(self.observed)
        return [
            *outages.verdicts(observed),
            *outages.carrier(observed),
            *outages.silence(observed),
            *outages.dead_nodes(observed),
            *loss(observed),
            *queues.standing_queues(observed, ports, self._steps_by_job, detours),
            *delays(observed, detours),
            *modules(observed, observed.all(journal.Optics)),
            *alarms(observed),
            *placement(observed, ports),
        ]

    def findings(self, symptoms: list[Symptom] | None = None) -> list[Finding]:
        """Rank the findings from `symptoms`, or from all symptoms. `watch` comes last."""
        by_culprit: dict[str, list[Symptom]] = defaultdict(list)
        for symptom in self._without_links_of_dead_nodes(
            self.symptoms if symptoms is None else symptoms
        ):
            by_culprit[symptom.culprit].append(symptom)
        ranked = sorted(by_culprit.values(), key=self._rank)
        return [self._finding(group) for group in ranked]

    @property
    def slowdowns(self) -> list[str]:
        """A sentence on each job's longest slowdown, whether or not a finding explains it."""
        return [
            _longest(step_times.slowdowns)
            for step_times in self._steps_by_job.values()
            if step_times.slowdowns
        ]

    @property
    def caveats(self) -> list[str]:
        """A sentence on each thing that the telemetry was not enough to judge."""
        if not self.observed.counters:
            return ["with no counters, loss, queues and placement were not judged"]
        if not self._queues:
            advice = "shorten telemetry.interval, or lengthen warmup"
            return [f"the warm-up held too few readings to judge queues and placement: {advice}"]
        return []

    def _without_links_of_dead_nodes(self, symptoms: list[Symptom]) -> Iterator[Symptom]:
        outages_of = defaultdict(list)
        for down in (symptom for symptom in symptoms if symptom.trouble == "node-down"):
            for link in self.observed.links_at[down.culprit]:
                outages_of[link].append(
                    (down.since_ns - SAME_CAUSE_NS, down.until_ns + SAME_CAUSE_NS)
                )
        for symptom in symptoms:
            spans = (
                outages_of.get(symptom.culprit, ())
                if symptom.trouble in _EXPLAINED_BY_DEAD_NODE
                else ()
            )
            if not any(from_ns <= symptom.since_ns <= to_ns for from_ns, to_ns in spans):
                yield symptom

    def _rank(self, symptoms: list[Symptom]) -> tuple[int, bool, int, int]:
        """A sort key: by trouble, then links in use, then more methods, then the earlier."""
        culprit, accusing = symptoms[0].culprit, _accusing(symptoms)
        trouble, methods = _root_trouble(accusing), {symptom.method for symptom in accusing}
        if trouble == "optics" and methods == {"optics"}:
            trouble = "memory-errors"  # ranked alike, since neither has done harm yet
        idle = culprit in self.observed.links and culprit not in self.observed.used_links
        return (
            TROUBLES.index(trouble),
            idle,
            -len(methods),
            min(symptom.since_ns for symptom in accusing),
        )

    def _finding(self, symptoms: list[Symptom]) -> Finding:
        culprit, accusing = symptoms[0].culprit, _accusing(symptoms)
        trouble = _root_trouble(accusing)
        symptoms = sorted(
            symptoms, key=lambda symptom: (TROUBLES.index(symptom.trouble), symptom.since_ns)
        )
        impact = (
            self._job_impact(culprit, accusing) if trouble not in ("watch", "placement") else ()
        )
        return Finding(
            culprit,
            trouble,
            round(max(0, min(symptom.t_ns for symptom in accusing)) / 1e9, 3),
            list(dict.fromkeys(symptom.method for symptom in symptoms)),
            [*impact, *(symptom.evidence for symptom in symptoms), *self._remedies(culprit)],
        )

    def _job_impact(self, culprit: str, symptoms: list[Symptom]) -> Iterator[str]:
        """For each job that uses the culprit, its longest slowdown around these symptoms."""
        from_ns = min(symptom.since_ns for symptom in symptoms)
        to_ns = max(symptom.t_ns for symptom in symptoms) + SAME_CAUSE_NS
        links = self.observed.links_at.get(culprit, [culprit])
        for job, step_times in self._steps_by_job.items():
            around = [
                item
                for item in step_times.slowdowns
                if from_ns <= item.to_ns and item.from_ns <= to_ns
            ]
            if around and not set(links).isdisjoint(self.observed.job_links.get(job, links)):
                yield _longest(around)

    def _remedies(self, culprit: str) -> Iterator[str]:
        for item in self.observed.all(journal.Remedy):
            if item.target == culprit:
                why = f": {item.refused}" if item.refused else ""
                yield f"at {format_time(item.t_ns)}, {item.policy} was {item.outcome}{why}"


def _longest(slowdowns: list[Slowdown]) -> str:
    return max(slowdowns, key=lambda item: item.to_ns - item.from_ns).evidence


def _accusing(symptoms: list[Symptom]) -> list[Symptom]:
    """The symptoms other than `watch`, or all of them if there are no others."""
    return [symptom for symptom in symptoms if symptom.trouble != "watch"] or symptoms


def _root_trouble(symptoms: list[Symptom]) -> Trouble:
    return min((symptom.trouble for symptom in symptoms), key=TROUBLES.index)
