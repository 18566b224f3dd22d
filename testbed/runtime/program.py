"""A program inside a lab, from its own side: the nodes' agents, a job's launcher, a probe.

It is given the site, its own settings, and a journal that it can only write to. It says when it
is ready, and finishes up when its control channel closes.
"""

import os
import sys
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

from testbed.journal import Writer
from testbed.runtime.site import Site


class Power(NamedTuple):
    """To a program that acts for nodes: which parts of this one are to run from now on."""

    node: str
    software: bool = True
    kernel: bool = True
    afresh: bool = False
    """It has rebooted."""


@dataclass(frozen=True)
class Program:
    site: Site
    settings: Any
    journal: Writer
    control: "Connection[Any, Any]"

    @classmethod
    def join(cls) -> "Program":
        """Take up the descriptors that the supervisor passed on the command line."""
        control_fd, journal_fd = map(int, sys.argv[1:])
        control: Connection[Any, Any] = Connection(control_fd)
        site, settings = control.recv()
        return cls(site, settings, Writer(journal_fd), control)

    def ready(self, **mechanisms: str) -> None:
        """`mechanisms` go in the manifest."""
        self.control.send(mechanisms)


def leave() -> NoReturn:
    """End at once. Tidying the interpreter up would add a twentieth of a second to each trial."""
    os._exit(0)
