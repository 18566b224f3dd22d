"""A job's life as one sequence of steps. Each ends with its last rank, where the next starts."""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from testbed import journal
from testbed.analysis.record import Record

FEWEST_BASELINE_STEPS = 4

_MIN_NOISE = 0.1
_ROUNDING_NS = 10_000
_MAX_OVER_IDEAL = 1.5  # the slowest engine's healthy step is about 1.3 times the ideal
_SINGLE_STEPS = 8  # on each side of an event; the rules for blame look less far than this
_MOST_IN_A_BASELINE = 10_000  # of one run of equal steps
_SECOND_NS = 10**9
_IS_OK, _TIME = attrgetter("ok"), attrgetter("t_ns")
_OF_JOBS = frozenset((journal.Step, journal.Steps, journal.Job, journal.Restore))


class JobStep(NamedTuple):
    number: int
    start_ns: int
    end_ns: int
    fate: Literal["finished", "died", "restarted", "cut"] = "finished"
    """A step that the job died in, or that the trial's end cut, lasts until that moment."""
    ok: bool = True
    idle_ns: int = 0
    """For training, the time that every rank spent neither computing nor in the collective."""
    repeats: int = 1
    """It stands for this many equal steps in a row, far from any other event."""

    @property
    def finished(self) -> bool:
        return self.fate == "finished"

    @property
    def length_ns(self) -> int:
        """The length of one step."""
        return (self.end_ns - self.start_ns) // self.repeats


@dataclass(frozen=True)
class Baseline:
    """A job's healthy pace, taken from the steps of the warm-up."""

    lengths_ns: list[int]
    median_ns: float
    noise_ns: float
    """By how much a healthy step may exceed the median: usually 10%, or more if one in 20 did."""


_known: WeakKeyDictionary[Record, dict[str, list[JobStep]]] = WeakKeyDictionary()


def job_steps(record: Record, job: str) -> list[JobStep]:
    if job not in (known := _known.setdefault(record, {})):
        known[job] = _join_ranks(record, job)
    return known[job]


def _join_ranks(record: Record, job: str) -> list[JobStep]:
    steps: list[JobStep] = []
    reports: dict[int, list[journal.Step]] = defaultdict(list)
    since_ns: int | None = None  # None while the job is not running
    running = False  # until then the ranks are starting up, which is no part of a step
    landmarks_ns: list[int] = []
    trains = record.trial.job_kinds.get(job) == "train"
    number, ranks_in_all = 0, record.trial.jobs[job]["ranks"]
    for event in islice(record.events, bisect_right(record.events, record.end_ns, key=_TIME)):
        if type(event) not in _OF_JOBS:
            continue
        if type(event) is journal.Step and event.job == job and since_ns is not None:
            (ranks := reports[event.step]).append(event)
            if len(ranks) == ranks_in_all:
                del reports[event.step]
                if not running:
                    since_ns, running = max(since_ns, min(rank.start_ns for rank in ranks)), True
                ok = all(map(_IS_OK, ranks))
                idle_ns = min(map(_idle_ns, ranks)) if trains else 0
                steps.append(JobStep(event.step, since_ns, event.t_ns, "finished", ok, idle_ns))
                since_ns, number = event.t_ns, event.step + 1
        elif isinstance(event, journal.Steps) and event.job == job and since_ns is not None:
            landmarks_ns = landmarks_ns or _landmarks_ns(record)
            steps += _unfold(event, landmarks_ns)
            since_ns, number, running = event.t_ns, event.step + event.count, True
        elif isinstance(event, journal.Job) and event.job == job:
            if event.state == "died" and since_ns is not None:
                steps.append(JobStep(number, since_ns, event.t_ns, "died"))
            elif event.state == "restarted" and steps and steps[-1].fate == "died":
                steps[-1] = steps[-1]._replace(fate="restarted")
            since_ns = event.t_ns if event.state in ("start", "restarted") else None
            ranks_in_all = event.ranks or ranks_in_all
            reports.clear()
        elif isinstance(event, journal.Restore) and event.job == job:
            number, ranks_in_all = event.step, len(event.hosts)
            reports.clear()
    if since_ns is not None:
        steps.append(JobStep(number, since_ns, record.end_ns, "cut"))
    return steps


def _landmarks_ns(record: Record) -> list[int]:
    """The times near which a run of steps must be taken one step at a time."""
    times_ns = {event.t_ns for event in record.news} | {-record.trial.warmup_ns, 0}
    return sorted(times_ns | {fault.onset_ns - _SECOND_NS for fault in record.injections})


def _unfold(run: journal.Steps, landmarks_ns: list[int]) -> Iterator[JobStep]:
    length_ns, done = (run.t_ns - run.start_ns) // run.count, 0
    within = slice(bisect_left(landmarks_ns, run.start_ns), bisect_left(landmarks_ns, run.t_ns))

    def steps(first: int, count: int) -> JobStep:
        start_ns = run.start_ns + first * length_ns
        return JobStep(run.step + first, start_ns, start_ns + count * length_ns, repeats=count)

    for t_ns in (run.start_ns, *landmarks_ns[within], run.t_ns):
        index = (t_ns - run.start_ns) // length_ns
        first, stop = max(done, index - _SINGLE_STEPS), min(run.count, index + _SINGLE_STEPS + 1)
        if first > done:
            yield steps(done, first - done)
        yield from (steps(number, 1) for number in range(first, stop))
        done = max(done, stop)


def _idle_ns(report: journal.Step) -> int:
    if report.compute_ns is None or report.wait_ns is None:
        return 0
    return report.t_ns - report.start_ns - report.compute_ns - report.wait_ns


def baseline(record: Record, job: str) -> Baseline | None:
    """None if no step finished. Steps that overlap a checkpoint are left out, if enough remain."""
    first_ns = -record.trial.warmup_ns
    steps = [step for step in job_steps(record, job) if step.end_ns <= 0]
    steps = [step for step in steps if step.finished and first_ns <= step.start_ns]
    saves = [save for save in record.all(journal.Checkpoint) if save.start_ns < 0]
    plain = [
        s for s in steps if not any(c.start_ns < s.end_ns and s.start_ns < c.t_ns for c in saves)
    ]
    steps = plain if len(plain) >= FEWEST_BASELINE_STEPS else steps
    lengths = sorted(
        ns for s in steps for ns in [s.length_ns] * min(s.repeats, _MOST_IN_A_BASELINE)
    )
    healthy = _undisturbed(lengths, record.trial, job) if _had_false_alarm(record) else lengths
    if not healthy or not (median_ns := statistics.median(healthy)):
        return None
    slow_ns = healthy[int(0.95 * (len(healthy) - 1))]
    least_ns = _least_noise_ns(record.trial, job, healthy)
    return Baseline(lengths, median_ns, max(least_ns, slow_ns - median_ns))


def _least_noise_ns(trial: journal.Trial, job: str, healthy_ns: list[int]) -> float:
    """A collective's compute time is a sleep, and a steady simulated job has only rounding."""
    noisy_ns = statistics.median(healthy_ns)
    if trial.job_kinds.get(job) != "train":
        noisy_ns -= trial.jobs[job].get("compute_ns", 0)
    if trial.simulated and healthy_ns[-1] - healthy_ns[0] <= _ROUNDING_NS:
        return min(_MIN_NOISE * noisy_ns, _ROUNDING_NS)
    return _MIN_NOISE * noisy_ns


def _had_false_alarm(record: Record) -> bool:
    """Whether some end said down at any time in the warm-up, when every link is healthy."""
    said_down: dict[tuple[str, str], bool] = {}
    for verdict in record.all(journal.Verdict):
        if verdict.t_ns >= 0:
            break
        if verdict.t_ns < -record.trial.warmup_ns:
            said_down[verdict.node, verdict.link] = verdict.state == "down"
        elif verdict.state == "down":
            return True
    return any(said_down.values())


def _undisturbed(lengths_ns: list[int], trial: journal.Trial, job: str) -> list[int]:
    """The warm-up's quick steps, or the ideal step if false alarms slowed nearly all of them.

    A baseline that a detector's own false alarms had slowed would flatter that detector.
    """
    ideal_ns = trial.jobs[job].get("ideal_step_ns") if len(trial.jobs) == 1 else None
    quartile_ns = lengths_ns[len(lengths_ns) // 4] if lengths_ns else math.inf
    if ideal_ns and quartile_ns > _MAX_OVER_IDEAL * ideal_ns:
        return [ideal_ns]
    return [length_ns for length_ns in lengths_ns if length_ns <= (1 + _MIN_NOISE) * quartile_ns]
