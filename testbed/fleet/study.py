"""One whole answer: the fleet's failures, and each remedy's year by both methods."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.fleet import uncertainty, values
from testbed.fleet.backtest import Prediction, backtest
from testbed.fleet.comparison import Row, compare
from testbed.fleet.costs import all_jobs
from testbed.fleet.failures import equipment, failures
from testbed.fleet.from_campaign import Measurements
from testbed.fleet.from_trace import Recorded
from testbed.fleet.inputs import HOUR_S, YEAR_S, Inputs
from testbed.fleet.poisson import stock_for
from testbed.fleet.remedies import DETECTORS, Remedy, checkpointing, remedies, young_s
from testbed.fleet.simulation import Simulator
from testbed.fleet.uncertainty import Swing
from testbed.fleet.values import Values


@dataclass(frozen=True)
class Study:
    values: Values
    inputs: Inputs
    rows: list[Row]
    swings: list[Swing]
    simulated_years: float
    checks: dict[str, list[Prediction]]

    @property
    def events_per_year(self) -> dict[str, float]:
        events: dict[str, float] = defaultdict(float)
        for failure in failures(self.inputs):
            events[failure.name] += failure.per_year
        return dict(events)

    @property
    def flap_gap_s(self) -> float:
        flaps = sum(count for name, count in self.events_per_year.items() if "flap" in name)
        return YEAR_S / flaps if flaps else math.inf

    @property
    def best_checkpoint_s(self) -> float:
        left_to_the_model = replace(self.inputs, checkpoint_interval=None)
        return checkpointing(left_to_the_model, self.rows[0].jobs.mttf_s).interval_s

    @property
    def spare_nodes(self) -> int:
        return sum(jobs.spares_for_risk for jobs in all_jobs(self.inputs, Remedy("", "spare")))

    @property
    def spare_optics(self) -> int:
        used = self.events_per_year.get("optic", 0) * self.inputs.optic_lead_time / YEAR_S
        return stock_for(used, self.inputs.risk)

    def as_json(self) -> dict[str, Any]:
        """The first remedy's figures stand at the top too. Infinity is left to the caller."""
        first, parts = self.rows[0], equipment(self.inputs)
        described = [_describe(row) for row in self.rows]
        return {
            **{key: value for key, value in described[0].items() if key not in ("name", "inputs")},
            "gpus": self.inputs.gpus,
            "equipment": parts._asdict() | {"optics": parts.optics},
            "events_per_year": self.events_per_year,
            "flap_gap_s": self.flap_gap_s,
            "best_checkpoint_min": self.best_checkpoint_s / 60,
            "young_checkpoint_min": young_s(first.jobs.saving.pause_s, first.jobs.mttf_s) / 60,
            "spares_for_risk": {"nodes": self.spare_nodes, "optics": self.spare_optics},
            "simulated_years": self.simulated_years,
            "remedies": described,
            "sensitivity": [swing._asdict() for swing in self.swings],
            "inputs": {name: vars(one) for name, one in self.values.items()},
            "validation": {
                source: [one._asdict() | {"error": one.error} for one in predictions]
                for source, predictions in self.checks.items()
            },
        }


def study(
    given: Values,
    *,
    results: Path | None = None,
    trace: Path | None = None,
    trace_gpus: int | None = None,
    seed: int = 1,
) -> Study:
    """What is given outranks what is measured, and that outranks the defaults."""
    measured: Values = {}
    inputs, detectors, checks = values.settle(values.defaults() | given), DETECTORS, {}
    if results:
        campaign = Measurements.load(results)
        measured |= campaign.common(inputs.gpus_per_node)
        detectors, checks["campaign"] = campaign.detectors() or detectors, backtest(campaign)
        if detectors is DETECTORS and not measured:
            raise InputError(f"--from: {results} has no outage, so nothing to carry over")
        detectors = {
            name: {key: one for key, one in its.items() if key not in given}
            for name, its in detectors.items()
        }
    if trace:
        record = Recorded(trace, trace_gpus)
        measured |= record.values(inputs)
        checks["trace"] = record.backtest(inputs)
    every = values.defaults() | measured | given
    inputs, simulator, choices = values.settle(every), Simulator(seed), remedies(detectors)
    rows = compare(choices, inputs, every, simulator, seed)
    swings = uncertainty.swings(inputs, every, choices[0])
    return Study(every, inputs, rows, swings, simulator.years(rows[0].jobs), checks)


def _describe(row: Row) -> dict[str, Any]:
    return {
        "name": row.remedy.name,
        "progress": row.makes_progress,
        "job_mttf_h": row.jobs.mttf_s / HOUR_S,
        "checkpoint_min": row.jobs.saving.interval_s / 60,
        **row.year._asdict(),
        "saving": row.saving,
        "method": "closed form" if row.closed_form_holds else "simulation",
        "goodput_closed_form": row.closed_form.goodput,
        "goodput_simulated": row.simulated.goodput,
        "goodput_interval": row.goodput_interval,
        "dollars_interval": row.dollars_interval,
        "saving_interval": row.saving_interval,
        "inputs": {name: vars(one) for name, one in row.remedy.changes.items()},
    }
