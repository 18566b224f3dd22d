"""One trial's diagnosis, and the marks that it and each method get."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random as Stream
from typing import Literal, NamedTuple

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.row import TrialRow
from testbed.analysis.scoring.cases import SCOPES, Case, cases
from testbed.analysis.scoring.decoys import decoyed
from testbed.columns import PerTrial
from testbed.health.diagnosis import Diagnosis, Finding
from testbed.health.methods.modules import modules
from testbed.health.observed import observe
from testbed.health.signs import Sign

Grade = Literal["right", "wrong", "unseen", "quiet", "false"]
"""Of the likeliest finding. The last two are for a trial with no fault."""

WHOLE, WITHOUT_OPTICS, WITH_DECOYS = "diagnosis", "diagnosis, no optics", "diagnosis, decoys"
OPTICS_WITH_DECOYS = "optics, decoys"

_FED_BY = dict.fromkeys(("carrier", "silence", "loss", "queues"), "counters") | {
    "one-way delay": "clocks"
}


class Mark(NamedTuple):
    true: int
    """Culprits that it named, and that some fault explains."""
    false: int
    due: int
    """Faults that it was meant to see."""
    delays_ms: list[float]
    """From the onset of each of those that it did see."""
    cores: float


@dataclass(frozen=True)
class Card:
    trial: str
    scenario: str
    findings: list[Finding]
    slowdowns: list[str]
    caveats: list[str]
    truth: list[str]
    marks: dict[str, Mark]
    """By method, of those that ran."""
    grades: dict[str, Grade]
    knows_why: bool
    """The likeliest finding has the right kind of trouble, as well as the right culprit."""

    @property
    def accusations(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_accusation]

    def row(self) -> TrialRow:
        grade, mark = self.grades[WHOLE], self.marks[WHOLE]
        row = TrialRow({PerTrial.diagnosis: grade, PerTrial.false_accusations: mark.false})
        row.set(PerTrial.culprit, next((finding.culprit for finding in self.accusations), None))
        row.set(PerTrial.right_culprit, int(grade == "right") if self.truth else None)
        row.set(PerTrial.diagnose_ms, min(mark.delays_ms, default=None))
        return row


def mark_trial(record: Record) -> Card:
    diagnosis, truth, cores = Diagnosis(observe(record.events)), cases(record), _cores(record)
    views = {WHOLE: diagnosis.signs}
    by_method = {
        method: [sign for sign in diagnosis.signs if sign.method == method]
        for method in SCOPES
        if _FED_BY.get(method, method) in cores
    }
    if "optics" in by_method:
        decoys = _decoy_signs(diagnosis, record, truth)
        views[WITHOUT_OPTICS] = [sign for sign in diagnosis.signs if sign.method != "optics"]
        views[WITH_DECOYS] = diagnosis.signs + decoys
        by_method[OPTICS_WITH_DECOYS] = by_method["optics"] + decoys
    marks, grades = {}, {}
    for name, signs in by_method.items():
        method, named = name.partition(",")[0], ((sign.culprit, sign.t_ns) for sign in signs)
        marks[name] = _mark(named, truth, SCOPES[method], cores[_FED_BY.get(method, method)])
    findings = {name: diagnosis.findings(signs) for name, signs in views.items()}
    for name, its in findings.items():
        accused = [(it.culprit, it.t_s * 1e9) for it in _scored(its)]
        unused = ("detector", "optics") if name == WITHOUT_OPTICS else ("detector",)
        used = sum(share for source, share in cores.items() if source not in unused)
        marks[name], grades[name] = _mark(accused, truth, bool, used), _grade(accused, truth)
    found = findings[WHOLE]
    knows_why = grades[WHOLE] == "right" and any(
        case.is_named_by(first.culprit, first.t_s * 1e9) and case.is_a(first.trouble)
        for first in _scored(found)[:1]
        for case in truth
    )
    which, told = (record.trial.trial, record.trial.scenario), diagnosis.slowdowns
    return Card(
        *which, found, told, diagnosis.caveats, list(map(str, truth)), marks, grades, knows_why
    )


def _decoy_signs(diagnosis: Diagnosis, record: Record, truth: list[Case]) -> list[Sign]:
    faulty = {link for case in truth for link in case.faults[0].links}
    stream = Stream(f"{record.trial.seed}/{record.trial.scenario}/decoys")
    readings = decoyed(diagnosis.seen.all(journal.Optics), faulty, record.end_ns, stream)
    return list(modules(diagnosis.seen, readings))


def _scored(findings: list[Finding]) -> list[Finding]:
    """A placement is not injected, so there is no truth to hold that finding against."""
    return [it for it in findings if it.is_accusation and it.trouble != "placement"]


def _grade(accused: list[tuple[str, float]], truth: list[Case]) -> Grade:
    if not truth:
        return "false" if accused else "quiet"
    if not accused:
        return "unseen"
    return "right" if any(case.is_named_by(*accused[0]) for case in truth) else "wrong"


def _mark(
    named: Iterable[tuple[str, float]],
    truth: list[Case],
    in_scope: Callable[[journal.Fault], bool],
    cores: float,
) -> Mark:
    """A culprit counts from when it was first named, so naming it too early is false."""
    firsts = list(dict(sorted(named, key=lambda pair: -pair[1])).items())
    true = sum(any(case.explains(*first) for case in truth) for first in firsts)
    due = [case for case in truth if any(map(in_scope, case.faults))]
    delays_ms = [
        round(max(0, min(times_ns) - case.onset_ns) / 1e6, 3)
        for case in due
        if (times_ns := [t_ns for culprit, t_ns in firsts if case.explains(culprit, t_ns)])
    ]
    return Mark(true, len(firsts) - true, len(due), delays_ms, cores)


def _cores(record: Record) -> dict[str, float]:
    """By source of observations. Those that were not running are left out."""
    cores = {"detector": 0.0}
    for it in record.all(journal.Overhead):
        spent_ns = it.cpu_ns if 0 < it.t_ns <= record.end_ns else 0
        cores[it.method] = cores.get(it.method, 0) + spent_ns / record.end_ns
    costs = [it for it in record.within(journal.Cost) if it.t_ns >= 0]
    if costs and (span_ns := costs[-1].t_ns - costs[0].t_ns):
        cores["detector"] = (costs[-1].cpu_ns - costs[0].cpu_ns) / span_ns
    return cores
