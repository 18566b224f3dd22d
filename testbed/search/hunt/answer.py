"""A hunt's findings in words. Finding nothing is said with what was covered, and never as proof."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from testbed.analysis.summary.answer import Answer, Snippet
from testbed.search import wording
from testbed.search.hunt.chase import ATTACKS
from testbed.search.hunt.quarry import Harm
from testbed.search.hunt.result import Finding, Ground, does
from testbed.search.hunt.shrink import Flaps, size
from testbed.search.wording import sentences
from testbed.spec.campaign import Campaign
from testbed.spec.units import TIME, S
from testbed.text.durations import format_duration, format_seconds
from testbed.text.tables import TextTable
from testbed.text.wording import counted, join

_MOSTLY_NEEDED = 0.9


def file_name(index: int) -> str:
    return f"found-{index + 1}.yaml" if index else "found.yaml"


def answer(
    campaign: Campaign, grounds: list[Ground], findings: list[Finding], shown: Harm, folder: Path
) -> Answer:
    """`shown` is the trial of the first finding, or else the costliest that was tried."""
    has_expectations = any(ground.plan.campaign.expect for ground in grounds)
    harms = ["kill the job"] * any(ground.plan.jobs for ground in grounds)
    harms += ["break an expectation"] * has_expectations
    question = f"Which flaps can {join(harms, 'or')}?"
    tables = [_coverage(grounds, findings)]
    if not findings:
        tried = sum(sum(ground.counts.values()) for ground in grounds)
        return Answer(
            question=question,
            answer=f"None was found among {counted(tried, 'schedule')} of {_bounds(grounds)}. "
            f"{_alone(grounds)}That is no proof that there is none.",
            cost=_worst(grounds),
            trust=sentences(*_trust(campaign, grounds, shown)),
            tables=tuple(tables),
        )
    first = findings[0]
    others = [it for it in findings[1:] if it.ground is first.ground]
    also = (f"{describe(it)}, as {file_name(findings.index(it))} shows." for it in others)
    backend = " --backend sim" * first.ground.plan.simulated
    command = f"testbed run {shlex.quote(str(folder / file_name(0)))}{backend}"
    return Answer(
        question=question,
        answer=sentences(f"{describe(first)}.", *also),
        margin=sentences(_margin(first), f"The hunt allowed {_bounds([first.ground])}."),
        cost=_cost(first),
        trust=sentences(*_trust(campaign, grounds, shown), *_reproduced(first)),
        tables=(*([_flaps(first.flaps)] if first.flaps else ()), *tables),
        snippets=(Snippet("To reproduce it", command),),
    )


def describe(finding: Finding) -> str:
    flaps, setting = finding.flaps, finding.ground.setting
    under = f", with {setting.name}" * bool(setting.values)
    ending = "s" * (len(flaps) <= 1)
    effect = f"kill{ending} the job"
    if finding.goal == "expectation":
        effect = f"break{ending} the expectation {finding.harm.broken[0].expectation}"
    how = ", by meeting the retries" * (finding.attack == "retries" and len(flaps) > 1)
    if (held_s := finding.harm.outcome.held_down_s) > max(1, size(flaps)[1] / S):
        how = f", since working links are then held down for {format_seconds(held_s)}"
    return f"{_schedule(flaps)} {effect}{how}{under}{_would_do(finding)}"


def _would_do(finding: Finding) -> str:
    """What short flaps are given to spare can be most of their length."""
    if size(finding.edge)[1] >= _MOSTLY_NEEDED * size(finding.flaps)[1]:
        return ""
    return f" (flaps of {format_duration(max(it.length_ns for it in finding.edge))} are enough)"


def _schedule(flaps: Flaps) -> str:
    if not flaps:
        return "The healthy fabric, with no fault at all,"
    lengths_ns = sorted(flap.length_ns for flap in flaps)
    lengths = " to ".join(dict.fromkeys(map(format_duration, (lengths_ns[0], lengths_ns[-1]))))
    links, modes = (dict.fromkeys(getattr(it, key) for it in flaps) for key in ("link", "mode"))
    where = join(links) if len(links) <= 3 else f"{len(links)} links"
    count = "A single" if len(flaps) == 1 else len(flaps)
    return f"{count} {join(modes)} flap{'s' * (len(flaps) > 1)} of {lengths} on {where}"


def _bounds(grounds: list[Ground]) -> str:
    bounds = max((ground.bounds for ground in grounds), key=lambda it: it.longest_ns)
    lengths = f"{format_duration(bounds.shortest_ns)} to {format_duration(bounds.longest_ns)}"
    return (
        f"up to {counted(bounds.faults, 'flap')}, each {lengths} long, on "
        f"{counted(len(bounds.links), 'link')}, in the mode {join(bounds.modes, 'or')}"
    )


def _alone(grounds: list[Ground]) -> str:
    least = min(grounds, key=lambda it: it.links_tried - len(it.bounds.links))
    if least.links_tried == len(least.bounds.links):
        return ""
    return f"The budget let it flap only {least.links_tried} of those links alone. "


def _margin(finding: Finding) -> str | None:
    if not (edge := finding.edge):
        return None
    if not finding.is_shrunk:
        return "The budget ran out while it was being shrunk, so fewer or shorter flaps may do."
    least = format_duration(max(flap.length_ns for flap in edge))
    which = "The longest of them" if len(edge) > 1 else "It"
    spare = f" {which} needs only {least}, and found.yaml has some to spare."
    if all(flap.length_ns == finding.ground.bounds.shortest_ns for flap in edge):
        shorter = "no shorter flap was allowed"
    else:
        shorter = f"{'each' if len(edge) > 1 else 'it'} was shortened until the harm stopped"
    fewer = "None of the flaps can be left out, and " if len(edge) > 1 else ""
    return (fewer + shorter).capitalize() + "." + spare * (edge != finding.flaps)


def _cost(finding: Finding) -> str:
    if finding.goal == "expectation":
        return sentences(*(f"{it.expectation}: {it.detail}." for it in finding.harm.broken))
    rows = finding.harm.outcome.final.jobs
    endings = join(dict.fromkeys(row.get("ending") or "not known" for row in rows if row["job"]))
    down = format_duration(size(finding.flaps)[1])
    return f"The job's ending is {endings}. The flaps last {down} in all."


def _worst(grounds: list[Ground]) -> str:
    if not (worst := [ground.worst for ground in grounds if ground.worst]):
        return ""
    flaps, harm = max(worst, key=lambda it: it[1].lost_ms)
    lost = format_seconds(harm.lost_ms / 1000)
    return f"{_schedule(flaps)} cost the job the most that was seen: {lost}."


def _trust(campaign: Campaign, grounds: list[Ground], shown: Harm) -> Iterator[str | None]:
    yield wording.transport(shown.outcome)
    yield f"The seed was {shown.outcome.planned.trial.seed}."
    if grounds[0].plan.simulated:
        yield next(filter(None, (wording.stand_in(it.setting.campaign) for it in grounds)), None)
    if any(campaign.faults_by_scenario.values()):
        yield "The campaign's own faults were set aside."
    if any(it.scenario for it in campaign.expect):
        yield "Expectations of single scenarios were not judged."
    if doubted := sum(ground.doubted for ground in grounds):
        why = "ended with a job still stalled" + ", or are doubted by the lab" * (
            not grounds[0].plan.simulated
        )
        yield f"Of the schedules tried, {doubted} {why}."


def _reproduced(finding: Finding) -> Iterator[str]:
    if finding.other_seeds:
        yield "It did the same on {} of {} other seeds.".format(*finding.other_seeds)
    if finding.only_at_line_rate:
        yield "It does no harm at the campaign's own rate, so read the line-rate figures of a run."
    if live := finding.live:
        same = "did the same" if does(live, finding.goal) else "did not do that harm"
        doubt = f", in a trial that the lab doubts: {live.outcome.doubt}" * bool(live.outcome.doubt)
        yield f"Live, against the real daemons, it {same}{doubt}."
    elif finding.why_not_live:
        yield f"It was not run against the real daemons, since {finding.why_not_live}."


def _flaps(flaps: Flaps) -> TextTable:
    rows = [
        [flap.link, f"{flap.at_ns / S:.3f} s", TIME.show(flap.length_ns), flap.mode]
        for flap in sorted(flaps)
    ]
    return TextTable("The flaps", ["link", "onset", "length", "mode"], rows)


def _coverage(grounds: list[Ground], findings: list[Finding]) -> TextTable:
    rows = []
    for ground in grounds:
        found = [
            f"{counted(len(it.flaps), 'flap')} in {file_name(index)}"
            for index, it in enumerate(findings)
            if it.ground is ground
        ]
        links = f"{ground.links_tried} of {len(ground.bounds.links)}"
        counts = [f"{ground.counts[kind]:,}" for kind in ATTACKS]
        rows.append([ground.setting.name, links, *counts, "; ".join(found) or "nothing"])
    legend = (
        "The links that were flapped alone, and the schedules that were tried of each kind: "
        f"{join(ATTACKS.values())}. After a finding, only smaller or briefer ones are tried."
    )
    return TextTable("What was covered", ["setting", "links", *ATTACKS, "found"], rows, legend)
