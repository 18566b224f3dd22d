"""flap-testbed from Python. These names are stable, and docs/reference/python.md describes them."""

from testbed.api.campaigns import Results, load, run
from testbed.api.fabrics import (
    draw_fabric,
    export_fabric,
    fabric_risk,
    from_mininet,
    load_fabric,
    to_mininet,
)
from testbed.errors import InputError, MachineError
from testbed.fabric.graph import Fabric
from testbed.inject.live_schedule import Injection
from testbed.lab.background import Background
from testbed.lab.capture import Capture
from testbed.live.lab import Lab, Status, attach
from testbed.live.opening import OpenedLab, open_lab
from testbed.live.status import LinkStatus

__all__ = [
    "Background",
    "Capture",
    "Fabric",
    "Injection",
    "InputError",
    "Lab",
    "LinkStatus",
    "MachineError",
    "OpenedLab",
    "Results",
    "Status",
    "attach",
    "draw_fabric",
    "export_fabric",
    "fabric_risk",
    "from_mininet",
    "load",
    "load_fabric",
    "open_lab",
    "run",
    "to_mininet",
]
