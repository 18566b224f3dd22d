"""The settings that a search compares: a campaign at one value of each key, with one detector."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

from testbed.errors import FieldError, InputError
from testbed.spec import limits, overrides
from testbed.spec.campaign import Campaign
from testbed.spec.document import Node
from testbed.spec.expect import Expectation
from testbed.spec.load import CampaignFile
from testbed.spec.sweep import Point, cell
from testbed.spec.sweep import check as check_sweep

Axes = dict[str, list[Node]]
"""The values that each key is to take."""

FAULT_KEYS = ("faults", "scenarios")
TRIAL_KEYS = (*FAULT_KEYS, "duration", "warmup")
_CONDITION_KEYS = (*TRIAL_KEYS, "hardware", "own_timers")
"""Nobody chooses these, so a setting must hold at every value that the campaign sweeps."""


@dataclass(frozen=True, eq=False)
class Setting:
    values: dict[str, Any]
    """Each key's value. `detector` and `response` are here if there were several to choose from."""
    files: list[tuple[Point, CampaignFile]] = field(default_factory=list)
    """The campaign under each swept condition. Its first detector is the setting's own, and any
    others are there because an expectation compares with them."""
    refusal: InputError | None = None
    """Why these values cannot go together. There are then no files."""

    @property
    def campaign(self) -> Campaign:
        return self.files[0][1].campaign

    @property
    def name(self) -> str:
        """The values, each under the shortest ending of its key that tells it from the others."""
        named = (f"{_short(key, self.values)}={cell(it)}" for key, it in self.values.items())
        return ", ".join(named) or "as written"

    def runs_like(self, other: "Setting") -> bool:
        return bool(self.files and other.files) and _essence(self) == _essence(other)


def own_sweep(file: CampaignFile) -> Axes:
    sweep = file.tree.child("sweep")
    keys = sweep.value if sweep and isinstance(sweep.value, dict) else {}
    return {key: node.value for key, node in keys.items() if isinstance(node.value, list)}


def split_sweep(file: CampaignFile) -> tuple[Axes, Axes]:
    """The campaign's own sweep, as the keys that are choices and those that are conditions."""
    sweep = own_sweep(file)
    conditions = {key: it for key, it in sweep.items() if key.split(".")[0] in _CONDITION_KEYS}
    return {key: it for key, it in sweep.items() if key not in conditions}, conditions


def expand(file: CampaignFile, choices: Axes, conditions: Axes) -> list[Setting]:
    """Every combination of the choices, for each detector and response.

    A key or a value that is refused in every combination is refused here.
    """
    _check(choices, conditions)
    settings: list[Setting] = []
    for nodes in product(*choices.values()):
        chosen = dict(zip(choices, nodes, strict=True))
        values = {key: node.plain() for key, node in chosen.items()}
        try:
            fixed = {key: [node] for key, node in chosen.items()}
            points = list(_with_sweep(file, fixed | conditions).points())
        except InputError as error:
            settings.append(Setting(values, refusal=error))
        else:
            settings += _contenders(values, points, file.campaign.expect)
    for key, nodes_of_key in choices.items():
        for node in nodes_of_key:
            with_it = [it for it in settings if it.values.get(key) == node.plain()]
            if with_it and all(it.refusal for it in with_it):
                raise with_it[0].refusal or AssertionError
    return settings


def for_named_detectors(settings: list[Setting], keys: list[str]) -> list[Setting]:
    """If keys name detectors, only those contend, and each only with the keys that are its own."""
    kept: dict[str, Setting] = {}
    named = [key for key in keys if key.startswith("detectors.")]
    for setting in settings:
        own = [key for key in named if not setting.files or _is_own(key, setting)]
        if own or not named:
            values = {k: v for k, v in setting.values.items() if k in own or k not in named}
            kept.setdefault(repr(values), replace(setting, values=values))
    if len({it.values.get("detector") for it in kept.values() if it.files}) > 1:
        return list(kept.values())
    return [
        replace(it, values={k: v for k, v in it.values.items() if k != "detector"})
        for it in kept.values()
    ]


def _is_own(key: str, setting: Setting) -> bool:
    """Whether a key reaches into the setting's detector, by its name, its kind or its index."""
    label, tree = key.split(".")[1], setting.files[0][1].tree.plain()["detectors"]
    labels = {str(index): item for index, item in enumerate(tree)}
    for item in tree:
        labels.setdefault(str(item.get("name") or item["kind"]), item)
    item = labels.get(label, tree[0])
    name = item.get("name") or item.get("plugin") or item["kind"]
    return str(name) == setting.campaign.detectors[0].name


def _check(choices: Axes, conditions: Axes) -> None:
    try:
        check_sweep({key: [node.plain() for node in nodes] for key, nodes in choices.items()})
    except FieldError as error:
        raise choices[str(error.path[1])][0].origin.error(str(error)) from None
    if (points := prod(map(len, (choices | conditions).values()))) > limits.POINTS:
        raise InputError(
            f"{points:,} combinations are past a search's budget of {limits.POINTS}; "
            "vary fewer keys, or list fewer values"
        )


def _with_sweep(file: CampaignFile, axes: Axes) -> CampaignFile:
    tree = deepcopy(file.tree)
    sweep = {key: Node(nodes, nodes[0].origin) for key, nodes in axes.items()}
    overrides.put(tree, "sweep", Node(sweep, tree.origin))
    return replace(file, tree=tree)


def _contenders(
    values: dict[str, Any],
    points: list[tuple[Point, CampaignFile]],
    expect: tuple[Expectation, ...],
) -> Iterator[Setting]:
    first = points[0][1].campaign
    for detector, response in product(first.detectors, first.responses):
        own = {"detector": detector.name, "response": response}
        applying = tuple(it for it in expect if _applies(it, own, values))
        names = [detector.name, *sorted({it.over for it in applying if it.over})]
        files = []
        for point, file in points:
            by_name = {it.name: it for it in file.campaign.detectors}
            detectors = tuple(by_name[name] for name in names if name in by_name)
            changes = {"detectors": detectors, "responses": (response,), "expect": applying}
            files.append((point, replace(file, campaign=file.campaign.model_copy(update=changes))))
        several = {"detector": len(first.detectors) > 1, "response": len(first.responses) > 1}
        yield Setting({key: it for key, it in own.items() if several[key]} | values, files)


def _applies(expectation: Expectation, own: Mapping[str, str], values: Mapping[str, Any]) -> bool:
    known = {key: cell(value) for key, value in values.items()} | dict(own)
    return all(str(known.get(key, it)) == str(it) for key, it in expectation.filters.items())


def _essence(setting: Setting) -> dict[str, Any]:
    return setting.campaign.model_dump(exclude={"expect"})


def _short(key: str, keys: Mapping[str, Any]) -> str:
    steps = key.split(".")
    for length in range(1 + (steps[-1] in ("kind", "time", "duration")), len(steps)):
        if sum(other.split(".")[-length:] == steps[-length:] for other in keys) == 1:
            return ".".join(steps[-length:])
    return key
