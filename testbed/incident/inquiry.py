"""The order of the work: choose the failure, find its cause, replay it, and try the remedies.

The first replay always has the settings that were given, logged or assumed. One that is changed to
fit the logs is kept apart as an explanation, and never turns a disagreement into agreement.
"""

from collections.abc import Iterable, Iterator
from math import inf
from pathlib import Path

from testbed.faults.traces.record import FaultRecord
from testbed.incident import schedule
from testbed.incident.cause import SLACK_NS, Cause, Fit, Suspects, is_timed, window_ns
from testbed.incident.evidence import Evidence, Places
from testbed.incident.failures import Failure, failures_in, is_failure
from testbed.incident.findings import Findings
from testbed.incident.nccl import Printed, of_one_run, printed_settings
from testbed.incident.reading import gather, has_only_bgp, read_logs
from testbed.incident.remedies import find_remedies
from testbed.incident.replay import Fate, Replay, Replayer
from testbed.incident.request import Request
from testbed.incident.setup import TIMEOUT_KEY, Setup, real_fabric, set_up
from testbed.search.options import OnStep
from testbed.spec.retries import NCCL_DEFAULTS
from testbed.text.wording import join

_FIRST = "the first replay"
NO_REROUTING = "responses=none"
_FAILURES_WEIGHED = 200
_HASHES_TRIED = 64
CARD_DOUBLINGS, _CARD_FLOOR = 2, 16
"""A card may wait up to four times its timeout, and some have a least timeout of their own."""


def investigate(request: Request, on_step: OnStep) -> Findings:
    topology, fabric = real_fabric(request)
    on_step("reading the logs")
    record, printed = read_logs(request), printed_settings(request.logs)

    def setup_from(lines: Iterable[Printed]) -> Setup:
        settings = {it.name: it for it in lines}
        return set_up(request, topology, fabric, settings, only_bgp=has_only_bgp(record))

    setup = setup_from(printed)
    evidence = gather(record, Places(fabric, record), request, setup)
    found = _choose_failure(evidence, setup)
    if (own := _printed_by_the_job(printed, record, found)) != printed:
        found.setup = setup_from(own)
        found.suspects = _suspects(evidence, found.setup)
    if found.failure:
        found.cause = found.suspects.cause_of(found.failure)
    found.notes += _conflicts(printed, own)
    _replay(found, on_step)
    return found


def _suspects(evidence: Evidence, setup: Setup) -> Suspects:
    (job,) = setup.campaign.workload.jobs.values()
    hosts = job.hosts if isinstance(job.hosts, tuple) else evidence.fabric.compute_hosts
    return Suspects(evidence, hosts, setup.budget)


def _other_hosts(evidence: Evidence, setup: Setup) -> set[str]:
    (job,) = setup.campaign.workload.jobs.values()
    return set(evidence.fabric.hosts) - set(job.hosts) if isinstance(job.hosts, tuple) else set()


def _printed_by_the_job(
    printed: list[Printed], whole: FaultRecord, found: Findings
) -> list[Printed]:
    """The settings that can be this job's, the likeliest last. `whole` is not cut by `--since`."""
    node, others = found.evidence.places.node, _other_hosts(found.evidence, found.setup)
    printed = [it for it in printed if not (it.host and node(it.host) in others)]
    if not (failure := found.failure):
        return printed
    ours = {it.line for it in failure.events}
    ends = (it.line for it in whole.job_events if is_failure(it) and it.line not in ours)
    printed = of_one_run(
        printed,
        whole.where(failure.error.line),
        [*map(whole.where, ours)],
        [*map(whole.where, ends)],
    )
    return sorted(printed, key=lambda it: it.host == failure.error.node)


def _choose_failure(evidence: Evidence, setup: Setup) -> Findings:
    """Of the failures that say most, the first that a fault accounts for. A rerun's comes later."""
    suspects = _suspects(evidence, setup)
    others = _other_hosts(evidence, setup)
    events = [
        it for it in evidence.record.job_events if evidence.places.node(it.node) not in others
    ]
    failures = failures_in(events, setup.budget.watchdog_ns)

    def rank(failure: Failure) -> tuple[bool, bool]:
        cause = suspects.cause_of(failure)
        return not cause, not cause or cause.fit == Fit.TOO_SHORT

    weighed = sorted(failures, key=lambda it: it.stage)[:_FAILURES_WEIGHED]
    failure = min(weighed, key=rank, default=None)
    finished = next((it for it in reversed(events) if it.kind == "finished" and not failure), None)
    return Findings(evidence, setup, suspects, failures, failure, finished)


def _conflicts(printed: list[Printed], own: list[Printed]) -> Iterator[str]:
    for name, what in (("IB_TIMEOUT", "NCCL_IB_TIMEOUT"), ("default", "NCCL's default timeout")):
        lines = [it for it in printed if it.name == name]
        if len(values := sorted({it.value for it in lines})) > 1:
            yield f"The logs give {what} as {join(map(str, values))}, so they are of several jobs."
        elif lines and not any(it.name == name for it in own):
            where = f"{Path(lines[0].file).name}:{lines[0].line}"
            yield f"The logs give {what} as {values[0]} ({where}), but for another job or run."


def _replay(found: Findings, on_step: OnStep) -> None:
    if not (played := _schedule(found)).played:
        return
    found.replayer = replayer = Replayer(
        found.setup.campaign, found.evidence.fabric, played, on_step
    )
    found.replay = replayer.run(_FIRST)
    if found.failure and found.cause:
        _test_cause(found, found.failure, found.cause, replayer, found.replay)
    elif found.failure:
        _look_for_cause(found, found.failure, found.replay)
    else:
        _compare_with_survival(found, found.replay)
    fatal = found.explanation or found.replay
    if found.cause and fatal.deaths_on(found.cause.links):
        found.remedies = find_remedies(replayer, fatal, found.cause, found.suspects)


def _schedule(found: Findings) -> schedule.Schedule:
    suspects, budget, cause = found.suspects, found.setup.budget, found.cause
    options = {"may_drop_hosts": found.setup.sources["workload.hosts"].is_assumed}
    if found.failure:
        begins_ns, ends_ns = window_ns(found.failure.error, budget)
    else:
        is_timed_end = found.finished and found.finished.timing in ("exact", "by")
        begins_ns, ends_ns = -inf, found.finished.t_ns if found.finished and is_timed_end else inf
        for worst in suspects.worst(ends_ns)[:1]:
            if suspects.is_access(worst[0]) and suspects.known_span_ns(worst) > budget.survives_ns:
                cause = suspects.cause(worst[0], Fit.LONG_ENOUGH, budget.ib_timeout)
    most = schedule.most_faults(len(found.evidence.fabric.links))
    if cause:
        return schedule.around(cause, suspects, budget, most, **options)
    return schedule.between(begins_ns, ends_ns, suspects, budget, most, **options)


def _test_cause(
    found: Findings, failure: Failure, cause: Cause, replayer: Replayer, replay: Replay
) -> None:
    is_used = any(it.used.intersection(cause.links) for it in replay.fates)
    # How soon a session notices a silent fault depends on when its last hello came.
    may_be_slow = cause.fault.unnoticed_ns > replay.budget.survives_ns and cause.fit == Fit.BUDGET
    if not (replay.deaths or found.suspects.is_access(cause.fault)) and (
        may_be_slow or not is_used
    ):
        plan = replay.fates[0].shown.planned.plan
        if replayer.add_a_seed_that_uses(cause.links, plan, _HASHES_TRIED, to_die=may_be_slow):
            replayer.replays.clear()
            found.replay = replay = replayer.run(_FIRST)
            is_used, late = True, ", and its timers notice the fault too late," * may_be_slow
            found.notes.append(
                f"Seed {replay.fates[-1].seed} was sought out, since its ECMP hash puts the job on "
                f"the faulty link{late} and those before it do not."
            )
    if not replay.deaths_on(cause.links) and (rival := _timely_killer(found, failure, replay)):
        found.cause = cause = rival  # two faults fit, and the replay says which of them came first
    if replay.deaths_on(cause.links) and cause.fit != Fit.OTHER_BUDGET:
        if cause.fit == Fit.IN_FORCE:
            found.agreement = "disagrees"
        elif is_timed(failure.error) or not cause.fault.outage.up_unlogged:
            found.agreement, found.is_confirmed = "agrees", True
        return
    found.agreement = "disagrees"
    for title, changes in _explanations(found, failure, cause, is_used=is_used):
        if (tried := replayer.run(title, changes)).deaths_on(cause.links):
            found.explanation = tried
            found.is_confirmed = NO_REROUTING not in changes and _is_credible(cause, found.setup)
            return


def _is_credible(cause: Cause, setup: Setup) -> bool:
    """Whether the job could have had the timeout that its error implies.

    Any link that is down for long enough fits some long timeout, so one that is known rules out
    more than a card would stretch it to.
    """
    longest = max(setup.budget.ib_timeout + CARD_DOUBLINGS, _CARD_FLOOR)
    is_possible = setup.sources[TIMEOUT_KEY].is_assumed or cause.ib_timeout <= longest
    return cause.fit == Fit.OTHER_BUDGET and is_possible


def _explanations(
    found: Findings, failure: Failure, cause: Cause, *, is_used: bool
) -> Iterator[tuple[str, list[str]]]:
    """The changes that might make the replay agree, the likeliest first."""
    own, timeouts = found.setup.budget.ib_timeout, []
    if cause.fit == Fit.OTHER_BUDGET:
        timeouts = [cause.ib_timeout]
    elif not is_timed(failure.error) and found.setup.sources[TIMEOUT_KEY].is_assumed:
        timeouts = sorted((it for it in NCCL_DEFAULTS if it < own), reverse=True)
    tries = [(f"NCCL_IB_TIMEOUT={it}", [f"{TIMEOUT_KEY}={it}"]) for it in timeouts]
    yield from tries
    if is_used and not found.ended_too_soon:
        title, changes = tries[0] if cause.fit == Fit.OTHER_BUDGET else ("", [])
        yield f"{title}, no rerouting".removeprefix(", "), [*changes, NO_REROUTING]


def _look_for_cause(found: Findings, failure: Failure, replay: Replay) -> None:
    """Faults that are harmless one by one may kill together, which only a replay shows."""
    killer = _timely_killer(found, failure, replay)
    if killer and not found.suspects.is_access(killer.fault):  # a NIC's has been ruled out already
        found.cause, found.agreement, found.is_confirmed = killer, "agrees", True
    else:
        found.agreement = "disagrees"


def _timely_killer(found: Findings, failure: Failure, replay: Replay) -> Cause | None:
    """What the replay died of, if it died when the real job could have."""
    error, budget = failure.error, found.setup.budget
    earliest_ns = error.t_ns - budget.timeout_ns - 2 * SLACK_NS if is_timed(error) else -inf
    latest_ns = error.t_ns + SLACK_NS if error.timing in ("exact", "by") else inf
    for fate in replay.deaths if error.kind != "completion-error" else ():
        began_in_time = fate.killer and fate.killer.start_ns >= window_ns(error, budget)[0]
        if began_in_time and earliest_ns <= (fate.died_ns or 0) <= latest_ns:
            return _killer(found, fate)
    return None


def _compare_with_survival(found: Findings, replay: Replay) -> None:
    if replay.deaths:
        found.cause = _killer(found, replay.deaths[0])
    if found.finished:
        found.agreement = "disagrees" if len(replay.deaths) == len(replay.fates) else "agrees"
        played = found.replayer.schedule.played if found.replayer else []
        if found.agreement == "agrees" and any(it.fault.outage.up_unlogged for it in played):
            found.agreement = "cannot-tell"


def _killer(found: Findings, fate: Fate) -> Cause | None:
    ib_timeout = found.setup.budget.ib_timeout
    return found.suspects.cause(fate.killer, Fit.LONG_ENOUGH, ib_timeout) if fate.killer else None
