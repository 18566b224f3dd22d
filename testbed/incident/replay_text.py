"""Says what was replayed, on what assumptions, and whether it agrees with the real job."""

import re
from collections.abc import Iterator
from typing import cast

from testbed.detect.kinds.heartbeat import Heartbeat
from testbed.fabric.graph import Link
from testbed.faults.traces.events import JobEvent
from testbed.faults.traces.lengths import allowances
from testbed.incident.cause import SLACK_NS, Cause, Fit, is_timed, span_ns
from testbed.incident.findings import Findings
from testbed.incident.inquiry import CARD_DOUBLINGS, NO_REROUTING
from testbed.incident.replay import Replay
from testbed.incident.schedule import Schedule
from testbed.incident.setup import RETRY_KEY, TIMEOUT_KEY, WATCHDOG_KEY
from testbed.search.wording import sentences
from testbed.spec.replay import INSTANT_NS
from testbed.spec.retries import NCCL_DEFAULTS
from testbed.spec.units import RATE, S
from testbed.spec.workload import SingleJob
from testbed.text.durations import format_duration
from testbed.text.wording import counted, some_of

_FUNCTION = re.compile(r"f\d(?:np\d)?$")
"""What Linux adds to a card's name for each of its ports, as in `ens1f0np0`."""


def replay_text(found: Findings) -> str:
    if not (found.replay and found.replayer):
        return "There is no fault on the job's links to replay."
    plan, budget = found.replay.fates[0].shown.planned.plan, found.setup.budget
    return (
        f"With NCCL_IB_TIMEOUT={budget.ib_timeout} ({found.setup.sources[TIMEOUT_KEY].words}), "
        f"{counted(len(found.replayer.schedule.played), 'fault')} simulated at "
        f"{RATE.show(plan.fabric.host_rate_bps)}: {outcome(found.replay, found)}."
    )


def outcome(replay: Replay, found: Findings) -> str:
    deaths, seeds = replay.deaths, len(replay.fates)
    survives = "the job survives with no stall"
    if any(it.used for it in replay.fates):
        survives = f"the job survives a stall of up to {format_duration(replay.stall_ns)}"
    every = f"on all {seeds} seeds" if seeds > 1 else "on its one seed"
    if not deaths:
        return f"{survives}, {every}"
    times = sorted({found.evidence.clock(it.died_ns or 0) for it in deaths})
    when = f"at {times[0]}" if len(times) == 1 else f"between {times[0]} and {times[-1]}"
    how = "is stopped by its watchdog" if deaths[0].ending == "watchdog" else "runs out of retries"
    if len(deaths) == seeds:
        return f"the job {how} {when}, {every}"
    return (
        f"the job {how} {when} on {len(deaths)} of {seeds} seeds, and survives on the rest, since "
        "it depends on the ECMP hash, or the phase of a step or a timer"
    )


def agreement_text(found: Findings) -> str:
    replay, failure, cause = found.replay, found.failure, found.cause
    if not (failure or found.finished):
        return "Cannot tell: the logs have nothing from the job. Add its output, or Slurm's."
    if not replay:
        return "Cannot tell: nothing was replayed."
    if not failure:
        return _with_survival(found, replay)
    if not cause:
        return _with_no_cause(found, replay)
    if found.agreement == "cannot-tell":
        return (
            "Cannot tell: neither the outage's length nor the error's time was logged. It killed "
            f"the job only if it lasted over {format_duration(replay.budget.survives_ns)}."
        )
    if found.agreement == "agrees":
        return sentences(
            "It agrees: the real job died too.", *_timing(failure.error, cause, replay, found)
        )
    return sentences(*_disagreement(found, failure.error, cause, replay))


def _with_survival(found: Findings, replay: Replay) -> str:
    if found.agreement == "cannot-tell":
        return (
            "Cannot tell: some outages' ends were not logged. If the job that finished met them, "
            f"those on its NICs lasted under {format_duration(replay.budget.survives_ns)}."
        )
    if found.agreement == "agrees":
        return (
            "It agrees: the real job finished" + ", as on those seeds" * bool(replay.deaths) + "."
        )
    timeout = found.remedies.timeout if found.remedies else None
    longer = f"its setting was {timeout.title} or more, or " if timeout else ""
    over_ns = span_ns(found.cause.burst) - replay.budget.survives_ns if found.cause else 0
    if 0 < over_ns < SLACK_NS:
        longer += f"the outage was {format_duration(over_ns)} shorter than logged, or "
    return (
        f"It disagrees: the real job finished. Either {longer}it was not using that link then: it "
        "had not begun, had nothing in flight, or ran on other hosts (see --hosts)."
    )


def _with_no_cause(found: Findings, replay: Replay) -> str:
    if replay.deaths:
        return "It disagrees: the real job did not fail then, or not in that way."
    return "It disagrees: the real job died, so the replayed faults do not explain it."


def _timing(error: JobEvent, cause: Cause, replay: Replay, found: Findings) -> Iterator[str]:
    if error.timing != "exact":
        yield "Its error has no time of its own, so the times cannot be compared."
        return
    deaths = replay.deaths_on(cause.links)
    late_ns = min((error.t_ns - (it.died_ns or 0) for it in deaths), key=abs)
    apart = f"{format_duration(abs(late_ns))} {'after' if late_ns >= 0 else 'before'} the replay's"
    if error.kind == "watchdog" and deaths[0].ending != "watchdog":
        yield f"Its watchdog fired {apart} error, as it does when a job hangs on that error."
    elif error.kind == "failed":
        yield (
            f"Its failure was logged {apart} error. No line of NCCL's says why it failed, so only "
            "the timing links the two."
        )
    elif -S < late_ns <= 0 and found.evidence.is_whole_second(error.t_ns):
        yield "The logged error comes in the same second as the replay's."
    else:
        yield f"The logged error comes {apart}."
    if late_ns > S and cause.fault.doubt_ns:
        yield (
            f"The fault may have begun up to {format_duration(cause.fault.doubt_ns)} later than "
            "it is played, since a hold timer runs from the last keepalive."
        )
    if is_timed(error) and late_ns > S and cause.fault is not cause.burst[0]:
        yield (
            "In the replay no retry falls between the outages, so they spend one budget. The real "
            "job's began with the later one, so it had got through, or had nothing in flight, "
            "before that."
        )
    if cause.fault.outage.up_unlogged:
        yield "The outage's end was not logged, so only the error's time shows that it was so long."


def _disagreement(found: Findings, error: JobEvent, cause: Cause, replay: Replay) -> Iterator[str]:
    deaths, explanation = replay.deaths_on(cause.links), found.explanation
    if deaths:
        late_ns = error.t_ns - (deaths[0].died_ns or 0)
        when = f"{format_duration(abs(late_ns))} {'later' if late_ns > 0 else 'sooner'}"
        yield f"It disagrees on the time: the real job died too, but {when}."
    elif replay.deaths and (killer := replay.deaths[0].killer):
        yield f"It disagrees: the replay dies of {killer.place}, which the job may not have used."
    else:
        yield "It disagrees: the real job died."
    own, source = found.setup.budget.ib_timeout, found.setup.sources[TIMEOUT_KEY]
    if cause.fit == Fit.OTHER_BUDGET:
        yield (
            f"The time of its error implies NCCL_IB_TIMEOUT={cause.ib_timeout}, not the {own} "
            + ("assumed." if source.is_assumed else "given, so check what the ranks really had.")
        )
        if own < cause.ib_timeout <= own + CARD_DOUBLINGS:
            yield "A card may also wait up to four times its timeout."
    if explanation:
        if NO_REROUTING in explanation.changes:
            yield "It would be explained if the routes never left the link, as when BFD moves none."
        elif cause.fit != Fit.OTHER_BUDGET:
            versions = NCCL_DEFAULTS[explanation.budget.ib_timeout]
            yield f"It would be explained by the default of NCCL {versions}."
        yield f"In a second replay, with {explanation.title}, {outcome(explanation, found)}."
        if is_timed(error):
            yield from _timing(error, cause, explanation, found)
    elif deaths:
        yield (
            "That fits no timeout. The job may have had nothing in flight at first, as in a "
            "checkpoint, or the clocks may disagree."
        )
    elif replay.deaths:
        yield "Give the job's hosts with --hosts."
    elif not any(it.used.intersection(cause.links) for it in replay.fates):
        yield (
            "The replayed job keeps to its rails and sends nothing over that link, on any seed. A "
            "real job that did would have met the fault."
        )
    elif found.ended_too_soon:
        budget = replay.budget._replace(ib_timeout=cause.ib_timeout)
        early_ns = budget.survives_ns - span_ns(cause.burst)
        early = f"{format_duration(early_ns)} " if early_ns > 0 else ""
        yield (
            f"The link was back {early}before the last retry. Its path may have stayed dead for "
            "longer, until a session, an address or a neighbour came back."
        )
    else:
        yield "In the replay, the job's traffic finds another path in time."


def assumptions(found: Findings) -> Iterator[str]:
    """All that the replay rests on, besides the timeout."""
    if not (found.replay and found.replayer):
        return
    campaign, sources, budget = found.replay.campaign, found.setup.sources, found.setup.budget
    (job,) = found.replay.fates[0].shown.planned.plan.jobs
    detector = campaign.detectors[0]
    detects = f"the detector {detector.name}"
    if isinstance(detector, Heartbeat):
        detects = f"BFD at {format_duration(detector.interval)} × {detector.multiplier}"
        if detector.name == "bgp-hold":
            detects = f"a BGP hold time of {format_duration(found.setup.hold_ns)}"
    more = {
        "workload.qps": f"{cast(SingleJob, campaign.workload).qps} queue pairs a connection",
        "responses": f"the response {campaign.responses[0]}",
    }
    yield (
        f"The replay has NCCL_IB_RETRY_CNT={budget.ib_retry_cnt} ({sources[RETRY_KEY].words}), a "
        f"watchdog of {format_duration(budget.watchdog_ns)} ({sources[WATCHDOG_KEY].words}), "
        + "".join(
            f"{what} ({sources[key].words}), " for key, what in more.items() if key in sources
        )
        + f"and {detects} ({sources['detectors'].words}). Its job is one {job.title} after another "
        f"on {counted(len(job.settings.hosts), 'host')} ({sources['workload.hosts'].words})."
    )
    yield from _departures(found.replayer.schedule, found)
    if (ports := _ports_of_the_card(found))[1:]:
        yield (
            f"The replay takes {some_of(ports)} for separate NICs. If they are bonded, the job "
            "could move between them, as it does with --set responses=failover."
        )


def _ports_of_the_card(found: Findings) -> list[str]:
    """The cabled ports whose names put them on one card with the cause's."""
    if not (found.cause and found.suspects.is_access(found.cause.fault)):
        return []
    link = cast(Link, found.cause.fault.link)
    card = _FUNCTION.sub("", str(link.ends[0]))
    ends = (str(it.link.ends[0]) for it in found.evidence.fabric.ports[link.ends[0].node])
    return [it for it in ends if _FUNCTION.sub("", it) == card]


def _departures(schedule: Schedule, found: Findings) -> Iterator[str]:
    """Where the replay's faults are not simply the logs'."""
    faults = [it.fault for it in schedule.played]
    if schedule.idle_hosts:
        yield (
            f"The job is taken not to have used {some_of(schedule.idle_hosts)}, where a NIC had "
            "already been down for longer than it could survive."
        )
    for protocol in sorted({it.outage.seen_by for it in faults if it.is_silent}):
        seen = (it.outage for it in faults if it.outage.seen_by == protocol)
        allowed = allowances(seen, found.setup.unnoticed_ns(protocol))
        yield f"A silent fault is played as if {allowed}."
    if unknown := sum(it.outage.up_unlogged for it in faults):
        yield (
            f"The logs lack the end of {counted(unknown, 'outage')}. A suspect is played for as "
            f"long as it can have lasted, and any other for {format_duration(INSTANT_NS)}."
        )
    if any(it.length_ns == 0 for it in faults):
        yield f"An outage too brief to be timed is played for {format_duration(INSTANT_NS)}."
    for it in [it for it in schedule.played if it.fault.is_stand_in][:1]:
        yield f"The cabling lacks {it.fault.place}, so {it.link.name} stands in for it."
    if earlier := schedule.outlived:
        yield (
            f"The outage at {found.evidence.clock(earlier.start_ns)} "
            f"({found.evidence.where(earlier.outage.line)}) was long enough to kill too. It is not "
            "played, since the job outlived it: it had not begun, or had nothing in flight."
        )
    if schedule.left_out:
        yield f"The replay leaves out {counted(schedule.left_out, 'less related fault')}."
