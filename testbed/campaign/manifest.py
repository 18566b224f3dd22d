"""A results folder's manifest: what was run, on what, and how far it has got."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from testbed.analysis.gate import Gate
from testbed.analysis.tables import Tables
from testbed.campaign import fingerprint, machine, pace
from testbed.campaign.series import Series
from testbed.errors import InputError, printable
from testbed.spec.backends import BackendChoice
from testbed.spec.campaign import Campaign
from testbed.spec.expect import Expectation

FORMAT = 1


@dataclass
class Manifest:
    data: dict[str, Any]
    """The contents of manifest.json."""
    expect: list[Expectation]
    planned: int
    finished: int

    @classmethod
    def parse(cls, data: Any) -> "Manifest":
        if (version := data["format"]) > FORMAT:
            raise InputError(f"format {version} needs a newer flap-testbed")
        expect = [Expectation.model_validate(item) for item in data["campaign"]["expect"]]
        return cls(data, expect, int(data["trials"]["planned"]), int(data["trials"]["finished"]))

    @classmethod
    def of(cls, series: Series, backend: BackendChoice) -> "Manifest":
        data: dict[str, Any] = {
            "format": FORMAT,
            "started": now(),
            "campaign": series.campaign.as_written(),
            "digest": fingerprint.fingerprint(series),
            "backend": " ".join(filter(None, backend)),
            **machine.describe(),
            "mechanisms": {},
            "trials": {"planned": len(series.trials), "finished": 0},
        }
        if any(plan.chosen for plan in series.plans):
            data["chosen"] = [pace.as_written(plan.chosen) for plan in series.plans]
        if series.fabric_is_given:
            links = series.plans[0].fabric.links
            del data["campaign"]["topology"]
            data["cabling"] = [[*map(str, link.ends), link.rate_bps] for link in links]
        return cls.parse(data)

    def gate(self, tables: Tables) -> Gate:
        return Gate.of(tables, self.expect, self.planned)

    def stored(self) -> dict[str, Any]:
        return self.data | {"trials": {"planned": self.planned, "finished": self.finished}}

    def difference(self, other: "Manifest", series: Series) -> str | None:
        """Why `series`, whose manifest is `other`, cannot resume this run. None if it can."""
        old, new = (_normalised(it.data["campaign"], series.campaign) for it in (self, other))
        backends = self.data.get("backend"), other.data["backend"]
        if found := _difference(old, new, "campaign") or _difference(*backends, "backend"):
            return printable(found.removeprefix("campaign."))
        same = fingerprint.matches(self.data.get("digest"), self.data["campaign"], series)
        return None if same else "a file that it names gives another fabric, or other faults"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _normalised(written: dict[str, Any], current: Campaign) -> dict[str, Any]:
    """A stored campaign as this version writes it, so that equal values have equal text.

    One that is not valid is returned as it is, and the comparison then names the key at fault.
    """
    topology = {"topology": current.topology}  # a manifest has none if a fabric was given
    try:
        rewritten = Campaign.model_validate(topology | written).as_written()
    except ValueError:
        return written
    return {key: value for key, value in rewritten.items() if key != "topology" or key in written}


def _difference(old: Any, new: Any, path: str) -> str | None:
    """The first difference, in words. Order counts, since it places jobs and numbers trials."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return None if old == new else f"{path} was {old!s:.60} and is now {new!s:.60}"
    inner = (_difference(old.get(key), new.get(key), f"{path}.{key}") for key in old | new)
    if (found := next(filter(None, inner), None)) or list(old) == list(new):
        return found
    return f"{path} was in the order {list(old)!s:.60} and is now in the order {list(new)!s:.60}"
