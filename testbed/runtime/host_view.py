"""A host's view, which its agent shares with the ranks on that host as a NIC's driver would.

A rank reads only its own host's view. What other hosts believe reaches it over the fabric.
"""

from testbed.fabric.graph import Fabric
from testbed.fabric.routes import Dead
from testbed.runtime.environment import shared_memory


class HostView:
    """Shared memory with a byte for each link, and a last byte that counts the updates."""

    def __init__(self, fabric: Fabric, host: str) -> None:
        self._links = fabric.links
        self._memory = shared_memory(f"view-{fabric.hosts.index(host)}", len(fabric.links) + 1)

    def post(self, dead: Dead) -> None:
        flags = bytearray(len(self._memory))
        for link in dead:
            flags[link.index] = 1
        flags[-1] = (self.edition + 1) % 256
        self._memory[:] = bytes(flags)

    @property
    def edition(self) -> int:
        """A number that changes with every update, so a reader can poll it cheaply."""
        return self._memory[-1]

    @property
    def dead(self) -> Dead:
        flags = zip(self._links, self._memory[:-1], strict=True)
        return frozenset(link for link, flag in flags if flag)
