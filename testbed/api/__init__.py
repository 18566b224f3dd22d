"""flap-testbed from Python. These names are stable, and docs/reference/python.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING

from testbed.api.campaigns import Results, load, run
from testbed.api.fabrics import (
    draw_fabric,
    export_fabric,
    fabric_risk,
    from_mininet,
    load_fabric,
    to_mininet,
)
from testbed.api.incidents import incident
from testbed.api.searches import hunt, tune
from testbed.errors import InputError, MachineError
from testbed.fabric.graph import Fabric
from testbed.incident.output import Incident
from testbed.search.hunt.output import Hunting
from testbed.search.tune.output import Tuning

if TYPE_CHECKING:
    from testbed.inject.live_schedule import Injection
    from testbed.lab.background import Background
    from testbed.lab.capture import Capture
    from testbed.live.lab import Lab, Status, attach
    from testbed.live.opening import OpenedLab, open_lab
    from testbed.live.status import LinkStatus

_NEEDING_LINUX = {
    "Injection": "testbed.inject.live_schedule",
    "Background": "testbed.lab.background",
    "Capture": "testbed.lab.capture",
    **dict.fromkeys(("Lab", "Status", "attach"), "testbed.live.lab"),
    **dict.fromkeys(("OpenedLab", "open_lab"), "testbed.live.opening"),
    "LinkStatus": "testbed.live.status",
}
"""The module of each name of a live lab. These are imported when they are first used."""

__all__ = [
    "Background",
    "Capture",
    "Fabric",
    "Hunting",
    "Incident",
    "Injection",
    "InputError",
    "Lab",
    "LinkStatus",
    "MachineError",
    "OpenedLab",
    "Results",
    "Status",
    "Tuning",
    "attach",
    "draw_fabric",
    "export_fabric",
    "fabric_risk",
    "from_mininet",
    "hunt",
    "incident",
    "load",
    "load_fabric",
    "open_lab",
    "run",
    "to_mininet",
    "tune",
]


def __getattr__(name: str) -> object:
    if name not in _NEEDING_LINUX:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_NEEDING_LINUX[name]), name)
