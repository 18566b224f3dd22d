"""Finds the settings that NCCL and PyTorch printed in a job's log."""

import re
from collections.abc import Collection, Iterable, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from testbed.faults.traces.text import open_text

_VARIABLES = "IB_TIMEOUT|IB_RETRY_CNT|IB_QPS_PER_CONNECTION|IB_RESILIENCY_PORT_FAILOVER"
_SET = re.compile(rf"NCCL_({_VARIABLES}) set by environment to (\d{{1,3}})\b")
_ASSIGNED = re.compile(rf"(?:^|[+:] )(?:export )?NCCL_({_VARIABLES})=(\d{{1,3}})\s{{0,9}}$")
"""As `env` or a shell's trace prints it, and not as a line of advice does."""
_VERSION = re.compile(r"NCCL version:? (\d{1,2})\.(\d{1,3})\.\d{1,3}")
_BANNER = re.compile(r"NCCL version [\d.]{5,12}\+")
"""NCCL's own line as a run begins. PyTorch's errors give the version with no `+cuda`."""
_HOST = re.compile(r"(?<![\w.-])([\w.-]{1,253}):\d{1,9}:\d{1,9} \[\d{1,3}\] NCCL")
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
    host: str | None
    begins_run: bool


Line = tuple[str, int]
"""A file, and a line's number in it."""


def printed_settings(paths: Iterable[Path]) -> list[Printed]:
    """A pipe is passed over, since its events have been read and it cannot be read again."""
    found = []
    for path in filter(Path.is_file, paths):
        with open_text(path) as text:
            for number, line in enumerate(text.lines(), 1):
                if "NCCL" in line and (setting := _setting_in(line)):
                    host, is_banner = _HOST.search(line), bool(_BANNER.search(line))
                    found.append(
                        Printed(*setting, str(path), number, host[1] if host else None, is_banner)
                    )
    return found


def of_one_run(
    printed: Sequence[Printed], failed_at: Line, ours: Collection[Line], others: Collection[Line]
) -> list[Printed]:
    """Leave out what other runs printed, and put the failure's own file last.

    `ours` are all the lines of the failure at `failed_at`, and `others` those of other runs' ends.
    """
    file, line = failed_at
    banners = [it.line for it in printed if it.begins_run and it.file == file]
    begins = [at for at in banners if at < line]
    next_run = min((at for at in banners if at > line), default=inf)
    foreign = {name for name, _ in others}
    if begins:
        foreign |= {it.file for it in printed if it.begins_run}
    foreign -= {name for name, _ in ours}
    latest = max(begins, default=0)
    first = max((at for name, at in others if name == file and at < latest), default=0)
    last = max(at for name, at in ours if name == file)

    def is_ours(it: Printed) -> bool:
        if it.file != file:
            return it.file not in foreign
        # PyTorch gives the version and the watchdog only as it fails, and so after NCCL's error.
        comes_late = it.name in ("default", "watchdog_ms") and not it.begins_run
        return first < it.line < next_run and (it.line <= last or comes_late)

    return sorted(filter(is_ours, printed), key=lambda it: it.file == file and it.line <= line)


def _setting_in(line: str) -> tuple[str, int, str] | None:
    if match := _SET.search(line) or _ASSIGNED.search(line):
        return match[1], int(match[2]), match[0]
    if match := _VERSION.search(line):
        version = int(match[1]), int(match[2])
        default = next(value for value, first in _FIRST_VERSIONS.items() if version >= first)
        return "default", default, match[0]
    match = _WATCHDOG.search(line)
    return ("watchdog_ms", int(match[1]), match[0]) if match else None
