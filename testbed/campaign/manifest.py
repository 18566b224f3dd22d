"""A results folder's manifest: what was run, on what, and how far it has got."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from testbed.analysis.gate import Gate
from testbed.analysis.tables import Tables
from testbed.campaign import machine
from testbed.campaign.series import Series
from testbed.dataplane.backends import BackendChoice
from testbed.errors import InputError, printable
from testbed.spec.expect import Expectation

FORMAT = 1


@dataclass
class Manifest:
    data: dict[str, Any]
    """As it is stored."""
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
            "digest": series.digest,
            "backend": " ".join(filter(None, backend)),
            **machine.describe(),
            "mechanisms": {},
            "trials": {"planned": len(series.turns), "finished": 0},
        }
        if series.fabric_is_given:
            links = series.plans[0].fabric.links
            del data["campaign"]["topology"]
            data["cabling"] = [[*map(str, link.ends), link.rate_bps] for link in links]
        return cls.parse(data)

    def gate(self, tables: Tables) -> Gate:
        return Gate.of(tables, self.expect, self.planned)

    def stored(self) -> dict[str, Any]:
        return self.data | {"trials": {"planned": self.planned, "finished": self.finished}}

    def difference(self, other: "Manifest") -> str | None:
        """Why `other`'s trials could not stand beside this one's."""
        for key in ("campaign", "backend"):
            if found := _difference(self.data.get(key), other.data[key], key):
                return printable(found.removeprefix("campaign."))
        same = self.data.get("digest") == other.data["digest"]
        return None if same else "a file that it names gives another fabric, or other faults"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _difference(old: Any, new: Any, path: str) -> str | None:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return None if old == new else f"{path} was {old!s:.60} and is now {new!s:.60}"
    inner = (_difference(old.get(key), new.get(key), f"{path}.{key}") for key in old | new)
    return next(filter(None, inner), None)
