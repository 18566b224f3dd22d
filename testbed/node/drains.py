"""The links that a node has been ordered to keep traffic off, though they may still work.

They are not part of its view, so draining a healthy link is neither a ghost nor a false alarm.
"""

from testbed.fabric.graph import Fabric, Link
from testbed.fabric.reachability import is_last_path
from testbed.fabric.routes import Dead


class Drains:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._links: list[Link] = []

    def __contains__(self, link: Link) -> bool:
        return link in self._links

    def set(self, link: Link, drained: bool) -> None:
        self._links = [it for it in self._links if it is not link] + [link] * drained

    def allows(self, link: Link, dead: Dead) -> bool:
        """Whether `link` may be drained: it must not be the last path, were it working."""
        return not is_last_path(self._fabric, self.avoided(dead - {link}), link)

    def avoided(self, dead: Dead) -> Dead:
        """The links to route round: the dead ones, and each drained one that is not a last path."""
        for link in self._links:
            if not is_last_path(self._fabric, dead, link):
                dead |= {link}
        return dead
