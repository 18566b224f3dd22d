"""The machine that trials run on: its name, and its description in the manifest."""

import os
import platform
from importlib.metadata import version
from typing import Any

from testbed import __version__
from testbed.campaign.plan import Plan
from testbed.detect.machine import RoutingDaemons
from testbed.node.routing_daemons import installed
from testbed.node.routing_daemons.runtime import crowded

VARIABLE = "TESTBED_MACHINE"

_LIBRARIES = ("networkx", "numpy", "pandas", "pydantic")


def name() -> str:
    return os.environ.get(VARIABLE) or platform.node()


def describe() -> dict[str, Any]:
    return {
        "versions": {
            "flap-testbed": __version__,
            "python": platform.python_version(),
            **{library: version(library) for library in _LIBRARIES},
        },
        "kernel": platform.release(),
        "machine": {"architecture": platform.machine(), "cores": os.cpu_count()},
    }


def detector(called: str, plan: Plan) -> dict[str, Any]:
    chosen = plan.detectors[called]
    described = {**chosen.mechanisms, "bound_ms": chosen.bound_ns / 1e6}
    return described | (_daemons(chosen.daemons, plan) if chosen.daemons else {})


def _daemons(daemons: RoutingDaemons, plan: Plan) -> dict[str, Any]:
    return {"version": installed.version(daemons.suite), "crowded": crowded(daemons, plan.fabric)}
