"""Finds the settings that NCCL and PyTorch printed in a job's log."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from testbed.faults.traces.text import open_text

_VARIABLES = "IB_TIMEOUT|IB_RETRY_CNT|IB_QPS_PER_CONNECTION|IB_RESILIENCY_PORT_FAILOVER"
# Each pattern begins with fixed text, which makes the search of a long log quick.
_SET = re.compile(rf"NCCL_({_VARIABLES})(?: set by environment to |(=))(\d{{1,3}})\b")
_VERSION = re.compile(r"NCCL version:? (\d{1,2})\.(\d{1,3})\.\d{1,3}")
_WATCHDOG = re.compile(r"Timeout\(ms\)=(\d{3,9})\) ran for")
_BEFORE_ASSIGNMENT = re.compile(r"(?:[\r\n]|\A|\+ |\d: )(?:export )?\Z")
"""`NAME=VALUE` counts where `env` or a shell's trace printed it, and not in a line of advice."""
_FIRST_VERSIONS = {20: (2, 23), 18: (2, 14), 14: (0, 0)}
"""The first version of NCCL with each default of NCCL_IB_TIMEOUT."""


class Printed(NamedTuple):
    name: str
    """A variable without its `NCCL_`, `default` for the timeout of a version, or `watchdog_ms`."""
    value: int
    file: str
    line: int
    text: str


def printed_settings(paths: Iterable[Path]) -> list[Printed]:
    """A pipe is passed over, since its events have been read and it cannot be read again."""
    found = []
    for path in filter(Path.is_file, paths):
        with open_text(path) as text:
            line, counted_to = 1, 0
            for start, name, value, words in sorted(_mentions(text)):
                line, counted_to = line + text.count("\n", counted_to, start), start
                found.append(Printed(name, value, str(path), line, words))
    return found


def in_force(printed: Iterable[Printed], failed_at: tuple[str, int] | None) -> dict[str, Printed]:
    """The last value of each setting, or the last before the failure's line if its file has one."""
    file, line = failed_at or ("", 0)
    ranked = sorted(printed, key=lambda it: it.file == file and it.line <= line)
    return {it.name: it for it in ranked}


def _mentions(text: str) -> Iterator[tuple[int, str, int, str]]:
    for match in _SET.finditer(text):
        start = match.start()
        if not match[2] or _BEFORE_ASSIGNMENT.search(text, max(0, start - 12), start):
            yield start, match[1], int(match[3]), match[0]
    for match in _VERSION.finditer(text):
        version = int(match[1]), int(match[2])
        default = next(value for value, first in _FIRST_VERSIONS.items() if version >= first)
        yield match.start(), "default", default, match[0]
    for match in _WATCHDOG.finditer(text):
        yield match.start(), "watchdog_ms", int(match[1]), match[0]
