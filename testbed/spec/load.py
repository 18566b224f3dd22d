"""Loads a library name or a path as a validated model. Every error names its file and line."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import cast

from pydantic import TypeAdapter, ValidationError

from testbed.errors import FieldError
from testbed.spec import document, library, overrides, shorthand
from testbed.spec.campaign import Campaign, Faults
from testbed.spec.document import Node, Origin
from testbed.spec.explain import explain
from testbed.spec.library import Section
from testbed.spec.sweep import Point, cell
from testbed.spec.topology import Topology


@dataclass(frozen=True)
class CampaignFile:
    """A campaign with its YAML tree, so that checks made after loading can still name a line."""

    campaign: Campaign
    tree: Node

    def points(self) -> Iterator[tuple[Point, "CampaignFile"]]:
        """The campaign at each point of its sweep. With no sweep there is one empty point."""
        for point, tree in _sweep_points(self.tree):
            yield point, _validate(tree)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Turn a `FieldError` into an error that names the file and line of its key."""
        try:
            yield
        except FieldError as error:
            raise self.tree.error(error.path, str(error)) from None


def load_campaign(reference: str | Path, settings: Iterable[str] = ()) -> CampaignFile:
    """Load a campaign by library name or path, and apply `KEY=VALUE` settings to it."""
    tree = _open(reference, "campaigns", "CAMPAIGN")
    shorthand.expand_campaign(tree)
    for setting in settings:
        overrides.apply(tree, setting)
        shorthand.expand_campaign(tree)
    return _validate(tree)


def load_topology(reference: str | Path, settings: Iterable[str] = ()) -> Topology:
    """Load a topology by library name, bare word or path, or from `{kind: ...}` itself."""
    tree = _open_topology(reference, settings)
    try:
        return _topologies().validate_python(tree.plain())
    except ValidationError as error:
        raise explain(error, tree) from None


def load_lab(
    topology: str | Path, detector: str, response: str, settings: Iterable[str] = ()
) -> CampaignFile:
    """Load a live lab as a campaign with no job and no faults. `settings` change the topology."""
    origin = Origin("lab")
    fields = {
        "topology": _open_topology(topology, settings),
        "workload": Node("none", origin),
        "detectors": document.parse(detector, Origin("--detector")),
        "responses": Node(response, Origin("--response")),
        "duration": Node("1s", origin),
    }
    if isinstance(fields["detectors"].value, list):
        raise fields["detectors"].origin.error("a lab runs one detector, so give it without [ ]")
    shorthand.expand_campaign(tree := Node(fields, origin))
    return _validate(tree)


def load_faults(reference: str | Path) -> tuple[Faults, Node]:
    """Load faults written as in a campaign, with their YAML tree. `at` is 0s if left out."""
    origin = Origin("FAULT")
    node = document.read(reference) if isinstance(reference, Path) else Node(reference, origin)
    if isinstance(reference, str) and re.match(r"\s*([{[]|- |\w+: )", reference):
        node = document.parse(reference, origin)
    faults = shorthand.expand_faults(node)
    for fault in faults:
        if isinstance(fault.value, dict):
            fault.value.setdefault("at", Node("0s", origin))
    tree = Node(faults, node.origin)
    try:
        return TypeAdapter(Faults).validate_python(tree.plain()), tree
    except ValidationError as error:
        raise explain(error, tree) from None


def _sweep_points(root: Node) -> Iterator[tuple[Point, Node]]:
    """Every combination of the sweep's values, with the campaign's tree at that point."""
    fields = dict(cast(dict[str, Node], root.value))
    sweep = cast(dict[str, Node], fields.pop("sweep", Node(None, root.origin)).value or {})
    fields.pop("expect", None)  # expectations span all the points
    for values in product(*(cast(list[Node], node.value) for node in sweep.values())):
        tree, point = Node(deepcopy(fields), root.origin), {}
        for key, value in zip(sweep, values, strict=True):
            point[key] = cell(value.plain())
            overrides.put(tree, key, deepcopy(value))
            shorthand.expand_campaign(tree)
        yield point, tree


@cache
def _topologies() -> TypeAdapter[Topology]:
    return TypeAdapter(Topology)


def _validate(tree: Node) -> CampaignFile:
    try:
        return CampaignFile(Campaign.model_validate(tree.plain()), tree)
    except ValidationError as error:
        raise explain(error, tree) from None


def _open_topology(reference: str | Path, settings: Iterable[str]) -> Node:
    # A Path is never a library name.
    name = str(reference.absolute()) if isinstance(reference, Path) else reference
    if not shorthand.importer_kind(tree := Node(name, Origin("TOPOLOGY"))):
        section: Section = (
            "campaigns" if reference in library.entries("campaigns") else "topologies"
        )
        tree = _open(reference, section, "TOPOLOGY")
    # Given a campaign, take its topology.
    tree = shorthand.expand_topology(tree.child("topology") or tree)
    for setting in settings:
        overrides.apply(tree, setting)
    return tree


def _open(reference: str | Path, section: Section, argument: str) -> Node:
    if isinstance(reference, Path):
        return document.read(reference)
    if reference.lstrip().startswith("{"):
        return document.parse(reference, Origin(argument))
    return shorthand.expand(Node(reference, Origin(argument)), section)
