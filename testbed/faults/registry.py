"""Finds every fault kind by listing `kinds/`, and refuses one whose declaration is incomplete."""

import inspect
import pkgutil
from collections.abc import Mapping
from functools import cache, reduce
from importlib import import_module
from operator import or_
from types import ModuleType
from typing import Annotated, Any, get_args

from pydantic import Field, GetCoreSchemaHandler, GetPydanticSchema
from pydantic_core import CoreSchema

from testbed.faults import kinds
from testbed.faults.families import Family
from testbed.faults.kind import FaultKind


@cache
def fault_kinds() -> Mapping[str, type[FaultKind]]:
    """Every kind by its name, in order of family and then of name."""
    modules = (f"{kinds.__name__}.{it.name}" for it in pkgutil.iter_modules(kinds.__path__))
    found = dict(declared_in(import_module(module)) for module in modules)
    return {name: it for family in Family for name, it in found.items() if it.family is family}


def declared_in(module: ModuleType) -> tuple[str, type[FaultKind]]:
    """The name and class of a module's one kind. Raises `TypeError` with what it must add."""
    name = module.__name__.rpartition(".")[2].replace("_", "-")
    classes = [
        it
        for it in vars(module).values()
        if inspect.isclass(it) and issubclass(it, FaultKind) and it.__module__ == module.__name__
    ]
    if len(classes) != 1:
        raise TypeError(f"{module.__name__} must define exactly one subclass of FaultKind")
    (kind,) = classes
    if missing := _missing_parts(name, kind):
        raise TypeError(f"{module.__name__}.{kind.__name__} needs {'; '.join(missing)}")
    return name, kind


def _missing_parts(name: str, kind: type[FaultKind]) -> list[str]:
    tag = kind.model_fields.get("kind")
    is_named = tag is not None and (tag.default, *get_args(tag.annotation)) == (name, name)
    # A kind may not inherit its traits, since it would then be scored as some other kind.
    present = {
        f'the field `kind: Literal["{name}"] = "{name}"`, to match its module': is_named,
        "the field `at`": "at" in kind.model_fields,
        "`family`, a member of testbed.faults.families.Family": hasattr(kind, "family"),
        "`example`, one line of YAML": "example" in vars(kind),
        "`traits`, a testbed.faults.traits.Traits": "traits" in vars(kind),
    }
    missing = [part for part, is_present in present.items() if not is_present]
    return missing + [f"the method `{method}`" for method in sorted(kind.__abstractmethods__)]


def _tagged_union(_: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    union = reduce(or_, fault_kinds().values())
    return handler.generate_schema(Annotated[union, Field(discriminator="kind")])


AnyFault = Annotated[FaultKind, GetPydanticSchema(_tagged_union)]
"""An entry of any kind. pydantic picks its class by the value of `kind`."""
