"""From a library name or a path to a validated model. Every refusal names its file and line."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from testbed.errors import FieldError
from testbed.spec import document, library, overrides, references
from testbed.spec.campaign import Campaign
from testbed.spec.document import Node, Origin
from testbed.spec.explain import explain
from testbed.spec.library import Shelf
from testbed.spec.topology import Topology


@dataclass(frozen=True)
class CampaignFile:
    """A campaign and the text behind it, for the checks that need a fabric and so come later."""

    campaign: Campaign
    tree: Node

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        try:
            yield
        except FieldError as error:
            raise self.tree.error(error.path, str(error)) from None


def load_campaign(reference: str | Path, settings: Iterable[str] = ()) -> CampaignFile:
    """Load a campaign by library name or path, and apply `KEY=VALUE` settings to it."""
    tree = _open(reference, "campaigns", "CAMPAIGN")
    references.expand_campaign(tree)
    for setting in settings:
        overrides.apply(tree, setting)
        references.expand_campaign(tree)
    try:
        return CampaignFile(Campaign.model_validate(tree.plain()), tree)
    except ValidationError as error:
        raise explain(error, tree) from None


def load_topology(reference: str | Path, settings: Iterable[str] = ()) -> Topology:
    """Load a topology by library name, bare word or path, or from `{kind: ...}` itself."""
    shelf: Shelf = "campaigns" if reference in library.entries("campaigns") else "topologies"
    tree = _open(reference, shelf, "TOPOLOGY")
    if inner := tree.child("topology"):  # a campaign file stands for its topology
        tree = references.expand(inner, "topologies")
    for setting in settings:
        overrides.apply(tree, setting)
    try:
        return TypeAdapter(Topology).validate_python(tree.plain())
    except ValidationError as error:
        raise explain(error, tree) from None


def _open(reference: str | Path, shelf: Shelf, argument: str) -> Node:
    if isinstance(reference, Path):
        return document.read(reference)
    if reference.lstrip().startswith("{"):
        return document.parse(reference, Origin(argument))
    return references.expand(Node(reference, Origin(argument)), shelf)
