"""Replays a fatal incident with each change that might have saved the job."""

from dataclasses import dataclass, field
from itertools import compress

from testbed.detect.kinds.heartbeat import Heartbeat
from testbed.incident.cause import Cause, Suspects, bursts, span_ns
from testbed.incident.evidence import LinkFault
from testbed.incident.replay import Replay, Replayer
from testbed.incident.schedule import WHOLE_NS
from testbed.incident.setup import RETRY_KEY, TIMEOUT_KEY, WATCHDOG_KEY, Budget
from testbed.spec.retries import MOST_RETRIES, NCCL_DEFAULTS
from testbed.spec.units import MS, S

_FAST_BFD = "detectors={kind: heartbeat, name: fast-bfd, interval: 50ms, multiplier: 3}"
_FAST_BFD_NS = 150 * MS
_SOON_NS = 3600 * S
_MINUTE_NS = 60 * S
FAST_BFD = "BFD at 50 ms × 3"
REROUTE = "routes that avoid a dead link"
NCCL_FAILOVER = "NCCL's port failover"
FAILOVER = "a host that fails over at once"


@dataclass
class Remedies:
    fatal: Replay
    """The replay that they change."""
    timeout: Replay | None = None
    """With the least NCCL_IB_TIMEOUT that saves the job."""
    margin_ns: int | None = None
    lucky: Replay | None = None
    """With a lower one, which survived only because a retry fell between two outages."""
    too_short: Replay | None = None
    """With the longest one under which the job still died."""
    is_cautious: bool = False
    """A lower timeout was passed over, since a session may notice the fault too late for it."""
    next_killer: LinkFault | None = None
    """A later outage, which no replay plays, that outlasts the recommended timeout too."""
    others: list[Replay] = field(default_factory=list)


def find_remedies(replayer: Replayer, fatal: Replay, cause: Cause, suspects: Suspects) -> Remedies:
    """A change saves the job only if it does on every seed."""
    remedies = Remedies(fatal)
    if not cause.fault.outage.up_unlogged:
        _try_timeouts(remedies, replayer, cause, suspects)
        if remedies.timeout:
            remedies.next_killer = _next_killer(remedies.timeout.budget, replayer, cause, suspects)
        elif budget := _with_longer_watchdog(fatal.budget, cause, suspects):
            remedies.others.append(_with_budget(replayer, fatal, budget))
    for title, change in _other_changes(fatal).items():
        remedies.others.append(replayer.run(title, [*fatal.changes, change], fatal))
    return remedies


def _try_timeouts(remedies: Remedies, replayer: Replayer, cause: Cause, suspects: Suspects) -> None:
    played = {it.fault for it in replayer.schedule.played if it.length_ns}
    budgets, is_access = _longer_budgets(remedies.fatal.budget), suspects.is_access(cause.fault)
    if is_access:  # only the longest of those that the outage itself outlasts is worth a replay
        outlasted = sum(it.survives_ns < span_ns([cause.fault]) for it in budgets)
        budgets = budgets[max(0, outlasted - 1) :]
    else:
        unnoticed_ns = min(cause.fault.unnoticed_ns, span_ns([cause.fault]))
        is_sure = [it.survives_ns > unnoticed_ns for it in budgets]
        remedies.is_cautious = not all(is_sure)
        budgets = list(compress(budgets, is_sure))
    for budget in budgets:
        # These are whole, though a replay may have only the first of a long burst's outages.
        met = [it for it in bursts(suspects.faults, budget.timeout_ns) if played.intersection(it)]
        on_nics_ns = (suspects.known_span_ns(it) for it in met if suspects.is_access(it[0]))
        spare_ns = budget.survives_ns - max(on_nics_ns, default=0) if is_access else None
        needs_luck = spare_ns is not None and spare_ns < 0
        if needs_luck and remedies.lucky:
            continue
        replay = _with_budget(replayer, remedies.fatal, budget)
        if replay.deaths:
            remedies.too_short = replay
        elif needs_luck:
            remedies.lucky = replay
        else:
            last = [next(filter(played.__contains__, reversed(it))) for it in met]
            remedies.timeout, remedies.margin_ns = (
                replay,
                replayer.margin_ns(replay, last, spare_ns),
            )
            return


def _next_killer(
    budget: Budget, replayer: Replayer, cause: Cause, suspects: Suspects
) -> LinkFault | None:
    played = {it.fault for it in replayer.schedule.played}
    later = (
        it
        for it in filter(suspects.is_access, suspects.faults)
        if 0 < it.start_ns - cause.fault.start_ns < _SOON_NS and not (it.is_shut or it in played)
    )
    return next((it for it in later if suspects.known_span_ns([it]) > budget.survives_ns), None)


def _with_longer_watchdog(own: Budget, cause: Cause, suspects: Suspects) -> Budget | None:
    """The least timeout that outlasts the cause's outages, under a watchdog that lets it."""
    on_link = [it for it in suspects.faults if it.link in cause.links]
    for ib_timeout in range(own.ib_timeout if 0 < own.ib_timeout < 32 else min(NCCL_DEFAULTS), 32):
        budget = own._replace(ib_timeout=ib_timeout, ib_retry_cnt=MOST_RETRIES)
        met = (it for it in bursts(on_link, budget.timeout_ns) if cause.fault in it)
        if (lasted_ns := span_ns(next(met))) > WHOLE_NS:
            break
        if lasted_ns < MOST_RETRIES * budget.timeout_ns:
            minutes = (MOST_RETRIES + 1) * budget.timeout_ns // _MINUTE_NS + 1
            longer = budget._replace(watchdog_ns=minutes * _MINUTE_NS)
            return longer if longer.watchdog_ns > own.watchdog_ns else None
    return None


def _with_budget(replayer: Replayer, fatal: Replay, budget: Budget) -> Replay:
    changes: dict[str, object] = {TIMEOUT_KEY: budget.ib_timeout}
    title = f"NCCL_IB_TIMEOUT={budget.ib_timeout}"
    if budget.ib_retry_cnt != fatal.budget.ib_retry_cnt:
        changes[RETRY_KEY] = budget.ib_retry_cnt
        title += f" with NCCL_IB_RETRY_CNT={budget.ib_retry_cnt}"
    if budget.watchdog_ns != fatal.budget.watchdog_ns:
        changes[WATCHDOG_KEY] = f"{budget.watchdog_ns // _MINUTE_NS}min"
        title += f" and a watchdog of {budget.watchdog_ns // _MINUTE_NS} min"
    kept = [it for it in fatal.changes if it.partition("=")[0] not in changes]
    return replayer.run(title, [*kept, *(f"{key}={it}" for key, it in changes.items())], fatal)


def _longer_budgets(own: Budget) -> list[Budget]:
    """Those with all the retries, up to the first that only the watchdog would end."""
    first = own.ib_timeout + (own.ib_retry_cnt == MOST_RETRIES)
    if not 0 < own.ib_timeout < 32:  # it had no timer, so nothing was ever resent
        first = min(NCCL_DEFAULTS)
    budgets = []
    for ib_timeout in range(first, 32):
        budget = own._replace(ib_timeout=ib_timeout, ib_retry_cnt=MOST_RETRIES)
        if budget.timeout_ns >= own.watchdog_ns:
            break
        budgets.append(budget)
        if budget.survives_ns >= own.watchdog_ns:
            break
    return budgets


def _other_changes(fatal: Replay) -> dict[str, str]:
    detector, (response,) = fatal.campaign.detectors[0], fatal.campaign.responses
    if response == "none":  # every other change would bring rerouting with it
        return {REROUTE: "responses=reroute"}
    is_slow = detector.kind in ("none", "carrier") or (
        isinstance(detector, Heartbeat) and detector.interval * detector.multiplier > _FAST_BFD_NS
    )
    worth_trying = (
        (FAST_BFD, _FAST_BFD, is_slow),
        (NCCL_FAILOVER, "responses=nccl-failover", response not in ("nccl-failover", "failover")),
        (FAILOVER, "responses=failover", response != "failover"),
    )
    return {title: change for title, change, is_new in worth_trying if is_new}
