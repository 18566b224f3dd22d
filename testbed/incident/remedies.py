"""Replays a fatal incident with each change that might have saved the job."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from testbed.detect.kinds.heartbeat import Heartbeat
from testbed.incident.cause import Cause, bursts, span_ns
from testbed.incident.evidence import LinkFault
from testbed.incident.replay import Replay, Replayer
from testbed.incident.setup import RETRY_KEY, TIMEOUT_KEY, Budget
from testbed.spec.retries import MOST_RETRIES, NCCL_DEFAULTS
from testbed.spec.units import MS

_FAST_BFD = "detectors={kind: heartbeat, name: fast-bfd, interval: 50ms, multiplier: 3}"
_FAST_BFD_NS = 150 * MS
FAST_BFD = "BFD at 50 ms × 3"
REROUTE = "routes that avoid a dead link"
NCCL_FAILOVER = "NCCL's port failover"
FAILOVER = "a host that fails over at once"


class Timeout(NamedTuple):
    """The least NCCL_IB_TIMEOUT that saves the job."""

    replay: Replay
    margin_ns: int | None
    lucky: Replay | None
    """A lower one that survived only because a retry fell between two outages."""


@dataclass(frozen=True)
class Remedies:
    fatal: Replay
    """The replay that they change."""
    timeout: Timeout | None
    longest: Replay | None
    """If no timeout saves the job, the longest that was tried."""
    others: list[Replay]


def find_remedies(replayer: Replayer, fatal: Replay, cause: Cause, *, is_access: bool) -> Remedies:
    """A change saves the job only if it does on every seed."""
    timeout, longest = None, None
    if not cause.fault.outage.up_unlogged:
        timeout, longest = _least_timeout(replayer, fatal, cause, is_access=is_access)
    others = [
        replayer.run(title, [*fatal.changes, change], fatal)
        for title, change in _other_changes(fatal).items()
    ]
    return Remedies(fatal, timeout, longest, others)


def _least_timeout(
    replayer: Replayer, fatal: Replay, cause: Cause, *, is_access: bool
) -> tuple[Timeout | None, Replay | None]:
    own, lucky, replay = fatal.budget, None, None
    faults = [it.fault for it in replayer.schedule.played if it.link in cause.links]
    budgets = _longer_budgets(own)
    if is_access:  # only the longest of those that the outage itself outlasts is worth a replay
        outlasted = sum(it.survives_ns < span_ns([cause.fault]) for it in budgets)
        budgets = budgets[max(0, outlasted - 1) :]
    for budget in budgets:
        changes = {TIMEOUT_KEY: budget.ib_timeout}
        title = f"NCCL_IB_TIMEOUT={budget.ib_timeout}"
        if own.ib_retry_cnt != budget.ib_retry_cnt:
            changes[RETRY_KEY] = budget.ib_retry_cnt
            title += f", NCCL_IB_RETRY_CNT={budget.ib_retry_cnt}"
        kept = [it for it in fatal.changes if it.partition("=")[0] not in changes]
        replay = replayer.run(title, [*kept, *(f"{k}={v}" for k, v in changes.items())], fatal)
        if replay.deaths:
            continue
        longest = max(bursts(faults, budget.timeout_ns), key=span_ns)
        if is_access and budget.survives_ns < span_ns(longest) < inf and budget != budgets[-1]:
            lucky = lucky or replay
            continue
        return Timeout(replay, replayer.margin_ns(replay, _last_of(cause, longest)), lucky), None
    return None, replay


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


def _last_of(cause: Cause, longest: Sequence[LinkFault]) -> set[LinkFault]:
    """The faults whose ends decide the margin."""
    return {longest[-1], *(cause.device.faults if cause.device else ())}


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
