"""Checks and creates the chosen backend. Mininet and Docker are imported only when chosen."""

import os
import shutil
from importlib.util import find_spec
from typing import assert_never

from testbed.dataplane.backends import Backend
from testbed.errors import InputError, MachineError
from testbed.runtime.environment import search_path
from testbed.spec.backends import BackendChoice


def require(choice: BackendChoice) -> None:
    """Raise unless the choice is valid and this machine can run it."""
    choice.check()
    if choice.kind == "sim":
        raise InputError("the simulator runs campaigns, and has no lab to open")
    if reason := missing(choice):
        raise MachineError(f"the {choice.kind} backend cannot run: {reason}")


def missing(choice: BackendChoice) -> str | None:
    """What this machine lacks for the backend and how to get it, or None if nothing."""
    match choice.kind:
        case "netns" | "sim":
            return None
        case "mininet":
            return _missing_extra("mininet") or _missing_for_mininet()
        case "docker":
            return _missing_extra("docker") or _missing_for_docker(choice.image)
    assert_never(choice.kind)


def make(choice: BackendChoice, lab: str, outside_proc: int) -> Backend:
    match choice.kind:
        case "sim":
            raise InputError("the simulator has no lab to open")
        case "netns":
            from testbed.dataplane.backends.netns import NetnsBackend

            return NetnsBackend()
        case "mininet":
            from testbed.dataplane.backends.mininet import MininetBackend

            return MininetBackend()
        case "docker":
            from testbed.dataplane.backends.docker import DockerBackend

            return DockerBackend(lab, choice.image or "", outside_proc)
    assert_never(choice.kind)


def _missing_extra(name: str) -> str | None:
    return None if find_spec(name) else f"it needs the {name} extra: pip install '.[{name}]'"


def _missing_for_mininet() -> str | None:
    absent = [c for c in ("mnexec", "ifconfig", "ip") if not shutil.which(c, path=search_path())]
    advice = "run make extras, or install your distribution's mininet"
    return f"there is no {' or '.join(absent)}; {advice}" if absent else None


def _missing_for_docker(image: str | None) -> str | None:
    if os.geteuid():
        return "wiring a container needs root; run it with sudo"

    from testbed.dataplane.backends import docker_engine

    try:
        with docker_engine.connect() as api:
            if image:
                docker_engine.default_command(api, image)
    except MachineError as error:
        return str(error)
    return None
