"""Progress on stderr: a line that is redrawn on a terminal, or else a line for each trial."""

import shutil
import sys
import threading
import time
from collections.abc import Sequence
from typing import Self

import click

from testbed.text.durations import format_countdown


class Progress:
    """Counts a run's trials and shows the time left.

    `estimates_s` has the planned length of each trial. The estimates are scaled by how long the
    finished trials really took.
    """

    def __init__(self, estimates_s: Sequence[float]) -> None:
        self._estimates_s, self._scale = estimates_s, 1.0
        self._number, self._name = 0, ""
        self._first_began = self._began = time.monotonic()
        self._on_terminal = sys.stderr.isatty()
        self._done = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._ticker.join()
        if self._on_terminal:
            click.echo("\r\x1b[K", err=True, nl=False)

    def begin(self, name: str) -> None:
        self._began = time.monotonic()
        if self._number:
            planned_s = sum(self._estimates_s[: self._number])
            self._scale = (self._began - self._first_began) / planned_s
        # On a cluster a trial may begin more than once.
        self._number, self._name = min(self._number + 1, len(self._estimates_s)), name
        if not self._on_terminal:
            click.echo(self._line(), err=True)

    def _tick(self) -> None:
        while self._on_terminal and self._estimates_s and not self._done.wait(0.5):
            line = self._line()[: shutil.get_terminal_size().columns - 1]
            click.echo(f"\r{line}\x1b[K", err=True, nl=False)

    def _line(self) -> str:
        this_one_s, *later_s = (
            self._scale * s for s in self._estimates_s[max(0, self._number - 1) :]
        )
        left_s = max(0, this_one_s - (time.monotonic() - self._began)) + sum(later_s)
        position = f"[{self._number}/{len(self._estimates_s)}]"
        return f"{position} {format_countdown(left_s)} left  {self._name}"
