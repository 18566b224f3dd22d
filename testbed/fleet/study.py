"""A whole study of a fleet: its failures, and each remedy's annual cost by both methods."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.fleet import uncertainty, values
from testbed.fleet.backtest import Prediction, backtest
from testbed.fleet.comparison import RemedyResult, compare
from testbed.fleet.costs import job_classes
from testbed.fleet.failures import equipment, failures
from testbed.fleet.from_campaign import CampaignMeasurements
from testbed.fleet.from_trace import TraceFit
from testbed.fleet.inputs import HOUR_S, YEAR_S, Inputs
from testbed.fleet.poisson import stock_for
from testbed.fleet.remedies import DETECTORS, Remedy, checkpointing, remedies, young_s
from testbed.fleet.simulation import Simulator
from testbed.fleet.uncertainty import Sensitivity
from testbed.fleet.values import Values


@dataclass(frozen=True)
class Study:
    values: Values
    inputs: Inputs
    rows: list[RemedyResult]
    sensitivities: list[Sensitivity]
    simulated_years: float
    validation: dict[str, list[Prediction]]
    """The model's predictions beside the observed figures, for a `campaign` and a `trace`."""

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
        with_best_interval = replace(self.inputs, checkpoint_interval=None)
        return checkpointing(with_best_interval, self.rows[0].jobs.mttf_s).interval_s

    @property
    def spare_nodes(self) -> int:
        return sum(jobs.spares_for_risk for jobs in job_classes(self.inputs, Remedy("", "spare")))

    @property
    def spare_optics(self) -> int:
        used = self.events_per_year.get("optic", 0) * self.inputs.optic_lead_time / YEAR_S
        return stock_for(used, self.inputs.risk)

    def as_json(self) -> dict[str, Any]:
        """The study for `--json`. The first remedy's figures are repeated at the top level.

        Infinite values are left in, for the caller to replace.
        """
        first, parts = self.rows[0], equipment(self.inputs)
        described = [_describe(row) for row in self.rows]
        return {
            **{key: value for key, value in described[0].items() if key not in ("name", "inputs")},
            "gpus": self.inputs.gpus,
            "equipment": parts._asdict() | {"optics": parts.optics},
            "events_per_year": self.events_per_year,
            "flap_gap_s": self.flap_gap_s,
            "best_checkpoint_min": self.best_checkpoint_s / 60,
            "young_checkpoint_min": young_s(first.jobs.checkpoints.pause_s, first.jobs.mttf_s) / 60,
            "spares_for_risk": {"nodes": self.spare_nodes, "optics": self.spare_optics},
            "simulated_years": self.simulated_years,
            "remedies": described,
            "sensitivity": [sensitivity._asdict() for sensitivity in self.sensitivities],
            "inputs": {name: vars(one) for name, one in self.values.items()},
            "validation": {
                source: [one._asdict() | {"error": one.error} for one in predictions]
                for source, predictions in self.validation.items()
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
    """Study a fleet. Given inputs override measured ones, which override the defaults."""
    measured: Values = {}
    inputs, detectors, validation = values.resolve(values.defaults() | given), DETECTORS, {}
    if results:
        campaign = CampaignMeasurements.load(results)
        measured |= campaign.fleet_inputs(inputs.gpus_per_node)
        detectors, validation["campaign"] = campaign.detectors() or detectors, backtest(campaign)
        if detectors is DETECTORS and not measured:
            raise InputError(f"--from: {results} has no outage, so nothing to carry over")
        detectors = {
            name: {key: one for key, one in changes.items() if key not in given}
            for name, changes in detectors.items()
        }
    if trace:
        record = TraceFit(trace, trace_gpus)
        measured |= record.values(inputs)
        validation["trace"] = record.backtest(inputs)
    every = values.defaults() | measured | given
    inputs, simulator, choices = values.resolve(every), Simulator(seed), remedies(detectors)
    rows = compare(choices, inputs, every, simulator, seed)
    sensitivities = uncertainty.sensitivities(inputs, every, choices[0])
    return Study(every, inputs, rows, sensitivities, simulator.years(rows[0].jobs), validation)


def _describe(row: RemedyResult) -> dict[str, Any]:
    return {
        "name": row.remedy.name,
        "progress": row.makes_progress,
        "job_mttf_h": row.jobs.mttf_s / HOUR_S,
        "checkpoint_min": row.jobs.checkpoints.interval_s / 60,
        **row.annual_cost._asdict(),
        "saving": row.saving,
        "method": "closed form" if row.closed_form_holds else "simulation",
        "goodput_closed_form": row.closed_form.goodput,
        "goodput_simulated": row.simulated.goodput,
        "goodput_interval": row.goodput_interval,
        "dollars_interval": row.dollars_interval,
        "saving_interval": row.saving_interval,
        "inputs": {name: vars(one) for name, one in row.remedy.changes.items()},
    }
