"""Finds the daemons: unpacked beside this Python by `make daemons`, or else installed."""

import os
import re
import subprocess
import sys
from pathlib import Path

_ROOTS = (Path(sys.prefix, "daemons"), Path("/"))
_FOLDERS = ("usr/lib/frr", "usr/libexec/frr", "usr/sbin", "usr/local/sbin")
_TELLTALE = {"frr": "bfdd", "bird": "bird"}


def find(program: str) -> Path | None:
    paths = (root / folder / program for root in _ROOTS for folder in _FOLDERS)
    return next((path for path in paths if os.access(path, os.X_OK)), None)


def environment() -> dict[str, str]:
    """An unpacked FRR's libraries are not where it was built to look."""
    return {"LD_LIBRARY_PATH": ":".join(map(str, _ROOTS[0].glob("usr/lib/*/frr")))}


def missing(suite: str) -> str | None:
    """How to get what `suite` lacks on this machine, or None if it can run."""
    if find(_TELLTALE[suite]) is None:
        package = {"frr": "frr", "bird": "bird2"}[suite]
        return f"it is not installed: `make daemons` in a clone, or `apt-get install {package}`"
    if suite == "frr" and os.geteuid() != 0:
        return "it needs root, so run with sudo"
    return None


def version(suite: str) -> str:
    command = [str(find(_TELLTALE[suite])), "--version"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=30)
    number = re.search(r"version (\S+)", done.stdout + done.stderr)
    return f"{suite.upper()} {number[1] if number else 'of unknown version'}"
