"""A program inside a lab, from its own side: the nodes' agents, a job's coordinator, a monitor.

A program is given the lab's layout, its own settings, and a journal that it can only write to. It
says when it is ready, and finishes when its control channel closes.
"""

import os
import sys
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

from testbed.journal import Writer
from testbed.runtime.site import Site


class Power(NamedTuple):
    """Tells a program that acts for nodes which parts of one node are to run from now on."""

    node: str
    software: bool = True
    kernel: bool = True
    afresh: bool = False
    """The node has rebooted, so its software starts with no state."""


@dataclass(frozen=True)
class Program:
    site: Site
    settings: Any
    journal: Writer
    control: "Connection[Any, Any]"

    @classmethod
    def join(cls) -> "Program":
        """Open the descriptors that the command line names, and wait to be launched."""
        control_fd, journal_fd = map(int, sys.argv[1:])
        control: Connection[Any, Any] = Connection(control_fd)
        site, settings = control.recv()
        return cls(site, settings, Writer(journal_fd), control)

    def ready(self, **mechanisms: str) -> None:
        """Tell the supervisor that this program is ready. `mechanisms` go in the manifest."""
        self.control.send(mechanisms)


def leave() -> NoReturn:
    """Exit at once. Finalising the interpreter would add 50 ms to each trial."""
    os._exit(0)
