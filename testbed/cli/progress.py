"""Progress on stderr: one line that ticks on a terminal, and a line for each trial elsewhere."""

import shutil
import sys
import threading
import time
from collections.abc import Sequence
from typing import Self

import click

from testbed.cli.output import clock


class Progress:
    def __init__(self, estimates_s: Sequence[float]) -> None:
        """A guess at each trial's length. They are scaled by how the earlier ones turned out."""
        self._estimates_s, self._scale = estimates_s, 1.0
        self._number, self._name = 0, ""
        self._first_began = self._began = time.monotonic()
        self._live = sys.stderr.isatty()
        self._done = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._ticker.join()
        if self._live:
            click.echo("\r\x1b[K", err=True, nl=False)

    def begin(self, name: str) -> None:
        self._began = time.monotonic()
        if self._number:
            guessed_s = sum(self._estimates_s[: self._number])
            self._scale = (self._began - self._first_began) / guessed_s
        # On a cluster a trial may begin more than once.
        self._number, self._name = min(self._number + 1, len(self._estimates_s)), name
        if not self._live:
            click.echo(self._line(), err=True)

    def _tick(self) -> None:
        while self._live and self._estimates_s and not self._done.wait(0.5):
            line = self._line()[: shutil.get_terminal_size().columns - 1]
            click.echo(f"\r{line}\x1b[K", err=True, nl=False)

    def _line(self) -> str:
        this_one_s, *later_s = (
            self._scale * s for s in self._estimates_s[max(0, self._number - 1) :]
        )
        left_s = max(0, this_one_s - (time.monotonic() - self._began)) + sum(later_s)
        return f"[{self._number}/{len(self._estimates_s)}] {clock(left_s)} left  {self._name}"
