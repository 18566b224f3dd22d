"""Says which setting would have saved the job, and at what price."""

from collections.abc import Iterator

from testbed.incident.cause import Cause, bursts, span_ns
from testbed.incident.findings import Findings
from testbed.incident.remedies import FAILOVER, NCCL_FAILOVER, Remedies
from testbed.incident.replay import Replay
from testbed.incident.timeline import how_long
from testbed.search.wording import sentences
from testbed.spec.units import S
from testbed.text.durations import format_duration
from testbed.text.tables import TextTable
from testbed.text.wording import counted, join

_SESSION_RETURNS_NS = 300 * S


def remedy_text(found: Findings) -> str:
    remedies, cause = found.remedies, found.cause
    if not (remedies and cause):
        if found.failure:
            return "No setting can be named, since no replay dies as the real job did."
        return (
            sentences("Nothing needed saving in the replay.", _closest(found))
            if found.replay
            else ""
        )
    given = (
        f"This is for the second replay, with {remedies.fatal.title}."
        if found.explanation
        else None
    )
    if remedies.timeout:
        timeout = sentences(*_timeout(remedies.timeout, remedies, cause, found))
    else:
        timeout = _no_timeout(remedies, cause, found)
    caveat = None
    if cause.device and found.evidence.fabric.is_host(cause.device.node):
        caveat = (
            f"If {cause.device.node} itself went down, no setting helps. If only its links did:"
        )
    return sentences(given, caveat, timeout, *_others(remedies))


def _closest(found: Findings) -> str | None:
    """How near the worst of the replayed outages of a NIC came to killing the job."""
    played = [it.fault for it in found.replayer.schedule.played] if found.replayer else []
    budget, suspects = found.setup.budget, found.suspects
    timed = (it for it in played if suspects.is_access(it) and it.length_ns)
    lasted_ns = max(map(span_ns, bursts(timed, budget.timeout_ns)), default=0)
    if not 0 < lasted_ns < budget.survives_ns:
        return None
    return (
        f"A NIC's worst outage, of {format_duration(lasted_ns)}, left "
        f"{format_duration(budget.survives_ns - lasted_ns)} of the budget."
    )


def replays_table(found: Findings) -> TextTable:
    rows = []
    for replay in found.replayer.replays if found.replayer else ():
        deaths, seeds = len(replay.deaths), len(replay.fates)
        is_remedy = replay not in (found.replay, found.explanation)
        title = replay.title
        if replay is found.replay:
            title = f"NCCL_IB_TIMEOUT={replay.budget.ib_timeout}, the first replay"
        fate = f"survived on {seeds} of {counted(seeds, 'seed')}"
        if deaths:
            fate = "died" if is_remedy else f"died on {deaths} of {counted(seeds, 'seed')}"
        stall = "-" if deaths else format_duration(replay.stall_ns)
        rows.append([title, format_duration(replay.budget.survives_ns), stall, fate])
    return TextTable("Replays", ["replay", "budget", "stall", "the job"], rows)


def _timeout(replay: Replay, remedies: Remedies, cause: Cause, found: Findings) -> Iterator[str]:
    margin_ns, surely = remedies.margin_ns, "surely " * bool(remedies.lucky or remedies.is_cautious)
    yield (
        f"{replay.title} is the least that would {surely}have saved it, "
        f"after a stall of {format_duration(replay.stall_ns)}."
    )
    timeout_ns = replay.budget.timeout_ns
    unnoticed_ns = 0 if found.suspects.is_access(cause.fault) else cause.fault.unnoticed_ns
    slowest_ns = -(-unnoticed_ns // timeout_ns) * timeout_ns
    if slowest_ns > replay.stall_ns + timeout_ns / 2:
        yield f"The stall is {format_duration(slowest_ns)} if the session is as slow as it may be."
    if remedies.lucky:
        yield f"{remedies.lucky.title} survives only because a retry falls between two outages."
    if margin_ns is None:
        yield "The fault could have lasted any longer, since the traffic finds another path."
    else:
        yield f"The outage could have lasted {format_duration(margin_ns)} longer."
        if (late_ns := _session_late_ns(cause, found)) > 0:
            enough = "is within that" if late_ns <= margin_ns else "would need a longer timeout"
            yield (
                f"BGP came back {format_duration(late_ns)} after the link, which {enough} if the "
                "NIC's routes depend on it."
            )
    if later := remedies.next_killer:
        yield (
            f"It would not have outlived {later.place}, down at "
            f"{found.evidence.clock(later.start_ns)} {how_long(later)} "
            f"({found.evidence.where(later.outage.line)}), which is not replayed."
        )
    budget, before = replay.budget, remedies.fatal.budget
    if budget.error_ns < budget.watchdog_ns:
        yield (
            f"A dead link then takes {format_duration(budget.error_ns)} to report, not "
            f"{format_duration(before.error_ns)}."
        )
    else:
        yield "A dead link is then reported only by the watchdog, which names no peer."


def _session_late_ns(cause: Cause, found: Findings) -> float:
    """How long after the cause's link its BGP session came back, if the logs say."""
    last, places = cause.burst[-1], found.evidence.places
    if last.is_silent or not found.suspects.is_access(last):
        return 0
    for change in found.evidence.record.sessions:
        if change.up and change.protocol == "bgp":
            port = places.port(change)
            if port and port.link is last.link and change.t_ns > last.end_ns:
                late_ns = change.t_ns - last.end_ns
                return late_ns if late_ns < _SESSION_RETURNS_NS else 0
    return 0


def _no_timeout(remedies: Remedies, cause: Cause, found: Findings) -> str:
    watchdog_ns = remedies.fatal.budget.watchdog_ns
    deaths = remedies.too_short.deaths if remedies.too_short else []
    last = (deaths[0].killer if deaths else None) or cause.burst[-1]
    watchdog = f"the watchdog's {format_duration(watchdog_ns)}"
    if cause.fault.outage.up_unlogged:
        return "Without the outage's end, no NCCL_IB_TIMEOUT can be said to have saved it."
    if remedies.lucky:
        return (
            f"No NCCL_IB_TIMEOUT is sure to have saved it, since the outages go on for longer than "
            f"{watchdog}. {remedies.lucky.title} survives only because a retry falls between two."
        )
    if last.length_ns is not None:
        return f"No NCCL_IB_TIMEOUT would have saved it: its stall would outlast {watchdog}."
    seen_ns = max(0, found.evidence.record.ends_ns - last.start_ns)
    told = (
        f"No NCCL_IB_TIMEOUT saves it from a link that never comes back, and {last.place} had not "
        f"when the logs end, {format_duration(seen_ns)} later."
    )
    if seen_ns < watchdog_ns:
        told += f" If it did within {watchdog}, add the log that shows it."
    return told


def _others(remedies: Remedies) -> Iterator[str]:
    for replay in (it for it in remedies.others if not it.deaths):
        note = {
            NCCL_FAILOVER: " (from NCCL 2.29.7, on merged NICs)",
            FAILOVER: " (which NCCL has no setting for)",
        }.get(replay.title, "")
        stall = format_duration(replay.stall_ns)
        yield f"With {replay.title}{note}, it survives a stall of {stall}."
    if useless := [it.title for it in remedies.others if it.deaths]:
        yield f"It still dies with {join(useless, 'or')}."
