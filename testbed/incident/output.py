"""What an inquiry leaves: its folder, and the value that the command and the API give."""

import json
import shlex
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from testbed.analysis.summary.answer import Answer
from testbed.campaign.results import Folder
from testbed.errors import FieldError, InputError, printable, quote
from testbed.incident import timeline
from testbed.incident.as_json import as_json
from testbed.incident.cause_text import cause_text
from testbed.incident.findings import Findings
from testbed.incident.inquiry import investigate
from testbed.incident.remedy_text import remedy_text, replays_table
from testbed.incident.replay import Replay, Replayer
from testbed.incident.replay_text import agreement_text, assumptions, replay_text
from testbed.incident.request import Request
from testbed.incident.setup import RETRY_KEY, TIMEOUT_KEY
from testbed.search.campaign_file import as_text
from testbed.search.options import OnStep
from testbed.search.store import Shown, publish
from testbed.spec.backends import BackendChoice
from testbed.spec.retries import MOST_RETRIES
from testbed.text.tables import TextTable, format_table, wrap
from testbed.text.wording import counted

CAMPAIGN = "incident.yaml"
_HEADING_WIDTH = 11
_WIDEST_EVIDENCE = 28


@dataclass(frozen=True, eq=False, repr=False)
class Incident:
    """The explanation of an incident."""

    summary: str
    """The text that the command prints."""
    data: dict[str, Any]
    """What `--json` prints."""
    verdict: Literal["pass", "fail", "inconclusive"]
    campaign: dict[str, Any] | None
    """The replay, which `run` and `tune` take. None if there was nothing to replay."""
    path: Path | None
    """The results folder, if one was kept."""

    def __repr__(self) -> str:
        return self.summary


def explain(request: Request, out: Path | None, on_step: OnStep = lambda name: None) -> Incident:
    """The folder is made only if there is a replay to put in it."""
    if out:
        _check_free(out)
    try:
        found = investigate(request, on_step)
    except FieldError as error:
        is_option = error.path and error.path[0] in ("since", "until", "zone", "hosts", "shift")
        raise InputError(f"--{error.path[0]}: {error}" if is_option else str(error)) from None
    out = out if found.replayer else None
    rows = timeline.rows_of(found)
    parts = {
        "cause": cause_text(found),
        "replay": replay_text(found),
        "agreement": agreement_text(found),
        "remedy": remedy_text(found),
    }
    notes = [*assumptions(found), *found.notes, *found.evidence.notes]
    commands = _commands(found, out) if out else {}
    data = as_json(found, rows) | {"answer": parts, "notes": notes, "commands": commands}
    data |= {"campaign": out and str(out / CAMPAIGN), "results": out and str(out)}
    tables = _timeline_table(found, rows), replays_table(found)
    if out and found.replayer:
        on_step("writing the results")
        _write(Folder(out), found.replayer, _answer(parts, notes, tables), data)
    summary = _summary(tables, parts, notes, commands)
    campaign = found.replayer.data if found.replayer else None
    return Incident(summary, data, found.verdict, campaign, out)


def _check_free(out: Path) -> None:
    try:
        if out.exists() and any(out.iterdir()):
            raise InputError(f"{quote(out)} is not empty; choose another --out")
    except OSError as error:
        raise InputError(f"--out: {quote(out)}: {error.strerror}") from None


def _commands(found: Findings, out: Path) -> dict[str, str]:
    """`tune` starts from the replay that is most like the real job."""
    campaign = str(out / CAMPAIGN)
    campaign = f"./{campaign}" if campaign.startswith("-") else campaign
    basis = found.explanation or found.replay
    budget = basis.budget if basis else found.setup.budget
    timeout = found.remedies.timeout if found.remedies else None
    low = budget.ib_timeout if 0 < budget.ib_timeout < 32 else 14
    high = max(low, timeout.budget.ib_timeout if timeout else low) + 1
    vary = [f"{TIMEOUT_KEY}={low}..{min(high, 31)}"]
    if budget.ib_retry_cnt < MOST_RETRIES:
        vary.append(f"{RETRY_KEY}={budget.ib_retry_cnt},{MOST_RETRIES}")
    if found.remedies and not timeout:
        now = found.remedies.fatal.campaign.responses[0]
        vary = ["responses=" + ",".join(dict.fromkeys([now, "nccl-failover", "failover"]))]
    options = [word for it in (basis.changes if basis else ()) for word in ("--set", it)]
    options += [word for it in vary for word in ("--vary", it)]
    return {
        "run": shlex.join(["testbed", "run", campaign, "--backend", "sim"]),
        "tune": shlex.join(["testbed", "tune", campaign, "--backend", "sim", *options]),
    }


def _timeline_table(found: Findings, rows: list[timeline.Row]) -> TextTable:
    evidence, shown, day = found.evidence, timeline.nearest(rows, found), ""
    cells: list[list[str]] = []
    for row in shown:
        if row.is_timed and day != (day := evidence.day(row.t_ns)):
            cells.append([day])
        mark = {"cause": "* ", "failure": "! "}.get(row.role or "", "  ")
        time = evidence.clock(row.t_ns) if row.is_timed else "no time"
        words = evidence.where(row.lines[0]), f"{mark}{row.place}: {row.what}"
        cells.append([time, *map(printable, words)])
    legend = "* is the cause, and ! the failure. " * any(it.role == "cause" for it in shown)
    if more := len(rows) - len(shown):
        legend += f"{counted(more, 'other row')} not shown; see --since, --until and --json."
    return TextTable("Timeline", ["time", "evidence", "event"], cells, legend.strip())


def _summary(
    tables: tuple[TextTable, TextTable],
    parts: dict[str, str],
    notes: list[str],
    commands: dict[str, str],
) -> str:
    events, replays = tables
    blocks = [
        "\n".join(_timeline_lines(events)),
        *(
            wrap(text, f"{name.title()}:".ljust(_HEADING_WIDTH))
            for name, text in parts.items()
            if text
        ),
        "\n".join(format_table(replays)) if len(replays.rows) > 1 else "",
        "\n".join(wrap(note, "- ") for note in notes),
    ]
    if commands:
        lines = map(printable, commands.values())
        blocks.append("\n".join(["To repeat the replay, and to compare settings on it:", *lines]))
    return "\n\n".join(filter(None, blocks))


def _timeline_lines(table: TextTable) -> Iterator[str]:
    """An event's words wrap under themselves, and the evidence comes last if its name is long."""
    events = [row for row in table.rows if row[1:]]
    times, files = (max((len(row[it]) for row in events), default=0) for it in (0, 1))
    for first, *rest in table.rows:
        if not rest:
            yield first
            continue
        where, mark, words = rest[0], rest[1][:2], rest[1][2:]
        if files > _WIDEST_EVIDENCE:
            yield wrap(f"{words} ({where})", f"{first:>{times}} {mark}")
        else:
            yield wrap(words, f"{first:>{times}} {where:<{files}} {mark}")
    if table.legend:
        yield wrap(table.legend)


def _answer(parts: dict[str, str], notes: list[str], tables: tuple[TextTable, ...]) -> Answer:
    return Answer(
        question="What caused this incident, and what would have saved the job?",
        answer=" ".join(filter(None, (parts["cause"], parts["remedy"]))),
        trust=" ".join([parts["replay"], parts["agreement"], *notes]),
        tables=tables,
    )


def _write(folder: Folder, replayer: Replayer, answer: Answer, data: dict[str, Any]) -> None:
    first, *others = replayer.replays
    _check_free(folder.path)
    with folder.locked():
        heading = (
            "An incident's faults, with the lengths and gaps that its logs gave them. It is for "
            "--backend sim."
        )
        folder.write(CAMPAIGN, as_text(_with_own_files(replayer.data, folder), heading))
        folder.write("incident.json", json.dumps(data, indent=2) + "\n")
        publish(
            folder, first.campaign, [it.shown for it in first.fates], BackendChoice("sim"), answer
        )
        if others:
            campaign = first.campaign.model_copy(
                update={
                    "scenarios": dict.fromkeys((it.title for it in others), first.campaign.faults)
                }
                | {"faults": None}
            )
            with (inner := Folder(folder.path / "what-if")).locked():
                shown = [it for replay in others for it in _as_scenario(replay)]
                publish(inner, campaign, shown, BackendChoice("sim"))


def _with_own_files(campaign: dict[str, Any], folder: Folder) -> dict[str, Any]:
    """The campaign with copies of the files that it reads, so that the folder can be moved."""
    campaign = deepcopy(campaign)
    for key, name in (("file", "cabling"), ("devices", "devices")):
        if original := campaign["topology"].get(key):
            campaign["topology"][key] = copy = name + "".join(Path(original).suffixes[-2:])
            folder.write(copy, Path(original).read_bytes())
    return campaign


def _as_scenario(replay: Replay) -> Iterator[Shown]:
    for planned, events in (it.shown for it in replay.fates):
        trial = replace(planned.trial, scenario=replay.title)
        yield Shown(planned._replace(trial=trial), events)
