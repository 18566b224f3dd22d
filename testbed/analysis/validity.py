"""The lab judges itself: the reasons, if any, not to trust a trial.

Only the lab's own failings count. Nothing after time zero does but the injector's punctuality,
and a warm-up that the detector's false alarms disturbed is that detector's bad showing. Jobs that
share a link unsteady each other, which is the fabric's doing and not the lab's.
"""

import statistics
from collections.abc import Iterator

from testbed import journal
from testbed.analysis.impact import Impact
from testbed.analysis.meters import Meters
from testbed.analysis.record import Record
from testbed.analysis.steps import FEWEST_BASELINE_STEPS

MEDIAN_LATE_MS = 1
WORST_LATE_MS = 25
WIDEST_BASELINE_SPREAD = 0.25
LEAST_UTILISATION = 0.7


def doubts(record: Record, meters: Meters, impact: Impact | None) -> Iterator[str]:
    if late_ms := [fault.late_ns / 1e6 for fault in _without_load(record)]:
        median, worst = statistics.median(late_ms), max(late_ms)
        if median > MEDIAN_LATE_MS or worst > WORST_LATE_MS:
            yield f"injections were late: {median:.1f} ms at the median, {worst:.1f} ms at worst"
    false_start = any(
        verdict.state == "down" and -record.trial.warmup_ns <= verdict.t_ns < 0
        for verdict in record.all(journal.Verdict)
    )
    if impact is None or false_start:
        return
    ends = (e for e in record.within(journal.Job) if e.job == impact.job and e.state == "end")
    if any(end.reason for end in ends):
        yield "the job finished before the trial did: give it more steps"
    base = impact.baseline
    if base is None and any(step.finished and not step.length_ns for step in impact.steps):
        yield "the steps were printed in bursts, so they cannot be timed: flush after each"
        return
    if base is None or len(base.lengths_ns) < FEWEST_BASELINE_STEPS:
        yield f"the warm-up held fewer than {FEWEST_BASELINE_STEPS} steps, so there is no baseline"
        return
    low, _, high = statistics.quantiles(base.lengths_ns, method="inclusive")
    spread = (high - low) / base.median_ns
    if spread > WIDEST_BASELINE_SPREAD and not _shares_a_link(record.trial, impact.job):
        yield f"the baseline was unsteady: the middle half of its steps spans {spread:.0%} of one"
    if impact.ideal_step_ns is None:  # a user's program need not fill any link
        return
    # Compute time, and links with a standing delay, can set the pace without a link being full.
    waits = record.trial.longest_delay_ns or "compute_ns" in record.trial.jobs[impact.job]
    paced_by_waits = waits and impact.ideal_step_ns >= LEAST_UTILISATION * base.median_ns
    busiest = meters.busiest_in_warmup(impact.job)
    if busiest is not None and busiest < LEAST_UTILISATION and not paced_by_waits:
        yield (
            f"the CPU and not the links set the pace: the busiest link was {busiest:.0%} full; "
            "lower topology.rate or raise workload.size"
        )


def _shares_a_link(trial: journal.Trial, job: str) -> bool:
    own = set(trial.job_links.get(job, ()))
    return any(own.intersection(links) for name, links in trial.job_links.items() if name != job)


def _without_load(record: Record) -> Iterator[journal.Fault]:
    """The changes that no load of the campaign's own can have delayed."""
    loads = 0
    for fault in record.all(journal.Fault):
        if not loads:
            yield fault
        if fault.kind in ("cpu", "saturate", "incast", "elephant"):
            loads += 1 if fault.phase == "start" else -1
