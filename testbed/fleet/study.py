"""A whole study of a fleet: its failures, and each remedy's annual cost by both methods."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from testbed.errors import InputError
from testbed.fabric.graph import Fabric
from testbed.fleet import settings, uncertainty, values
from testbed.fleet.backtest import Prediction, backtest
from testbed.fleet.checkpoints import checkpointing
from testbed.fleet.comparison import RemedyResult, compare
from testbed.fleet.costs import job_classes
from testbed.fleet.failures import failures
from testbed.fleet.from_campaign import CampaignMeasurements
from testbed.fleet.from_trace import TraceFit
from testbed.fleet.inputs import FLAP_SHAPE, YEAR_S, Inputs, option
from testbed.fleet.poisson import stock_for
from testbed.fleet.recommendation import Recommendation, recommend
from testbed.fleet.remedies import DETECTORS, Remedy, remedies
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
    set_aside: list[str]
    """A sentence for each kind of measurement that was not used."""

    @cached_property
    def recommendation(self) -> Recommendation | None:
        return recommend(self.rows)

    @cached_property
    def timeouts(self) -> list[settings.Setting]:
        return settings.timeouts(self.inputs)

    @cached_property
    def shorter_timeout(self) -> settings.Setting | None:
        """The timeout that costs least, if it is shorter than today's and the gain matters."""
        return settings.cheapest_if_shorter(self.timeouts, self.inputs)

    @property
    def events_per_year(self) -> dict[str, float]:
        events: dict[str, float] = defaultdict(float)
        for failure in failures(self.inputs):
            if failure.name == "flap":
                events["self-healing flap"] += failure.per_year * (1 - self.inputs.disruptive_share)
                events["disruptive flap"] += failure.per_year * self.inputs.disruptive_share
            else:
                events[failure.name] += failure.per_year
        return {name: count for name, count in events.items() if count}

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


def study(
    given: Values,
    *,
    results: Path | None = None,
    trace: Path | Sequence[Path] = (),
    trace_gpus: int | None = None,
    fabric: Fabric | None = None,
    seed: int = 1,
) -> Study:
    """Study a fleet. Given inputs override measured ones, which override the defaults."""
    measured: Values = {}
    inputs, detectors = values.resolve(values.defaults() | given), DETECTORS
    validation, set_aside, recorded = {}, [], None
    if results:
        campaign = CampaignMeasurements.load(results)
        measured |= campaign.fleet_inputs(inputs.gpus_per_node)
        detectors = campaign.detectors(inputs.stressed_share) or detectors
        if detectors is DETECTORS and not measured:
            raise InputError(f"--from: {results} has no outage, so nothing to carry over")
        detectors = {
            name: {key: one for key, one in changes.items() if key not in given}
            for name, changes in detectors.items()
        }
        validation["campaign"] = backtest(campaign)
        set_aside += campaign.set_aside(inputs.stressed_share)
    elif inputs.stressed_share:
        raise InputError("--stressed-share: this weighs a campaign's trials, so also give --from")
    if trace:
        record = TraceFit(trace, trace_gpus, fabric)
        measured |= record.values(inputs)
        set_aside += record.notes
        validation["trace"], recorded = record.backtest(), record.flaps(inputs)
        if recorded and (shaping := [option(name) for name in FLAP_SHAPE if name in given]):
            recorded = None
            set_aside.append(
                f"The record's own flaps are set aside for {', '.join(shaping)}. Lengths are "
                "exponential about their means."
            )
    every = values.settled(values.defaults() | measured | given)
    if recorded:  # the record's flaps are resampled in place of these ranges
        every |= {name: replace(every[name], range=None) for name in FLAP_SHAPE}
    inputs, simulator = replace(values.resolve(every), recorded=recorded), Simulator(seed)
    choices = [*remedies(detectors), *settings.setting_remedies(inputs)]
    rows = compare(choices, inputs, every, simulator, seed)
    sensitivities, years = uncertainty.sensitivities(inputs, every), simulator.years(rows[0].jobs)
    return Study(every, inputs, rows, sensitivities, years, validation, set_aside)
