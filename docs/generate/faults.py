"""The reference page of all fault kinds, built from their declarations."""

import inspect
from collections.abc import Iterator, Sequence
from functools import cache

from pydantic.fields import FieldInfo

from docs.generate import models
from docs.generate.markdown import code, codes, one_line, table
from docs.generate.models import KEY_COLUMNS
from testbed.faults.families import Family
from testbed.faults.kind import DirectedFault, FaultKind
from testbed.faults.kinds.flap import Flap
from testbed.faults.registry import fault_kinds
from testbed.faults.traits import Traits
from testbed.spec import library
from testbed.spec.load import load_faults

# A key is described once, under "Common keys", for every kind that has it with this description.
_COMMON_KEYS = DirectedFault.model_fields | {"mode": Flap.model_fields["mode"]}

_INTRODUCTION = """\
Each item of a [campaign](campaign.md)'s `faults` is a mapping with `kind`, `at` and that kind's
keys. `testbed inject` takes the same. Faults compose: a link heals when its last fault ends. Every
example here fits the topology `rail-4x4`."""

_SCORING = """\
Under each kind, *keys* lists the common keys that it takes. *Scoring* gives the `trouble` that a
right [diagnosis](diagnosis.md#scores) names, and the methods that should see the fault, which sets
their recall. Besides those, `detector` and `carrier` should see every dead link, `silence` every
dead node, and `loss` every black hole."""


def render() -> str:
    blocks = ["# Faults", _INTRODUCTION, _index(), _SCORING, "## Common keys", _common_keys()]
    for family in Family:
        blocks += [f"## {family.title}", family.notes]
        for name, kind in fault_kinds().items():
            if kind.family is family:
                blocks += _section(name, kind)
    return "\n\n".join(blocks) + "\n"


def _index() -> str:
    def links(family: Family) -> str:
        names = (name for name, kind in fault_kinds().items() if kind.family is family)
        return ", ".join(f"[`{name}`](#{name})" for name in names)

    return table(("Family", "Kinds"), ((family.title, links(family)) for family in Family))


def _in_library(kind_name: str) -> list[str]:
    """The library's fault files that use a kind."""
    names = library.entries("faults")
    return [name for name in names if any(it.kind == kind_name for it in _entries(name))]


@cache
def _entries(library_name: str) -> Sequence[FaultKind]:
    return load_faults(library_name)[0]


def _common_keys() -> str:
    rows = ((code(key), _default(field), _meaning(field)) for key, field in _COMMON_KEYS.items())
    return table(KEY_COLUMNS, rows)


def _section(name: str, kind: type[FaultKind]) -> Iterator[str]:
    common, own = [], []
    for attribute, field in kind.model_fields.items():
        key, default = f"`{field.alias or attribute}`", _default(field)
        if attribute in _COMMON_KEYS and field.description == _COMMON_KEYS[attribute].description:
            if default != _default(_COMMON_KEYS[attribute]):
                common.append(f"{key} ({default or 'optional'})")
            elif attribute != "at":
                common.append(key)
        elif attribute != "kind":
            own.append((key, default, _meaning(field)))
    yield f"### `{name}`"
    yield _description(kind)
    if own:
        yield table(KEY_COLUMNS, own)
    facts = {
        "Keys": ", ".join(common),
        "Scoring": _scoring(kind.traits) if kind.traits else "",
        "Example": f"`{kind.example}`",
        "Library": codes(_in_library(name)),
    }
    yield "\n".join(f"- {label}: {fact}" for label, fact in facts.items() if fact)


def _scoring(traits: Traits) -> str:
    parts = [code(traits.trouble) if traits.trouble else "no culprit"]
    if traits.trouble_on_node:
        parts.append(f", or `{traits.trouble_on_node}` on a node")
    if traits.trouble_when_dead:
        parts.append(f", or `{traits.trouble_when_dead}` if dead")
    if traits.seen_by:
        parts.append(f"; seen by {codes(traits.seen_by)}")
    if traits.healthy_modes:
        parts.append(f"; a link that stays {codes(traits.healthy_modes)} is no culprit")
    return "".join(parts)


def _description(kind: type[FaultKind]) -> str:
    return inspect.cleandoc(kind.__doc__ or "")


def _meaning(field: FieldInfo) -> str:
    return one_line(field.description or "").removesuffix(".")


def _default(field: FieldInfo) -> str:
    """An empty list or mapping is not shown."""
    return "" if field.default in ((), {}) else models.default(field)
