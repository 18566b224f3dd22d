"""Running a campaign, and reading its results, from Python."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from testbed.analysis.expectations import Judgement, judge
from testbed.analysis.summary import summary
from testbed.analysis.tables import Tables, analyse
from testbed.campaign.plan import make_plan
from testbed.campaign.results import Folder
from testbed.campaign.run import Run
from testbed.fabric.graph import Fabric
from testbed.lab.backends import Choice, Kind
from testbed.spec.expect import Expectation
from testbed.spec.load import load_campaign
from testbed.spec.written import Written, as_reference, as_settings


@dataclass(frozen=True, eq=False)
class Results:
    trials: pd.DataFrame
    """As trials.csv."""
    faults: pd.DataFrame
    """As faults.csv."""
    expectations: list[Judgement]
    summary: str
    """As `testbed run` prints it."""
    path: Path | None

    @property
    def passed(self) -> bool:
        """No trial failed and every expectation held, so the command would have exited with 0."""
        held = all(judgement.verdict == "pass" for judgement in self.expectations)
        return held and not (self.trials["status"] == "error").any()

    def __repr__(self) -> str:
        return self.summary


def run(
    campaign: Written,
    *,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    fabric: Fabric | None = None,
    backend: Kind = "netns",
    image: str | None = None,
) -> Results:
    """Run a campaign. Without `out`, nothing is kept on disk.

    `settings` are as for `--set`, and `fabric` stands in for the campaign's topology.
    """
    plan = make_plan(load_campaign(as_reference(campaign), as_settings(settings)), fabric)
    path = None if out is None else Path(out)
    with ExitStack() as stack:
        folder = Folder(path or Path(stack.enter_context(TemporaryDirectory())))
        running = Run(plan, folder, Choice(backend, image))
        running.execute()
    return _results(running.tables(), plan.campaign.expect, path)


def load(path: str | Path) -> Results:
    """Recompute a results folder from its journals. Nothing is written."""
    folder = Folder(Path(path))
    manifest = folder.manifest()
    return _results(analyse(folder.journals(manifest)), manifest.expect, folder.path)


def _results(tables: Tables, expect: Iterable[Expectation], path: Path | None) -> Results:
    judgements = [judge(expectation, tables) for expectation in expect]
    return Results(tables.trials, tables.faults, judgements, summary(tables, judgements), path)
