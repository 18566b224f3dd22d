"""One trial's timeline, compressed for report.html, which unpacks only the trial that it shows."""

import base64
import gzip
import json
import math
from typing import Any

from testbed import journal
from testbed.analysis.job.steps import JobStep, job_steps
from testbed.analysis.network.timeline import state_spans
from testbed.analysis.record import Record
from testbed.report.layout import node_names

_MAX_STEPS, _STEPS_OF_A_RUN = 1000, 100
_MAX_VIEWS = 20_000  # more would not be legible, and a browser would take long to draw them


def packed(record: Record) -> str | None:
    """Gzipped JSON in base64, with times in microseconds. None if there are too many events."""
    nodes = node_names(record.trial)
    views = len(record.all(journal.View)) + sum(len(it.nodes) for it in record.all(journal.Wave))
    if max(views, len(record.injections) * len(nodes)) > _MAX_VIEWS:
        return None
    node_number = {name: index for index, name in enumerate(nodes)}
    link_number = {name: index for index, name in enumerate(record.trial.links)}
    data = {
        "start": -record.trial.warmup_ns // 1000,
        "end": record.end_ns // 1000,
        "faults": [
            [
                describe_fault(f.start),
                f.onset_ns // 1000,
                int(min(f.repair_ns, record.end_ns)) // 1000,
            ]
            for f in record.injections
        ],
        "stretches": [
            (node_number.get(node or ""), link_number.get(link or ""), state, *_span(start, end))
            for node, link, state, start, end in state_spans(record)
        ],
        "jobs": {job: _steps(job_steps(record, job)) for job in record.trial.jobs},
    }
    text = json.dumps(data, separators=(",", ":"), check_circular=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def describe_fault(fault: journal.Fault) -> str:
    words = " ".join(filter(None, (fault.kind, fault.target))) or " ".join(fault.links)
    return f"{words} ({fault.mode})" if fault.mode else words


def _span(start_ns: int, end_ns: int) -> tuple[int, int]:
    """A span's start and length, in microseconds."""
    return start_ns // 1000, end_ns // 1000 - start_ns // 1000


def _steps(steps: list[JobStep]) -> dict[str, Any]:
    """A long run is thinned to the longest step of each batch, so that no stall is lost."""
    size = max(1, math.ceil(len(steps) / _MAX_STEPS))
    if size > 1:
        batches = (steps[first : first + size] for first in range(0, len(steps), size))
        steps = [max(it, key=lambda step: (not step.finished, step.length_ns)) for it in batches]
    return {
        "few": size,
        "steps": [
            (*_span(s.start_ns, s.end_ns), s.fate) for step in steps for s in _one_by_one(step)
        ],
    }


def _one_by_one(step: JobStep) -> list[JobStep]:
    """A run of equal steps is drawn by a few of them, spread over it."""
    if step.repeats == 1:
        return [step]
    stride = math.ceil(step.repeats / _STEPS_OF_A_RUN)
    starts_ns = (step.start_ns + n * step.length_ns for n in range(0, step.repeats, stride))
    return [step._replace(start_ns=ns, end_ns=ns + step.length_ns, repeats=1) for ns in starts_ns]
