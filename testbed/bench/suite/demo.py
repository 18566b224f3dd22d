"""The demo campaign with some settings changed, which is what most cases run."""

import click

from testbed.analysis.tables import Tables, analyse
from testbed.campaign.plan import make_plan
from testbed.campaign.trial import run_trial
from testbed.errors import MachineError
from testbed.journal import Event
from testbed.spec.load import load_campaign


def journals(campaign: str = "demo", /, **settings: object) -> list[list[Event]]:
    usual = {"telemetry": "none"} if campaign == "demo" else {}
    pairs = [f"{key}={value}" for key, value in (usual | settings).items()]
    plan = make_plan(load_campaign(campaign, pairs))
    return [run_trial(plan, trial).events for trial in plan.trials]


def run(**settings: object) -> Tables:
    tables = analyse(journals(**settings))
    for reason in tables.trials.query("status == 'error'")["reason"]:
        raise MachineError(reason)
    for trial in tables.trials.query("status == 'inconclusive'").itertuples():
        click.echo(f"the next figure includes an inconclusive trial: {trial.reason!s}")
    return tables


def flapping(
    mode: str, length_ms: int, every_ms: float, repeat: int, link: str = "h1:rail0"
) -> dict[str, object]:
    flap = {"kind": "flap", "at": "100ms", "link": link, "mode": mode, "repeat": repeat}
    flap |= {"duration": f"{length_ms}ms", "every": f"{every_ms}ms"}
    return {"faults": flap, "duration": f"{100 + every_ms * repeat:.0f}ms"}
