"""Says what caused the failure, or why the logs name nothing."""

import shlex
from collections.abc import Iterator
from math import inf

from testbed.faults.traces.events import JobEvent
from testbed.incident.cause import Cause, is_timed, miss_ns, span_ns, window_ns
from testbed.incident.evidence import Evidence, LinkFault
from testbed.incident.failures import ECHO_NS, Failure
from testbed.incident.findings import Findings
from testbed.incident.timeline import how_long
from testbed.search.wording import sentences
from testbed.spec.retries import NCCL_DEFAULTS
from testbed.spec.units import S
from testbed.text.durations import format_duration
from testbed.text.wording import counted, some_of

_ZONE_STEP_NS, _ZONES_NS = 1800 * S, 26 * 3600 * S
_LONGEST_HOLD_NS = 180 * S


def cause_text(found: Findings) -> str:
    cause, failure = found.cause, found.failure
    if not failure:
        return sentences(_no_failure(found), _would_kill(cause, found) if cause else None)
    if not cause:
        lead = "The logs hold no network cause"
        if _uncabled(failure.error, found):
            lead = "No fault on the cabling's links accounts for the failure"
        what = f"{lead}. {_error(failure.error, found.evidence)}."
        return sentences(what, *_why_none(failure, found), _other_failures(found))
    lead = "The first cause is" if found.is_confirmed else "No cause is confirmed. The suspect is"
    if found.is_confirmed and not is_timed(failure.error):
        lead = "The likely first cause is"
    return sentences(
        f"{lead} {describe(cause, found.evidence, failure.error)}.",
        _error(failure.error, found.evidence, cause.fault) + ".",
        _against_budget(cause, found),
        _the_rest(cause, failure, found),
        _other_failures(found),
    )


def describe(cause: Cause, evidence: Evidence, error: JobEvent | None = None) -> str:
    """The cause as a phrase, with its times and lines."""

    def when(fault: LinkFault) -> str:
        time = f"{'about ' * fault.is_silent}{evidence.clock(fault.start_ns)}"
        if evidence.day(evidence.record.begins_ns) != evidence.day(evidence.record.ends_ns):
            time += f" on {evidence.day(fault.start_ns)}"
        return f"at {time} {how_long(fault)} ({evidence.where(fault.outage.line)})"

    fault = cause.fault
    if cause.device:
        return f"{cause.device.node}, which lost {cause.device.links} {when(fault)}"
    until_ns = max(error.t_ns, fault.start_ns) if error and is_timed(error) else inf
    first, *rest = (it for it in cause.burst if it.start_ns <= until_ns)
    did = "was shut" if first.is_shut else "went silent" if first.is_silent else "went down"
    told = f"the link {fault.place}, which {did} {when(first)}"
    if len(rest) == 1:
        return f"{told}, and again {when(rest[0])}"
    if rest:
        longest = max(rest, key=lambda it: it.end_ns - it.start_ns)
        return f"{told}, and {counted(len(rest), 'time')} more, the longest {when(longest)}"
    return told


def _error(error: JobEvent, evidence: Evidence, fault: LinkFault | None = None) -> str:
    did = {
        "retry-exceeded": f"On {error.node}, the job ran out of retries",
        "completion-error": f"On {error.node}, the job had an error completion",
        "watchdog": "The job's watchdog fired",
    }.get(error.kind, "A job failed")
    when = {"exact": "at", "by": "by", "after": "after"}.get(error.timing)
    told = f"{did} {when} {evidence.clock(error.t_ns)}" if when else f"{did} at no stated time"
    told += f" ({evidence.where(error.line)})"
    if fault and error.timing == "exact":
        onset = f"the onset at {evidence.clock(fault.start_ns)}"
        about = "about " * (fault.is_silent or evidence.is_whole_second(error.t_ns))
        return f"{told}, {about}{format_duration(error.t_ns - fault.start_ns)} after {onset}"
    return told


def _against_budget(cause: Cause, found: Findings) -> str | None:
    budget = found.explanation.budget if found.explanation else found.setup.budget
    if not found.is_confirmed or not 0 < budget.ib_timeout < 32:
        return None
    if budget.survives_ns == budget.watchdog_ns:
        return (
            f"The watchdog's {format_duration(budget.watchdog_ns)} run out before the retries of "
            f"NCCL_IB_TIMEOUT={budget.ib_timeout} do."
        )
    implied = budget != found.setup.budget
    return (
        f"At NCCL_IB_TIMEOUT={budget.ib_timeout}{', which that time implies' * implied}, a job "
        f"outlives only {format_duration(budget.survives_ns)} without a path."
    )


def _the_rest(cause: Cause, failure: Failure, found: Findings) -> str | None:
    """Why each other fault is not the cause."""
    blamed = {*cause.burst, *(cause.device.faults if cause.device else ())}
    error, ours = failure.error, set(found.suspects.faults)
    failed_ns = error.t_ns if error.timing in ("exact", "by") else inf
    played = [it.fault for it in found.replayer.schedule.played] if found.replayer else []
    meanwhile = [it for it in played if it.link not in cause.links]
    reasons: dict[str, int] = {}
    for fault in found.evidence.faults:
        if fault in blamed or fault.is_shut:
            continue
        if fault in meanwhile:
            continue
        if fault not in ours:
            reason = (
                "not on the job's links" if fault.link or fault.network else "not in the cabling"
            )
        elif fault.start_ns > failed_ns:
            reason = "after the failure"
        elif fault.end_ns < cause.fault.start_ns:
            reason = "that ended before it"
        else:
            reason = "that began too early or too late"
        reasons[reason] = reasons.get(reason, 0) + 1
    listed = ", ".join(f"{counted(number, 'fault')} {why}" for why, number in reasons.items())
    places = list(dict.fromkeys(it.place for it in meanwhile))
    also = f"Also down then, and in the replay: {some_of(places)}." if places else None
    return sentences(also, f"Ruled out: {listed}." if listed else None)


def _why_none(failure: Failure, found: Findings) -> Iterator[str]:
    error, evidence = failure.error, found.evidence
    if error.kind == "completion-error":
        yield "Its status is not 12, which a dead path gives. If another rank logged that, add it."
    if not evidence.faults:
        yield "They show no link going down. Add the logs of the switches and the hosts' kernels."
        return
    nearest = min(
        evidence.faults, key=lambda it: max(it.start_ns - error.t_ns, error.t_ns - it.end_ns)
    )
    if error.timing != "unknown":
        apart = format_duration(abs(error.t_ns - nearest.start_ns))
        where = ""
        if nearest not in found.suspects.faults:
            where = ", on a host outside the job" if nearest.link else ", not in the cabling"
            where = f", on the {nearest.network} network" if nearest.network else where
        side = "after" if nearest.start_ns > error.t_ns else "before"
        yield (
            f"The nearest fault began {apart} {side} that: {nearest.place}, {how_long(nearest)}"
            f"{where} ({evidence.where(nearest.outage.line)})."
        )
    if ports := _uncabled(error, found):
        unnamed = ", and names only some ports" * bool(evidence.fabric.invented_ports)
        yield f"The cabling lacks {some_of(ports)}{unnamed}. If that is the job's link, add it."
    if is_timed(error) and (hint := _clock_hint(error, found)):
        yield hint


def _uncabled(error: JobEvent, found: Findings) -> list[str]:
    """The ports that went down at the right time, and that the cabling has on no network."""
    earliest_ns, latest_ns = window_ns(error, found.setup.budget)
    near = (it for it in found.evidence.faults if earliest_ns <= it.start_ns <= latest_ns)
    return list(dict.fromkeys(it.place for it in near if not (it.link or it.network)))


def _clock_hint(error: JobEvent, found: Findings) -> str | None:
    """A fault that would be the cause if its device's clock, or its hold time, were another."""
    own = found.setup.budget
    budgets = [own._replace(ib_timeout=it) for it in (own.ib_timeout, *NCCL_DEFAULTS)]
    for fault in sorted(found.suspects.faults, key=lambda it: abs(it.start_ns - error.t_ns)):
        after_ns, node = error.t_ns - fault.start_ns, fault.outage.node
        if fault.outage.seen_by == "bgp" and 0 < -after_ns < _LONGEST_HOLD_NS:
            return (
                f"A hold timer ran out on {fault.place} after the error. If the hold time is over "
                f"{format_duration(found.setup.hold_ns)}, that fault came first: give --bgp-hold."
            )
        if abs(after_ns) > _ZONES_NS or not found.suspects.is_access(fault):
            continue
        zones_ns = round(after_ns / _ZONE_STEP_NS) * _ZONE_STEP_NS
        for budget in (it for it in budgets if span_ns([fault]) > it.survives_ns):
            if zones_ns and miss_ns(after_ns - zones_ns, budget) is not None:
                by_ns, why = zones_ns, "as if its log were in another zone"
            elif abs(after_ns) < ECHO_NS and node != error.node and budget.ib_timeout > 14:
                by_ns, why = round((after_ns - budget.error_ns) / S) * S, "as if it had drifted"
            else:
                continue
            by_ns += found.evidence.shifts_ns.get(node, 0)
            shift = shlex.quote(f"{node}={format_duration(by_ns, 'exact')}")
            return (
                f"The clocks may disagree: the outage of {fault.place} would fit if {node}'s clock "
                f"were {format_duration(abs(by_ns))} {'behind' if by_ns > 0 else 'ahead'}, {why}. "
                f"If so, add --shift {shift}."
            )
    return None


def _no_failure(found: Findings) -> str:
    if found.finished:
        return f"No job failed, and one finished ({found.evidence.where(found.finished.line)})."
    told = "The logs do not say how any job ended, so there is no failure to explain."
    if found.suspects.faults:
        return told
    if found.evidence.faults:
        return f"{told} None of their faults is on the job's links in this cabling."
    return f"{told} They show no link going down either."


def _would_kill(cause: Cause, found: Findings) -> str:
    return f"The fault that could have killed one is {describe(cause, found.evidence)}."


def _other_failures(found: Findings) -> str | None:
    others = [it.error for it in found.failures if it is not found.failure]
    if not others:
        return None
    times = some_of([found.evidence.stamp(it.t_ns) for it in others])
    return (
        f"The logs hold {counted(len(others), 'other failure')}, at {times}; choose one with "
        "--since and --until."
    )
