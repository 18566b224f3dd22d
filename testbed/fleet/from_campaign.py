"""Derives the model's inputs from a campaign's results, and scales each to a fleet."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import pandas as pd
from pydantic import TypeAdapter

from testbed import journal
from testbed.analysis.tables import Tables, is_censored
from testbed.campaign.results import Folder
from testbed.errors import InputError
from testbed.fabric.generators import generate
from testbed.fleet.inputs import DAY_S
from testbed.fleet.values import Value, Values
from testbed.spec.topology import Topology
from testbed.spec.units import TIME, S

OUTAGES = ("self-healing", "disruptive", "hard")

_RULE_OF_THREE = 3  # the 95% upper bound on a Poisson mean when no event was seen
_MAX_DETECTORS = 12


@dataclass(frozen=True)
class CampaignMeasurements:
    path: Path
    campaign: dict[str, Any]
    tables: Tables
    """The rows of the trials whose status is `ok`."""

    @classmethod
    def load(cls, path: Path) -> "CampaignMeasurements":
        folder = Folder(path)
        tables = folder.tables(manifest := folder.manifest())
        trials = tables.trials[tables.trials["status"] == "ok"]
        if trials.empty:
            raise InputError(f"--from: {path} has no sound trial")
        faults = tables.faults[tables.faults["trial"].isin(trials["trial"])]
        keys = [key for key in tables.swept if key.startswith("detectors.")]
        ok_only = Tables(_with_settings(faults, keys), _with_settings(trials, keys))
        return cls(path, manifest.data["campaign"], ok_only)

    @property
    def outages(self) -> pd.DataFrame:
        return self.tables.faults[self.tables.faults["class"].isin(OUTAGES)]

    def fleet_inputs(self, nics: int) -> Values:
        """The inputs that apply to every detector, scaled to a node with this many NICs."""
        failed_over = self.outages.query("response == 'failover' and carried_bytes > 0")
        if (ratios := failed_over["degraded_ratio"].dropna()).empty or self._sweeps("topology"):
            return {}
        ratio, source = float(ratios.median()), f"the median of {len(ratios)} under failover"
        ports = self._rails_of_job(failed_over["trial"].iloc[0])
        if min(ports, nics) > 1 and ports != nics:
            source = f"{source}, {ratio:.0%} on {ports} rails, its delay scaled by 1/(n-1)"
            ratio = 1 / (1 + (1 / ratio - 1) * (ports - 1) / (nics - 1))
        return {"degraded_ratio": Value(min(1, ratio), "measured", source)}

    def _rails_of_job(self, trial: str) -> int:
        """The number of rails that the job used: from its journal, or else from the topology."""
        if trial in (folder := Folder(self.path)).trials():
            header = cast(journal.Trial, folder.events(trial)[0])
            hosts = header.hosts.keys() & next(iter(header.job_hosts.values()), [])
            if hosts:  # each has an address on every rail, and one that spans the rails
                return min(len(header.hosts[host]) - 1 for host in hosts)
        topology = self.campaign.get("topology", {})
        sizes = (topology.get(key) for key in ("rails", "tors", "planes"))
        return math.prod(size for size in sizes if isinstance(size, int))

    def detectors(self) -> dict[str, Values]:
        """The inputs for each detector that has a detection time."""
        names = self.tables.trials["detector"].unique()[:_MAX_DETECTORS]
        found = {name: self._timings(name) | self._false_alarms(name) for name in names}
        return {name: values for name, values in found.items() if "detect_time" in values}

    def _timings(self, detector: str) -> Values:
        """A detector's times, from the faults that keep carrier up if any: they are the hardest."""
        faults = self.outages[self.outages["detector"] == detector]
        faults = faults[faults["detected"].isin(["yes", "late", "missed"])]
        carrier_up = faults[faults["mode"].isin(["silent", "one-way"])]
        faults, which = (
            (faults, "that drop carrier") if carrier_up.empty else (carrier_up, "that keep carrier")
        )
        if faults.empty:
            return {}
        # Missing a flap that is shorter than its timer says nothing about a detector's speed.
        informative = faults[(faults["detected"] != "missed") | (faults["class"] != "self-healing")]
        faults = faults if informative.empty else informative
        median_s = float(faults["detect_ms"].fillna(math.inf).median()) / 1000
        source = f"the median of {len(faults)} faults {which}, a missed one being never; not scaled"
        values = {"detect_time": Value(median_s, "measured", source)}
        rescued = faults.query("response != 'none' and carried_bytes > 0 and detected == 'yes'")
        rescued = rescued[rescued["outcome"].isin(["unaffected", "absorbed"])]
        # Only `failover` tells a pinned job, and a lower bound is no measurement.
        trials = self.tables.trials
        waiting = trials.loc[
            (trials["pinned"] == "yes") & (trials["response"] != "failover"), "trial"
        ]
        rescued = rescued[~rescued["trial"].isin(waiting) & ~is_censored(rescued, "timeouts")]
        if not (rest_ms := (rescued["stall_ms"] - rescued["detect_ms"]).dropna()).empty:
            source = (
                f"the median stall less detection, of {len(rest_ms)}; the lab's, and not scaled"
            )
            values["resume_time"] = Value(
                max(0, float(rest_ms.median())) / 1000, "measured", source
            )
        return values

    def _false_alarms(self, detector: str) -> Values:
        """A detector's false alarms a link-day. Both ends report each one, so counts are halved.

        Trials with injected stress are left out, since theirs is not an everyday rate.
        """
        faults, trials = self.tables.faults, self.tables.first_job_only().trials
        stressed = trials["trial"].isin(faults.loc[faults["class"] == "stress", "trial"])
        trials = trials[(trials["detector"] == detector) & ~stressed]
        if not (link_days := sum(map(self._link_seconds, trials["trial"])) / DAY_S):
            return {}
        seen = math.ceil(trials["false_alarms"].sum() / 2)
        over = f"in {24 * link_days:.3g} unstressed link-hours"
        if seen:
            source = f"{seen} {over}; scaled by the fleet's links"
            return {"false_alarms": Value(seen / link_days, "measured", source)}
        most = _RULE_OF_THREE / link_days
        source = f"none {over}, which is only an upper bound of {most:.3g} a link-day (95%)"
        return {"false_alarms": Value(0, "measured", source, (0, most))}

    def _link_seconds(self, trial: str) -> float:
        """A trial's links times its length.

        It is 0 if the journal is missing and the topology would have to be read from a user's
        files.
        """
        journal = self.path / "trials" / trial / "events.jsonl"
        with suppress(OSError, ValueError, KeyError), journal.open("rb") as lines:
            header = json.loads(lines.readline())
            return float(len(header["links"]) * (header["duration_ns"] + header["warmup_ns"]) / S)
        topology = self.campaign.get("topology", {"file": None})
        if topology.keys() & {"file", "topo"} or self._sweeps("topology", "duration"):
            return 0
        links = generate(TypeAdapter(Topology).validate_python(topology)).links
        return len(links) * float(TIME.parse(self.campaign["duration"]) / S)

    def _sweeps(self, *keys: str) -> bool:
        return any(key.startswith(keys) for key in self.tables.swept)


def _with_settings(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Add the swept settings to detectors' names, so that each setting counts as a detector."""

    def name(row: dict[Any, Any]) -> str:
        own = (
            key for key in keys if (step := key.split(".")[1]) == row["detector"] or step.isdigit()
        )
        return " ".join([row["detector"], *(str(row[key]) for key in own)])

    return rows.assign(detector=pd.Series(map(name, rows.to_dict("records")), rows.index, object))
