"""A job's life as one sequence of steps. Each ends with its last rank, where the next starts."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from testbed import journal
from testbed.analysis.record import Record

FEWEST_BASELINE_STEPS = 4

_IS_OK = attrgetter("ok")


class JobStep(NamedTuple):
    number: int
    start_ns: int
    end_ns: int
    fate: Literal["finished", "died", "restarted", "cut"] = "finished"
    """A step that the job died in, or that the trial's end cut, lasts until that moment."""
    ok: bool = True

    @property
    def finished(self) -> bool:
        return self.fate == "finished"

    @property
    def length_ns(self) -> int:
        return self.end_ns - self.start_ns


@dataclass(frozen=True)
class Baseline:
    """The steps of the warm-up."""

    lengths_ns: list[int]
    median_ns: float
    noise_ns: float
    """By how much a healthy step may exceed the median: 10%, or more if one in twenty did."""


_known: WeakKeyDictionary[Record, dict[str, list[JobStep]]] = WeakKeyDictionary()


def job_steps(record: Record, job: str) -> list[JobStep]:
    if job not in (known := _known.setdefault(record, {})):
        known[job] = _join_ranks(record, job)
    return known[job]


def _join_ranks(record: Record, job: str) -> list[JobStep]:
    steps: list[JobStep] = []
    reports: dict[int, list[journal.Step]] = defaultdict(list)
    since_ns: int | None = None  # None while the job is not running
    regrouped = False  # then the step that follows holds the time that it took
    number, ranks_in_all = 0, record.trial.jobs[job]["ranks"]
    for event in record.events:
        if event.t_ns > record.end_ns:
            break
        if isinstance(event, journal.Step) and event.job == job and since_ns is not None:
            (ranks := reports[event.step]).append(event)
            if len(ranks) == ranks_in_all:
                del reports[event.step]
                began_ns = since_ns if regrouped else min([rank.start_ns for rank in ranks])
                start_ns, regrouped = max(since_ns, began_ns), False
                ok = all(map(_IS_OK, ranks))
                steps.append(JobStep(event.step, start_ns, event.t_ns, ok=ok))
                since_ns, number = event.t_ns, event.step + 1
        elif isinstance(event, journal.Job) and event.job == job:
            if event.state == "died" and since_ns is not None:
                steps.append(JobStep(number, since_ns, event.t_ns, "died"))
            elif event.state == "restarted" and steps and steps[-1].fate == "died":
                steps[-1] = steps[-1]._replace(fate="restarted")
            since_ns = event.t_ns if event.state in ("start", "restarted") else None
            ranks_in_all = event.ranks or ranks_in_all
            reports.clear()
        elif isinstance(event, journal.Restore) and event.job == job:
            number, ranks_in_all, regrouped = event.step, len(event.hosts), True
            reports.clear()
    if since_ns is not None:
        steps.append(JobStep(number, since_ns, record.end_ns, "cut"))
    return steps


def baseline(record: Record, job: str) -> Baseline | None:
    """Steps that met a checkpoint are left out, if enough others remain."""
    first_ns = -record.trial.warmup_ns
    steps = [s for s in job_steps(record, job) if s.finished and first_ns <= s.start_ns]
    steps = [step for step in steps if step.end_ns <= 0]
    saves = [save for save in record.all(journal.Checkpoint) if save.start_ns < 0]
    plain = [
        s for s in steps if not any(c.start_ns < s.end_ns and s.start_ns < c.t_ns for c in saves)
    ]
    lengths = sorted(s.length_ns for s in (plain if len(plain) >= FEWEST_BASELINE_STEPS else steps))
    if not lengths or not (median_ns := statistics.median(lengths)):
        return None
    slow_ns = lengths[int(0.95 * (len(lengths) - 1))]
    return Baseline(lengths, median_ns, max(0.1 * median_ns, slow_ns - median_ns))
