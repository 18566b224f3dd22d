"""The lab judges itself: the reasons, if any, not to trust a trial, and what to change for each.

Only the lab's own failings count: an injector that was late, a detector that was short of CPU, a
relay that lagged, and a warm-up that gives the job no sound baseline. A detector's false alarms
in the warm-up count against that detector, unless it was short of CPU. Jobs that share
a link disturb each other's pace, which is a true result and no failing of the lab.

The detector and the relay are judged by their worst two seconds, so that a long trial cannot
average a bad period away.
"""

import math
import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise

from testbed import journal
from testbed.analysis.fault_traits import traits_of
from testbed.analysis.job.impact import Impact
from testbed.analysis.job.steps import FEWEST_BASELINE_STEPS
from testbed.analysis.network.meters import Meters
from testbed.analysis.record import Record

MEDIAN_LATE_MS = 1
WORST_LATE_MS = 25
WIDEST_BASELINE_SPREAD = 0.25
LEAST_LATER_STEP, LEAST_LATER_NS = 0.9, 4 * 10**9
LEAST_UTILISATION = 0.7
LEAST_SHARE_SENT = 0.75
MOST_SHARE_OF_CORES = 0.9
MOST_SHARE_LATE = 0.1
FEWEST_LATE_FRAMES = 20

_SPELL_NS = 2 * 10**9
_MS_NS = 10**6


def inconclusive_reasons(
    record: Record, meters: Meters, impact: Impact | None, *, spared_a_timeout: bool
) -> Iterator[str]:
    """`spared_a_timeout`: some outage ended sooner for the job than it would at line rate."""
    yield from _late_injections(record)
    yield from _starved_detector(record)
    yield from _lagging_relay(record)
    if impact is not None:
        if not record.trial.simulated:
            yield from _unsound_job(record, meters, impact)
            yield from _died_of_reordering(record, impact.job)
        elif impact.baseline is None:
            yield "no step ended in the warm-up, so there is no baseline: lengthen warmup"
        if spared_a_timeout and not _outlives_a_timeout(record.trial, impact.job):
            yield (
                "the job outlived an outage only because the lab is slow; at line rate it would "
                "have waited for a timeout, which its settings cannot survive"
            )


def _outlives_a_timeout(trial: journal.Trial, job: str) -> bool:
    sizes = trial.jobs[job]
    if "ack_timeout_ns" not in sizes or "step_limit_ns" not in sizes:
        return True
    in_time = job in trial.adaptive_jobs or sizes["ack_timeout_ns"] < sizes["step_limit_ns"]
    return in_time and "retry_count" in sizes


def _died_of_reordering(record: Record, job: str) -> Iterator[str]:
    """Two cores can swap a flow's frames on their way through the kernel, which no cable does."""
    for retry in record.within(journal.Retry):
        if (retry.job, retry.cause, retry.exceeded) == (job, "nak", True):
            since_ns = retry.t_ns - _SPELL_NS
            faults = (
                f.onset_ns <= retry.t_ns and f.repair_ns > since_ns for f in record.injections
            )
            reroutes = (since_ns < route.t_ns <= retry.t_ns for route in record.all(journal.Route))
            if not (any(faults) or any(reroutes)):
                yield (
                    "the lab itself reordered two packets, and the NAK found no retry to spend: "
                    "set ib_retry_cnt to 1 or more"
                )
                return


def _late_injections(record: Record) -> Iterator[str]:
    if late_ms := [fault.late_ns / 1e6 for fault in _without_load(record)]:
        median, worst = statistics.median(late_ms), max(late_ms)
        if median > MEDIAN_LATE_MS or worst > WORST_LATE_MS:
            yield (
                f"injections were late by {median:.1f} ms at the median and {worst:.1f} ms at "
                "worst: run as root on an idle machine, or space the faults further apart"
            )


def _without_load(record: Record) -> Iterator[journal.Fault]:
    """The changes that no load of the campaign's own can have delayed."""
    loads = 0
    for fault in record.all(journal.Fault):
        if not loads:
            yield fault
        if traits_of(fault).loads_machine:
            loads += 1 if fault.phase == "start" else -1


def _starved_detector(record: Record) -> Iterator[str]:
    """A `cpu` fault is there to starve a detector, so the time that it lasts is left out."""
    burns = [fault for fault in record.injections if traits_of(fault.start).starves_cpu]
    periods = [
        (before, after)
        for before, after in pairwise(record.all(journal.Cost))
        if _is_in_trial(record, before.t_ns, after.t_ns)
        and not any(burn.onset_ns < after.t_ns and before.t_ns < burn.repair_ns for burn in burns)
    ]
    times_ns = [after.t_ns for _, after in periods]
    frames = _spells(
        times_ns,
        [after.periodic_sent - before.periodic_sent for before, after in periods],
        [after.periodic_due - before.periodic_due for before, after in periods],
    )
    cpu = _spells(
        times_ns,
        [after.cpu_ns - before.cpu_ns for before, after in periods],
        [(after.t_ns - before.t_ns) * after.cores for before, after in periods],
    )
    advice = "lengthen its interval, or use a smaller fabric or a machine with more idle cores"
    ends = 2 * len(record.trial.links)  # each may be just about to send a frame
    if shares := [sent / due for sent, due in frames if sent + ends < LEAST_SHARE_SENT * due]:
        yield (
            f"the detector was short of CPU, and for a time sent only {min(shares):.0%} of the "
            f"frames that were due: {advice}"
        )
    # Daemons that fill every core are stopped in turns, which ends sessions but costs few frames.
    elif shares := [used / had for used, had in cpu if 0 < MOST_SHARE_OF_CORES * had < used]:
        yield (
            f"the detector was short of CPU, and for a time took {min(1, max(shares)):.0%} of all "
            f"the machine's cores: {advice}"
        )


def _lagging_relay(record: Record) -> Iterator[str]:
    """The relay stands for a cable, so not even a `cpu` fault excuses it."""
    by_delay: dict[int, list[journal.Lag]] = defaultdict(list)
    for lag in record.all(journal.Lag):
        if -record.trial.warmup_ns <= lag.start_ns < record.end_ns:
            by_delay[lag.delay_ns].append(lag)
    found: list[tuple[float, float]] = []
    for delay_ns, lags in by_delay.items():
        limit_us = _lag_limit_ns(delay_ns) / 1000
        spells = _spells(
            [lag.t_ns for lag in lags],
            [sum(frames for late_us, frames in lag.late_us if late_us >= limit_us) for lag in lags],
            [sum(frames for _, frames in lag.late_us) for lag in lags],
        )
        found += [(late / every, limit_us) for late, every in spells if late >= FEWEST_LATE_FRAMES]
    share, limit_us = max(found, default=(0, 0))
    if share > MOST_SHARE_LATE:
        yield (
            f"the delay relay lagged, and for a time delivered {share:.0%} of its frames "
            f"{limit_us / 1000:g} ms or more late: run as root on an idle machine, use a kernel "
            "with sch_netem, or lower topology.rate"
        )


def _lag_limit_ns(delay_ns: int) -> float:
    """How late a frame may be: a millisecond, but less on a short cable and more on a long one."""
    return _MS_NS / 2 if 0 < delay_ns < _MS_NS else max(_MS_NS, delay_ns / 5)


def _is_in_trial(record: Record, from_ns: int, to_ns: int) -> bool:
    """Whether most of this period lies between the warm-up's start and the trial's end."""
    return -record.trial.warmup_ns <= (from_ns + to_ns) / 2 <= record.end_ns


def _spells(
    times_ns: Sequence[int], parts: Sequence[int], wholes: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """The sums of two series of counts over each two seconds, or over all if they span less."""
    part_sums, whole_sums = (list(accumulate(counts, initial=0)) for counts in (parts, wholes))
    for last, t_ns in enumerate(times_ns, 1):
        first = bisect_right(times_ns, t_ns - _SPELL_NS)
        if last == len(times_ns) or times_ns[last] >= times_ns[0] + _SPELL_NS:
            yield part_sums[last] - part_sums[first], whole_sums[last] - whole_sums[first]


def _unsound_job(record: Record, meters: Meters, impact: Impact) -> Iterator[str]:
    ends = (e for e in record.within(journal.Job) if e.job == impact.job and e.state == "end")
    if any(end.reason for end in ends):
        yield "the job finished before the trial did: give it more steps"
    base = impact.baseline
    if base is None and any(step.finished and not step.length_ns for step in impact.steps):
        yield "the steps were printed in bursts, so they cannot be timed: flush after each"
        return
    disturbed = any(
        verdict.state == "down" and -record.trial.warmup_ns <= verdict.t_ns < 0
        for verdict in record.all(journal.Verdict)
    )
    too_few = base is None or len(base.lengths_ns) < FEWEST_BASELINE_STEPS
    no_baseline = f"the warm-up held fewer than {FEWEST_BASELINE_STEPS} steps"
    busiest = _fullness_if_cpu_bound(record, meters, impact)
    if busiest is not None and not (disturbed and _alarms_explain(busiest, record, impact)):
        yield (
            f"the CPU and not the links set the pace, so the busiest link was {busiest:.0%} full"
            f"{f' and {no_baseline}' if too_few else ''}: "
            "lower topology.rate, raise workload.size, or use fewer hosts"
        )
    elif too_few and not disturbed:
        yield f"{no_baseline}, so there is no baseline: lengthen warmup"
    if base and not (too_few or disturbed or _shares_a_link(record.trial, impact.job)):
        low, _, high = statistics.quantiles(base.lengths_ns, method="inclusive")
        if (spread := (high - low) / base.median_ns) > WIDEST_BASELINE_SPREAD:
            yield (
                f"the baseline was unsteady, and the middle half of its steps spans {spread:.0%} "
                "of one: use an idle machine, lower topology.rate, or lengthen warmup"
            )
        elif (later_ns := _later_step_ns(record, impact)) < LEAST_LATER_STEP * base.median_ns:
            yield (
                f"the baseline was {base.median_ns / later_ns - 1:.0%} slower than the steps after "
                "it, which would flatter the job: use an idle machine, or lengthen warmup"
            )


def _later_step_ns(record: Record, impact: Impact) -> float:
    """The median step after the warm-up, or infinity if it cannot be held against the baseline.

    A user's program may change its pace, and so may a job that has regrouped or has company.
    """
    if impact.ideal_step_ns is None or len(record.trial.jobs) > 1:
        return math.inf
    until_ns = min((it.t_ns for it in record.within(journal.Restore)), default=record.end_ns)
    lengths_ns = [s.length_ns for s in impact.steps if s.finished and 0 < s.end_ns <= until_ns]
    is_enough = len(lengths_ns) >= FEWEST_BASELINE_STEPS and sum(lengths_ns) >= LEAST_LATER_NS
    return statistics.median(lengths_ns) if is_enough else math.inf


def _fullness_if_cpu_bound(record: Record, meters: Meters, impact: Impact) -> float | None:
    """How full the job's busiest link was in the warm-up, if only the CPU can have held it back."""
    trial = record.trial
    if impact.ideal_step_ns is None:  # a user's program need not fill any link
        return None
    if any(step.fate in ("died", "restarted") and step.end_ns <= 0 for step in impact.steps):
        return None
    # If no whole step fell within the warm-up, then a step takes at least half of it.
    step_ns = impact.baseline.median_ns if impact.baseline else trial.warmup_ns / 2
    # Compute time, and links with a standing delay, can set the pace without a link being full.
    waits = trial.longest_delay_ns or "compute_ns" in trial.jobs[impact.job]
    if waits and impact.ideal_step_ns >= LEAST_UTILISATION * step_ns:
        return None
    busiest = meters.busiest_in_warmup(impact.job)
    return busiest if busiest is not None and busiest < LEAST_UTILISATION else None


def _alarms_explain(busiest: float, record: Record, impact: Impact) -> bool:
    """Whether false alarms may be why the links were so empty in the warm-up.

    They are not, if the steps that met no alarm and no fault were too slow to fill the links too.
    """
    first_fault_ns = min((fault.onset_ns for fault in record.injections), default=record.end_ns)
    alarms: list[tuple[int, float]] = []
    up_ns: dict[tuple[str, str], int] = {}
    for verdict in reversed(record.all(journal.Verdict)):
        if verdict.state == "up":
            up_ns[verdict.node, verdict.link] = verdict.t_ns
        elif verdict.t_ns < first_fault_ns:
            alarms.append((verdict.t_ns, up_ns.get((verdict.node, verdict.link), math.inf)))
    early = (step for step in impact.steps if step.finished and step.end_ns <= first_fault_ns)
    calm = (s for s in early if not any(a < s.end_ns and s.start_ns < b for a, b in alarms))
    calm_ns = [step.length_ns for step in islice(calm, FEWEST_BASELINE_STEPS)]
    if len(calm_ns) < FEWEST_BASELINE_STEPS:
        return True
    warmup_ns = [
        s.length_ns for s in impact.steps if s.start_ns < 0 and s.end_ns > -record.trial.warmup_ns
    ]
    return busiest * max(warmup_ns, default=0) >= LEAST_UTILISATION * min(calm_ns)


def _shares_a_link(trial: journal.Trial, job: str) -> bool:
    own = set(trial.job_links.get(job, ()))
    return any(own.intersection(links) for name, links in trial.job_links.items() if name != job)
