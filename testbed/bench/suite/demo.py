"""Runs a library campaign with some settings changed. Most cases run the demo campaign."""

from collections.abc import Generator, Iterator

from testbed.analysis.tables import Tables, analyse
from testbed.bench.campaigns import Settings, run_checked
from testbed.bench.harness import Figure
from testbed.campaign.plan import make_plan
from testbed.journal import Event
from testbed.spec.load import load_campaign

Finding = Figure | str
"""A number to be judged against a target is a `Figure`. Anything else is a line of text."""
Findings = Iterator[Finding]

_DEMO_CHANGES: Settings = {"telemetry": "none", "workload": "ring", "responses": "reroute"}


def journals(campaign: str = "demo", /, **settings: object) -> list[list[Event]]:
    """Run every trial of a campaign, and return the journals.

    Unless told otherwise, the demo runs without telemetry, and its job is `ring`, rerouted.
    """
    defaults = _DEMO_CHANGES if campaign == "demo" else {}
    pairs = [f"{key}={value}" for key, value in (defaults | settings).items()]
    plan = make_plan(load_campaign(campaign, pairs))
    return [run_checked(plan, trial, campaign) for trial in plan.trials]


def run(**settings: object) -> Generator[Finding, None, Tables]:
    """Run the demo, and go on as `tables_of` does."""
    return tables_of(journals(**settings))


def tables_of(runs: list[list[Event]]) -> Generator[Finding, None, Tables]:
    """Yield a warning for each inconclusive trial, and return the tables."""
    tables = analyse(runs)
    for trial in tables.trials.query("status == 'inconclusive'").itertuples():
        yield f"the next figures include an inconclusive trial: {trial.reason!s}"
    return tables


def flapping(
    mode: str, length_ms: int, every_ms: float, repeat: int, link: str = "h1:rail0"
) -> Settings:
    """The settings for a trial in which one link flaps regularly."""
    flap = {"kind": "flap", "at": "100ms", "link": link, "mode": mode, "repeat": repeat}
    flap |= {"duration": f"{length_ms}ms", "every": f"{every_ms}ms"}
    return {"faults": flap, "duration": f"{100 + every_ms * repeat:.0f}ms"}
