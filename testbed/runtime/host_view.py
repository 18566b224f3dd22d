"""A host's view, posted by its agent for the ranks on that host, as a NIC's driver posts events.

A rank reads only its own host's. What other hosts believe reaches it over the fabric.
"""

from testbed.fabric.graph import Fabric
from testbed.fabric.routes import Dead
from testbed.runtime.environment import shared_memory


class HostView:
    """A byte for each link, and then one that counts the postings."""

    def __init__(self, fabric: Fabric, host: str) -> None:
        self._links = fabric.links
        self._board = shared_memory(f"view-{fabric.hosts.index(host)}", len(fabric.links) + 1)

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
