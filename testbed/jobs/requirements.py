"""Checks that this machine has what a job needs, and says how to install what it lacks."""

import importlib.util
import os
import shutil
import subprocess
from typing import assert_never

from testbed.errors import quote
from testbed.jobs.settings import UserCommand
from testbed.spec.engines import Executable, PythonPackage, Requirement, Runner


def missing(runner: Runner) -> str | None:
    """The first thing that an engine or launcher lacks and how to get it, or None if it can run."""
    return next(filter(None, map(_unmet, runner.requires)), None)


def missing_command(command: UserCommand) -> str | None:
    """Why a user's command cannot be started on this machine, or None if it can."""
    folder, name = command.folder or ".", command.argv[0]
    if not os.path.isdir(folder):  # noqa: PTH112 - Path's version raises on an overlong name
        return f"there is no folder {quote(folder)}"
    path = os.path.join(folder, name) if os.sep in name else name  # noqa: PTH118 - it keeps ./
    if shutil.which(path, path=command.environment.get("PATH")) is None:
        return f"{quote(name)} is not a program {'there' if os.sep in name else 'on the PATH'}"
    return None


def _unmet(requirement: Requirement) -> str | None:
    match requirement:
        case PythonPackage(module=module, extra=extra):
            if importlib.util.find_spec(module):
                return None
            advice = f"`make extras`, or `pip install '.[{extra}]'` in a clone"
            return f"{module} is not installed: {advice}"
        case Executable(name=name, vendor=vendor, debian_package=package):
            if shutil.which(name) and (vendor is None or vendor in _version_line(name)):
                return None
            return f"{requirement.title} is not on the PATH: `apt-get install {package}`"
        case _:
            assert_never(requirement)


def _version_line(executable: str) -> str:
    output = subprocess.run([executable, "--version"], capture_output=True, text=True, check=False)
    return output.stdout.partition("\n")[0]
