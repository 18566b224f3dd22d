"""From a choice of backend to one that runs. Mininet and Docker are imported only when chosen."""

import os
import shutil
from importlib.util import find_spec
from typing import get_args

from testbed.dataplane.backends import Backend, BackendChoice, Kind
from testbed.errors import InputError, MachineError, did_you_mean, quote
from testbed.runtime.environment import search_path


def require(choice: BackendChoice) -> None:
    if choice.kind not in get_args(Kind):
        hint = did_you_mean(choice.kind, get_args(Kind))
        raise InputError(f"there is no backend {quote(choice.kind)}; {hint}")
    if choice.kind == "docker" and not choice.image:
        raise InputError("the docker backend needs an image for its hosts, as in --image debian")
    if choice.kind != "docker" and choice.image:
        raise InputError("only the docker backend takes an image; add --backend docker")
    if lack := missing(choice):
        raise MachineError(f"the {choice.kind} backend cannot run: {lack}")


def missing(choice: BackendChoice) -> str | None:
    """What this machine lacks for it, and how to get that."""
    if choice.kind == "netns":
        return None
    if not find_spec(choice.kind):
        return f"it needs the {choice.kind} extra: pip install '.[{choice.kind}]'"
    if choice.kind == "mininet":
        absent = [
            c for c in ("mnexec", "ifconfig", "ip") if not shutil.which(c, path=search_path())
        ]
        advice = "run make extras, or install your distribution's mininet"
        return f"there is no {' or '.join(absent)}; {advice}" if absent else None
    if os.geteuid():
        return "wiring a container needs root; run it with sudo"

    from testbed.dataplane.backends import docker_engine

    try:
        with docker_engine.connect() as api:
            if choice.image:
                docker_engine.own_command(api, choice.image)
    except MachineError as error:
        return str(error)
    return None


def make(choice: BackendChoice, lab: str, outside_proc: int) -> Backend:
    if choice.kind == "docker":
        from testbed.dataplane.backends.docker import Containers

        return Containers(lab, choice.image or "", outside_proc)
    if choice.kind == "mininet":
        from testbed.dataplane.backends.mininet import Mininets

        return Mininets()

    from testbed.dataplane.backends.netns import Namespaces

    return Namespaces()
