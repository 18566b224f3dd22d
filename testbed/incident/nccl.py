"""Finds the settings that NCCL and PyTorch printed in a job's log."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from testbed.faults.traces.text import lines, open_text

_VARIABLES = "IB_TIMEOUT|IB_RETRY_CNT|IB_QPS_PER_CONNECTION|IB_RESILIENCY_PORT_FAILOVER"
_SET = re.compile(rf"NCCL_({_VARIABLES}) set by environment to (\d{{1,3}})\b")
_ASSIGNED = re.compile(rf"(?:^|[+:] )(?:export )?NCCL_({_VARIABLES})=(\d{{1,3}})\s{{0,9}}$")
"""As `env` or a shell's trace prints it, and not as a line of advice does."""
_VERSION = re.compile(r"NCCL version:? (\d{1,2})\.(\d{1,3})\.\d{1,3}")
_WATCHDOG = re.compile(r"Timeout\(ms\)=(\d{3,9})\) ran for")
_FIRST_VERSIONS = {20: (2, 23), 18: (2, 14), 14: (0, 0)}
"""The first version of NCCL with each default of NCCL_IB_TIMEOUT."""


class Printed(NamedTuple):
    name: str
    """A variable without its `NCCL_`, `default` for the timeout of a version, or `watchdog_ms`."""
    value: int
    text: str
    file: str
    line: int


def printed_settings(paths: Iterable[Path]) -> list[Printed]:
    """A pipe is passed over, since its events have been read and it cannot be read again."""
    found = []
    for path in filter(Path.is_file, paths):
        with open_text(path) as text:
            for number, line in enumerate(lines(text) if "NCCL" in text else (), 1):
                if "NCCL" in line and (setting := _setting_in(line)):
                    found.append(Printed(*setting, str(path), number))
    return found


def in_force(printed: Iterable[Printed], failed_at: tuple[str, int] | None) -> dict[str, Printed]:
    """The last value of each setting, or the last before the failure's line if its file has one."""
    file, line = failed_at or ("", 0)
    ranked = sorted(printed, key=lambda it: it.file == file and it.line <= line)
    return {it.name: it for it in ranked}


def _setting_in(line: str) -> tuple[str, int, str] | None:
    if match := _SET.search(line) or _ASSIGNED.search(line):
        return match[1], int(match[2]), match[0]
    if match := _VERSION.search(line):
        version = int(match[1]), int(match[2])
        default = next(value for value, first in _FIRST_VERSIONS.items() if version >= first)
        return "default", default, match[0]
    match = _WATCHDOG.search(line)
    return ("watchdog_ms", int(match[1]), match[0]) if match else None
