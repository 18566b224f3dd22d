"""The findings as the data that `--json` prints."""

from typing import Any

from testbed.faults.traces.events import JobEvent
from testbed.faults.traces.window import date_of
from testbed.incident.cause import Fit
from testbed.incident.evidence import Evidence, LinkFault
from testbed.incident.findings import Findings
from testbed.incident.replay import Replay
from testbed.incident.setup import RETRY_KEY, TIMEOUT_KEY, WATCHDOG_KEY
from testbed.incident.timeline import Row
from testbed.spec.units import S


def as_json(found: Findings, rows: list[Row]) -> dict[str, Any]:
    evidence, budget, sources = found.evidence, found.setup.budget, found.setup.sources
    settings = (
        ("ib_timeout", budget.ib_timeout, TIMEOUT_KEY),
        ("ib_retry_cnt", budget.ib_retry_cnt, RETRY_KEY),
        ("watchdog_s", budget.watchdog_ns / S, WATCHDOG_KEY),
    )
    error = found.failure.error if found.failure else found.finished
    ended = "died" if found.failure else "finished" if found.finished else "unknown"
    return {
        "cause": _cause(found),
        "job": {"outcome": ended, "event": error and _event(error, evidence)},
        "other_failures": [
            _event(it.error, evidence) for it in found.failures if it is not found.failure
        ],
        "settings": {
            name: {"value": value, "source": sources[key].words, "assumed": sources[key].is_assumed}
            for name, value, key in settings
        },
        "replay": found.replay and _replay(found.replay, evidence),
        "agreement": _agreement(found),
        "saved_by": _saved_by(found),
        "timeline": [_row(row, evidence) for row in rows],
    }


def _cause(found: Findings) -> dict[str, Any] | None:
    if not (cause := found.cause):
        return None
    return {
        "link": cause.fault.link and cause.fault.link.name,
        "place": cause.fault.place,
        "device": cause.device and cause.device.node,
        "confirmed": found.is_confirmed,
        **_fault(cause.fault, found.evidence),
        "outages": [_fault(it, found.evidence) for it in cause.burst],
    }


def _agreement(found: Findings) -> dict[str, Any]:
    cause, failure, late_s = found.cause, found.failure, None
    if cause and failure and found.replay and failure.error.timing == "exact":
        deaths = found.replay.deaths_on(cause.links)
        lates_s = ((failure.error.t_ns - (it.died_ns or 0)) / S for it in deaths)
        late_s = min(lates_s, key=abs, default=None)
    return {
        "verdict": found.agreement,
        "logged_after_replay_s": late_s,
        "implied_ib_timeout": cause.ib_timeout if cause and cause.fit <= Fit.OTHER_BUDGET else None,
        "explanation": found.explanation and _replay(found.explanation, found.evidence),
    }


def _saved_by(found: Findings) -> dict[str, Any] | None:
    if not (remedies := found.remedies):
        return None
    timeout, replays = remedies.timeout, found.replayer.replays if found.replayer else []
    tried = replays[replays.index(remedies.fatal) + 1 :]
    return {
        "ib_timeout": timeout and timeout.budget.ib_timeout,
        "ib_retry_cnt": timeout and timeout.budget.ib_retry_cnt,
        "stall_s": timeout and timeout.stall_ns / S,
        "margin_s": _seconds(remedies.margin_ns),
        "others": [it.title for it in remedies.others if not it.deaths],
        "tried": [_replay(it, found.evidence) for it in tried],
    }


def _replay(replay: Replay, evidence: Evidence) -> dict[str, Any]:
    deaths = len(replay.deaths)
    return {
        "title": replay.title,
        "set": list(replay.changes),
        "outcome": "died" if deaths == len(replay.fates) else "mixed" if deaths else "survived",
        "seeds": [
            {
                "seed": it.seed,
                "ending": it.ending,
                "reason": it.reason,
                "died": None if it.died_ns is None else _time(it.died_ns, evidence),
                "stall_s": it.stall_ns / S if it.died_ns is None else None,
            }
            for it in replay.fates
        ],
    }


def _row(row: Row, evidence: Evidence) -> dict[str, Any]:
    return _time(row.t_ns if row.is_timed else None, evidence) | {
        "kind": row.kind,
        "place": row.place,
        "what": row.what,
        "duration_s": _seconds(row.length_ns),
        "role": row.role,
        "lines": [_line(line, evidence) for line in row.lines],
    }


def _fault(fault: LinkFault, evidence: Evidence) -> dict[str, Any]:
    outage = fault.outage
    return _time(fault.start_ns, evidence) | {
        "duration_s": _seconds(fault.length_ns),
        "up_unlogged": outage.up_unlogged,
        "seen_by": outage.seen_by,
        "lines": [_line(line, evidence) for line in (outage.line, *outage.also_on)],
    }


def _event(event: JobEvent, evidence: Evidence) -> dict[str, Any]:
    when = _time(None if event.timing == "unknown" else event.t_ns, evidence)
    what = {"timing": event.timing, "kind": event.kind, "node": event.node}
    return when | what | _line(event.line, evidence)


def _time(t_ns: int | None, evidence: Evidence) -> dict[str, Any]:
    """A date with no year is written as `--12-22T03:14:07`, so that none is made up."""
    date = None if t_ns is None else date_of(t_ns, evidence.record)
    text = date and date.isoformat(timespec="microseconds")
    if text and not evidence.record.has_year:
        text = f"-{text[4:]}"
    return {"time": text, "t_s": _seconds(t_ns)}


def _line(line: int, evidence: Evidence) -> dict[str, Any]:
    return dict(zip(("file", "line"), evidence.record.where(line), strict=True))


def _seconds(ns: int | None) -> float | None:
    return None if ns is None else ns / S
