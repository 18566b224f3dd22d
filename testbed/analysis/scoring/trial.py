"""Scores one trial: the diagnosis as a whole, and each method of monitoring by itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple, assert_never, get_args

from testbed import journal
from testbed.analysis.fault_traits import Method
from testbed.analysis.record import Record
from testbed.analysis.row import TrialRow
from testbed.analysis.scoring.decoys import with_decoys
from testbed.analysis.scoring.truth import FaultyTarget, faulty_targets
from testbed.columns import PerTrial
from testbed.health.diagnosis import Diagnosis, Finding
from testbed.health.methods.modules import modules
from testbed.health.observed import observe_by_type
from testbed.health.symptoms import Symptom

Grade = Literal["right", "wrong", "unseen", "quiet", "false"]
"""The grade of a trial's likeliest finding. `quiet` and `false` are for a trial with no fault."""

DIAGNOSIS, WITHOUT_OPTICS, WITH_DECOYS = "diagnosis", "diagnosis, no optics", "diagnosis, decoys"
OPTICS_WITH_DECOYS = "optics, decoys"

Accusation = tuple[str, float]
"""A culprit, and when it was named, in nanoseconds."""


class MethodCounts(NamedTuple):
    """How one method did in one trial."""

    true: int
    """The culprits that it named, and that some fault explains."""
    false: int
    """The culprits that it named, and that no fault explains."""
    due: int
    """The faulty targets that it was meant to see."""
    delays_ms: list[float]
    """For each of those that it did see, the time from the onset."""
    cores: float
    """The CPU that its source of observations used."""


@dataclass(frozen=True)
class TrialScore:
    trial: str
    scenario: str
    findings: list[Finding]
    slowdowns: list[str]
    caveats: list[str]
    truth: list[str]
    """A description of each faulty target."""
    counts: dict[str, MethodCounts]
    """For each method that ran, and for each variant of the diagnosis."""
    grades: dict[str, Grade]
    """For each variant of the diagnosis."""
    names_trouble: bool
    """The likeliest finding has the right kind of trouble, as well as the right culprit."""

    @property
    def accusations(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_accusation]

    def row(self) -> TrialRow:
        grade, counts = self.grades[DIAGNOSIS], self.counts[DIAGNOSIS]
        row = TrialRow({PerTrial.diagnosis: grade, PerTrial.false_accusations: counts.false})
        row.set(PerTrial.culprit, next((finding.culprit for finding in self.accusations), None))
        row.set(PerTrial.right_culprit, int(grade == "right") if self.truth else None)
        row.set(PerTrial.diagnose_ms, min(counts.delays_ms, default=None))
        return row


def score_trial(record: Record) -> TrialScore:
    diagnosis, truth = Diagnosis(observe_by_type(record.by_type)), faulty_targets(record)
    cores = _cores_by_source(record)

    def count_method(method: Method, symptoms: list[Symptom]) -> MethodCounts:
        named = [
            (symptom.culprit, symptom.t_ns) for symptom in symptoms if symptom.method == method
        ]
        due = [target for target in truth if target.should_be_seen_by(method)]
        return _count(named, truth, due, cores[_source_of(method)])

    counts: dict[str, MethodCounts] = {
        method: count_method(method, diagnosis.symptoms)
        for method in get_args(Method)
        if _source_of(method) in cores
    }
    variants = {DIAGNOSIS: diagnosis.symptoms}
    if "optics" in counts:
        variants[WITHOUT_OPTICS] = [
            symptom for symptom in diagnosis.symptoms if symptom.method != "optics"
        ]
        variants[WITH_DECOYS] = diagnosis.symptoms + _decoy_symptoms(diagnosis, record, truth)
        counts[OPTICS_WITH_DECOYS] = count_method("optics", variants[WITH_DECOYS])
    findings = {variant: diagnosis.findings(symptoms) for variant, symptoms in variants.items()}
    grades = {}
    for variant, found in findings.items():
        accused = [(it.culprit, it.t_s * 1e9) for it in _scorable(found)]
        unused = ("detector", "optics") if variant == WITHOUT_OPTICS else ("detector",)
        used = sum(share for source, share in cores.items() if source not in unused)
        counts[variant] = _count(accused, truth, truth, used)
        grades[variant] = _grade(accused, truth)
    names_trouble = any(
        target.is_named_by(first.culprit, first.t_s * 1e9) and target.has_trouble(first.trouble)
        for first in _scorable(findings[DIAGNOSIS])[:1]
        for target in truth
    )
    return TrialScore(
        record.trial.trial,
        record.trial.scenario,
        findings[DIAGNOSIS],
        diagnosis.slowdowns,
        diagnosis.caveats,
        list(map(str, truth)),
        counts,
        grades,
        names_trouble,
    )


def _source_of(method: Method) -> str:
    """The source of observations that a method reads, by its name in `journal.Overhead`."""
    match method:
        case "carrier" | "silence" | "loss" | "queues":
            return "counters"
        case "one-way delay":
            return "clocks"
        case "detector" | "optics" | "straggler" | "audit" | "known-answer" | "shadow" | "ecc":
            return method
        case _:
            assert_never(method)


def _decoy_symptoms(
    diagnosis: Diagnosis, record: Record, truth: list[FaultyTarget]
) -> list[Symptom]:
    faulty = {link for target in truth for link in target.faults[0].links}
    stream = Random(f"{record.trial.seed}/{record.trial.scenario}/decoys")
    readings = with_decoys(diagnosis.observed.all(journal.Optics), faulty, record.end_ns, stream)
    return list(modules(diagnosis.observed, readings))


def _scorable(findings: list[Finding]) -> list[Finding]:
    """A placement is not injected, so there is no truth to hold such a finding against."""
    return [it for it in findings if it.is_accusation and it.trouble != "placement"]


def _grade(accused: list[Accusation], truth: list[FaultyTarget]) -> Grade:
    if not truth:
        return "false" if accused else "quiet"
    if not accused:
        return "unseen"
    return "right" if any(target.is_named_by(*accused[0]) for target in truth) else "wrong"


def _count(
    named: Iterable[Accusation], truth: list[FaultyTarget], due: list[FaultyTarget], cores: float
) -> MethodCounts:
    """A culprit counts from when it was first named, so naming it too early is false."""
    firsts = list(dict(sorted(named, key=lambda pair: -pair[1])).items())
    true = sum(any(target.explains(*first) for target in truth) for first in firsts)
    delays_ms = [
        round(max(0, min(times_ns) - target.onset_ns) / 1e6, 3)
        for target in due
        if (times_ns := [t_ns for culprit, t_ns in firsts if target.explains(culprit, t_ns)])
    ]
    return MethodCounts(true, len(firsts) - true, len(due), delays_ms, cores)


def _cores_by_source(record: Record) -> dict[str, float]:
    """The CPU that each source of observations used. A source that did not run has no entry."""
    cores = {"detector": 0.0}
    for it in record.all(journal.Overhead):
        spent_ns = it.cpu_ns if 0 < it.t_ns <= record.end_ns else 0
        cores[it.method] = cores.get(it.method, 0) + spent_ns / record.end_ns
    costs = [it for it in record.within(journal.Cost) if it.t_ns >= 0]
    if costs and (span_ns := costs[-1].t_ns - costs[0].t_ns):
        cores["detector"] = (costs[-1].cpu_ns - costs[0].cpu_ns) / span_ns
    return cores
