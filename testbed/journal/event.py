"""What every line of a journal has: a time and a type."""

import json
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, ClassVar


@dataclass(frozen=True, slots=True)
class Event:
    """The commonest kinds have slots, so `vars` does not give an event's fields. `values` does."""

    type: ClassVar[str]
    t_ns: int

    def values(self) -> dict[str, Any]:
        kind: type = type(self)
        return {name: getattr(self, name) for name in _field_names(kind)}

    def to_json(self) -> str:
        return json.dumps({"t_ns": self.t_ns, "type": self.type, **self.values()})

    def since(self, zero_ns: int) -> "Event":
        """The same event, with its times counted from `zero_ns`."""
        times = {k: v - zero_ns for k, v in self.values().items() if k in ("t_ns", "start_ns")}
        return replace(self, **times)


@cache
def _field_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]
