"""The reference page for detectors, flap policies and responses, built from their declarations."""

import json
from collections.abc import Collection, Iterator
from typing import Any, get_args

from pydantic.fields import FieldInfo

from docs.generate.markdown import code, one_line, table
from testbed.detect.kinds import AnyDetector
from testbed.detect.kinds.base import SCHEDULING_NS, ActiveDetector, DetectorKind
from testbed.detect.kinds.policies import AnyPolicy
from testbed.detect.machine import RUNTIMES
from testbed.spec.model import Model
from testbed.spec.responses import RESPONSE_KINDS
from testbed.spec.units import TIME

_KEY_COLUMNS = ("Key", "Default", "Meaning")


def render() -> str:
    """The text of docs/reference/detectors.md."""
    blocks = ["# Detectors, flap policies and responses", *_detectors(), *_policies()]
    return "\n\n".join([*blocks, *_responses()]) + "\n"


def _detectors() -> Iterator[str]:
    kinds: tuple[type[DetectorKind], ...] = _members(AnyDetector)
    yield "## Detectors"
    yield (
        "Write a detector under `detectors` as its kind, or as a mapping with `kind` and its keys."
        "\nIts *bound* is the stated worst case from a fault to the last end's verdict. The lab "
        f"adds\n{TIME.show(SCHEDULING_NS)} to each bound for scheduling. "
        "[How detection works](../explanation/detection.md)\nexplains the protocols, and "
        "[limits](limits.md) has the privileges, fabric sizes and frame rates."
    )
    yield table(
        ("Kind", "What it is", "Runtime", "Bound"),
        (
            (_name(kind), _summary(kind), " or ".join(map(code, kind.runtimes)), kind.bound)
            for kind in kinds
        ),
    )
    yield table(("Runtime", "What runs"), ((code(name), it) for name, it in RUNTIMES.items()))
    passive = " and ".join(_name(kind) for kind in kinds if not issubclass(kind, ActiveDetector))
    yield f"Every kind takes these keys, except that {passive} do not take the key `carrier`."
    yield table(_KEY_COLUMNS, _keys(ActiveDetector))
    for kind in kinds:
        if rows := list(_keys(kind, omit=ActiveDetector.model_fields)):
            yield f"### {_name(kind)}"
            yield table(_KEY_COLUMNS, rows)


def _policies() -> Iterator[str]:
    yield "## Flap policies"
    yield (
        "A detector's `policy` is a kind, or a mapping with `kind` and its keys. It keeps a link "
        "that has\nflapped out of use after the link comes back, and never delays a down verdict. "
        "Its price shows in\nthe [column](columns.md) `ghost_down_s`."
    )
    for kind in _members(AnyPolicy):
        yield f"### {_name(kind)}"
        yield _summary(kind)
        yield table(_KEY_COLUMNS, _keys(kind))


def _responses() -> Iterator[str]:
    yield "## Responses"
    yield table(
        ("Response", "What a node does when its view changes"),
        ((code(name), kind.description) for name, kind in RESPONSE_KINDS.items()),
    )


def _members(tagged_union: Any) -> tuple[Any, ...]:
    return get_args(get_args(tagged_union)[0])


def _keys(
    model: type[Model], omit: Collection[str] = (), prefix: str = ""
) -> Iterator[tuple[str, str, str]]:
    """A row for each key, followed by the rows of a mapping that is nested under it."""
    for key, field in model.model_fields.items():
        if key == "kind" or key in omit:
            continue
        if not field.description:
            raise ValueError(f"{model.__name__}.{key} needs a docstring that says what it means")
        yield code(prefix + key), _default(field), one_line(field.description)
        for nested in get_args(field.annotation):
            if isinstance(nested, type) and issubclass(nested, Model):
                yield from _keys(nested, prefix=f"{prefix}{key}.")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, ""):
        return ""
    return code(field.default if isinstance(field.default, str) else json.dumps(field.default))


def _name(kind: type[Model]) -> str:
    return code(kind.model_fields["kind"].default)


def _summary(kind: type[Model]) -> str:
    if not kind.__doc__:
        raise ValueError(f"{kind.__name__} needs a docstring that says what it does")
    return one_line(kind.__doc__)
