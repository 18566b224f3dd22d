"""A host's view, posted by its agent for the ranks on that host, as a NIC's driver posts events.

A rank reads only its own host's. What other hosts believe reaches it over the fabric.
"""

import mmap
import os

from testbed.fabric.graph import Fabric
from testbed.fabric.routes import Dead
from testbed.lab.tools import SCRATCH


class Bulletin:
    """A byte for each link, and then one that counts the postings."""

    def __init__(self, fabric: Fabric, host: str) -> None:
        self._links, size = fabric.links, len(fabric.links) + 1
        fd = os.open(SCRATCH / f"view-{fabric.hosts.index(host)}", os.O_RDWR | os.O_CREAT, 0o600)
        os.ftruncate(fd, size)
        self._board = mmap.mmap(fd, size)
        os.close(fd)

    def post(self, dead: Dead) -> None:
        marks = bytearray(len(self._board))
        for link in dead:
            marks[link.index] = 1
        marks[-1] = (self.edition + 1) % 256
        self._board[:] = bytes(marks)

    @property
    def edition(self) -> int:
        return self._board[-1]

    @property
    def dead(self) -> Dead:
        marks = zip(self._links, self._board[:-1], strict=True)
        return frozenset(link for link, mark in marks if mark)
