"""The reference page for workloads, built from their models and the engines' declarations."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, assert_never, get_args, get_origin

from docs.generate.markdown import code, codes, table
from docs.generate.models import KEY_COLUMNS, default, meaning, summary
from testbed.journal import Ending
from testbed.spec import shorthand
from testbed.spec.collectives import COLLECTIVES
from testbed.spec.command import Command
from testbed.spec.engines import (
    ENGINES,
    LAUNCHERS,
    TRAINING_ENGINE,
    Executable,
    PythonPackage,
    Requirement,
    Runner,
)
from testbed.spec.job import ONLY_JOB, BaseWorkload, IbRetries, Placed
from testbed.spec.model import Model
from testbed.spec.retries import NCCL_DEFAULTS, ib_timeout_ns
from testbed.spec.training import Train
from testbed.spec.workload import Ledger, NoWorkload, Shared, SingleJob, Workload
from testbed.text.durations import format_duration

_ENDINGS: dict[Ending, str] = {
    "retry-exceeded": "A connection spent its retries, which verbs report as completion status 12",
    "watchdog": "A job with a retry budget had a step that lasted `watchdog`",
    "stalled": "A path was left, but the job has no recovery or took no step within `patience`",
    "no-path": "Its hosts were running, and could not all reach each other",
    "host-lost": "One of its hosts had failed",
    "no-spare": "`spare` recovery had too few fit spares",
    "too-few-hosts": "`elastic` recovery had fewer fit hosts than `min_hosts`",
    "no-checkpoint": "Both hosts that held a shard of a `memory` checkpoint were lost",
    "exited": "A command ended with an error",
    "recovering": "The trial ended before the recovery did",
}


def render() -> str:
    models = shorthand.models(Workload)
    blocks = [
        "# Workloads",
        "A campaign's `workload` is the traffic that the faults hit. Write it as a kind, or as a "
        "mapping with `kind` and its keys. [Limits](limits.md) has the largest jobs.",
        table(("`kind`", "What runs"), ((_kinds(model), summary(model)) for model in models)),
        "These keys apply to all of a workload's hosts. They are refused if every job runs on "
        "`roce`, and background flows then have Linux's 200ms and reno.",
        _keys(BaseWorkload),
        *_jobs(),
        *(block for model in models for block in _SECTIONS[model]()),
    ]
    return "\n\n".join(blocks) + "\n"


def _jobs() -> Iterator[str]:
    yield "## Keys of every job"
    yield "A collective, a training job and a command each run one rank on each of their hosts."
    yield _keys(Placed)
    yield "### Retry budgets"
    nccl = IbRetries()
    yield (
        "`stall_limit: {ib_timeout: 18, ib_retry_cnt: 7}` gives NCCL_IB_TIMEOUT and "
        f"NCCL_IB_RETRY_CNT, which default to {nccl.ib_timeout} and {nccl.ib_retry_cnt}. The "
        "timeout T is 4.096 µs × 2^`ib_timeout`, and 0, or 32 and over, means never. The count r "
        "is 0 to 7. Under `roce`, a `stall_limit` that is a time stands for 7 timeouts."
    )
    yield (
        "The budget belongs to a connection. It runs only while data is unacknowledged, and starts "
        "afresh on progress. An outage under r × T is survived, and the error comes at "
        "(r + 1) × T. A NAK just before the outage spends a retry, and brings both forward by T. "
        "A pause with nothing in flight ends the job only at `watchdog`."
    )
    yield table(
        ("`ib_timeout`", "T", "Survives", "Error at", "NCCL's default"),
        (
            (str(n), *(format_duration(times * ib_timeout_ns(n)) for times in (1, 7, 8)), versions)
            for n, versions in NCCL_DEFAULTS.items()
        ),
    )
    yield (
        "NCCL's settings mean the same [over TCP](../explanation/roce.md#nccls-settings-over-tcp), "
        "for every engine, training and your own command. Such a job dies only of data that "
        "was unacknowledged for the budget, but TCP still resends by itself, so its stall is TCP's "
        "and it can outlive a short outage even with no retries or no timer. "
        "A timeout that the lab's own queues could reach is "
        "[refused](../explanation/roce.md#timeouts-that-are-refused)."
    )
    yield "### Pinning"
    yield (
        "A pinned job's connection on a rail comes and goes only by that rail's NIC, as a queue "
        "pair does. Rerouting helps it between switches, and over a second port of the same NIC. "
        "Only `failover` and `nccl-failover` take it to another NIC. A job with a retry budget is "
        "pinned unless it says `pinned: false`. Over TCP, jobs that share a host must agree."
    )
    yield "### Hangs"
    yield (
        "A TCP job whose `stall_limit` is a time has no retry budget, and ends when a step has "
        "lasted that long. With no response, it survives an outage shorter than a third of the "
        "limit, and dies of one longer than the limit. In between, TCP's backoff decides. The "
        "library's workloads set `3s`. A failed host's processes freeze without closing their "
        "connections."
    )
    yield "A job that stays dead has an `ending` in `trials.csv`."
    yield table(("`ending`", "Why"), ((code(name), _ENDINGS[name]) for name in get_args(Ending)))
    yield "### Placement"
    yield table(
        ("`hosts`", "`placement`", "The job's ring"),
        (
            ("A list", "", "Those hosts, in that order. Several jobs may name the same host"),
            (
                "A number",
                "`aligned`",
                "Free hosts, from the pod that has the most and then from the next, so that the "
                "ring stays on its rails",
            ),
            (
                "A number",
                "`scattered`",
                "A free host from each pod in turn, so that hops cross the spines",
            ),
            ("Left out", "Either", "Every compute host, even if another job has it"),
        ),
    )
    yield (
        "A [compute host](topologies.md) is free unless a job names it, or an earlier job was "
        "given it by number. A host with fewer NICs joins only a job that names it. In a "
        "`leaf-spine` fabric, racks count as pods. `testbed plan` shows each ring, and which jobs "
        "share links."
    )


def _collectives() -> Iterator[str]:
    yield "## Collectives"
    yield (
        "A step moves float32 values over all of the job's rails at once, and every rank checks "
        "its result against the exact one. As in nccl-tests, bus bandwidth is `size` divided by "
        "the step's time, multiplied by a factor for the n ranks."
    )
    yield table(
        ("`kind`", "What each rank does", "Factor", "Engines"),
        (
            (
                code(name),
                collective.description,
                f"{collective.passes if collective.passes > 1 else ''}(n-1)/n",
                ", ".join(code(key) for key, it in ENGINES.items() if name in it.collectives),
            )
            for name, collective in COLLECTIVES.items()
        ),
    )
    yield _keys(SingleJob, BaseWorkload, Placed)
    yield "### Engines"
    yield _runners("`engine`", ENGINES.items())
    yield "`testbed doctor` says which engines this machine can run, and how to install the rest."


def _training() -> Iterator[str]:
    yield "## Training"
    yield (
        f"`train` runs on the {code(TRAINING_ENGINE)} engine. Its defaults are assumptions, "
        "scaled to trials that last seconds. [Jobs](../explanation/jobs.md) explains recovery and "
        "checkpoints, and [Host checks](host-checks.md) lists the `checks`."
    )
    yield _keys(Train, BaseWorkload, Placed)


def _command() -> Iterator[str]:
    yield "## Your own command"
    yield "[Run your own job](../how-to/run-your-job.md) has an example, and what to check."
    yield _keys(Command, BaseWorkload, Placed)
    yield (
        "In `step_pattern`, the group `step`, or else the first group, is the step's number, and a "
        "group `wrong` marks a wrong result. Each matching line is one step, unless it repeats the "
        "number of the line before. A step ends when the last of the ranks that print has printed "
        "it."
    )
    yield "### Launchers"
    yield _runners("`launcher`", LAUNCHERS.items())


def _shared() -> Iterator[str]:
    yield "## Several jobs"
    yield _keys(Shared, BaseWorkload)
    yield (
        "Each job is a [collective](#collectives), with the [keys of every job]"
        "(#keys-of-every-job). It has its own rows in both result tables and its own ideal step, "
        "survives or dies by itself, and is selected by `job` in an expectation. Its baseline is "
        "measured with the other jobs running. A flap's class depends on the shortest "
        f"`stall_limit`. The only job of any other workload is named {code(ONLY_JOB)}."
    )


def _ledger() -> Iterator[str]:
    yield "## The ledger"
    yield (
        "`ledger` needs a mesh. [Atomic transfer](../explanation/atomic-transfer.md) explains its "
        "two protocols."
    )
    yield _keys(Ledger, BaseWorkload)


_SECTIONS: dict[type[Model], Callable[[], Iterable[str]]] = {
    SingleJob: _collectives,
    Train: _training,
    Command: _command,
    Shared: _shared,
    Ledger: _ledger,
    NoWorkload: lambda: (),
}
"""The section for each kind of workload. A kind that is missing here is a KeyError."""


def _runners(key: str, runners: Iterable[tuple[str, Runner]]) -> str:
    return table(
        (key, "What it is", "Transport", "Steered by `failover`", "Needs"),
        (
            (
                code(name),
                runner.description,
                runner.transport,
                "Yes" if runner.steerable else "No",
                ", ".join(map(_requirement, runner.requires)) or "Nothing",
            )
            for name, runner in runners
        ),
    )


def _requirement(requirement: Requirement) -> str:
    match requirement:
        case PythonPackage():
            return f"The {code(requirement.extra)} extra"
        case Executable():
            return f"{code(requirement.name)} from {requirement.debian_package}"
        case _:
            assert_never(requirement)


def _keys(model: type[Model], *documented: type[Model]) -> str:
    """A table of the model's keys, leaving out `kind` and the keys of `documented` models."""
    omitted = {"kind", *(key for other in documented for key in other.model_fields)}
    rows = (
        (code(key), default(field), _meaning_with_choices(model, key))
        for key, field in model.model_fields.items()
        if key not in omitted
    )
    return table(KEY_COLUMNS, rows)


def _meaning_with_choices(model: type[Model], key: str) -> str:
    text, annotation = meaning(model, key), model.model_fields[key].annotation
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    if all(code(choice) in text for choice in choices):
        return text
    return f"{text} One of {codes(choices)}."


def _kinds(model: type[Model]) -> str:
    return codes(get_args(model.model_fields["kind"].annotation))
