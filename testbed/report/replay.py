"""One trial's timeline, packed for the page, which unpacks only the one that is looked at."""

import base64
import gzip
import json
import math
from typing import Any

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.steps import JobStep, job_steps
from testbed.analysis.timeline import stretches
from testbed.report.drawing import node_names

_MOST_STEPS = 1000
_MOST_VIEWS = 20_000  # more would not be legible, and a browser would take long to draw them


def packed(record: Record) -> str | None:
    """JSON in gzip in base64, with times in microseconds. None for a trial that is too eventful."""
    nodes = node_names(record.trial)
    if max(len(record.all(journal.View)), len(record.injections) * len(nodes)) > _MOST_VIEWS:
        return None
    node_number = {name: index for index, name in enumerate(nodes)}
    link_number = {name: index for index, name in enumerate(record.trial.links)}
    data = {
        "start": -record.trial.warmup_ns // 1000,
        "end": record.end_ns // 1000,
        "faults": [
            [describe(f.start), f.onset_ns // 1000, int(min(f.repair_ns, record.end_ns)) // 1000]
            for f in record.injections
        ],
        "stretches": [
            [node_number.get(s.node or ""), link_number.get(s.link or ""), s.state, *_span(s)]
            for s in stretches(record)
        ],
        "jobs": {job: _steps(job_steps(record, job)) for job in record.trial.jobs},
    }
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def describe(fault: journal.Fault) -> str:
    words = " ".join(filter(None, (fault.kind, fault.target))) or " ".join(fault.links)
    return f"{words} ({fault.mode})" if fault.mode else words


def _span(one: Any) -> tuple[int, int]:
    """Its start, and its length."""
    return one.start_ns // 1000, one.end_ns // 1000 - one.start_ns // 1000


def _steps(steps: list[JobStep]) -> dict[str, Any]:
    """Of very many, the longest of every few stands for them, so that no stall is lost."""
    few = max(1, math.ceil(len(steps) / _MOST_STEPS))
    lots = (steps[first : first + few] for first in range(0, len(steps), few))
    shown = [max(lot, key=lambda step: (not step.finished, step.length_ns)) for lot in lots]
    return {"few": few, "steps": [[*_span(step), step.fate] for step in shown]}
