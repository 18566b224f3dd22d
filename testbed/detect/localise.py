"""From the paths that fail to the links to blame: the fewest failures that explain them all.

A link on any path that works is cleared. Of the rest, and the nodes whose links are all among
them, the one that explains the most failed paths is blamed, and so on until all are explained.
Suspects that lie on the very same paths cannot be told apart, and are blamed together.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence, Set
from typing import Generic, TypeVar

L = TypeVar("L", bound=Hashable)


class Localiser(Generic[L]):
    """Network tomography over a fixed set of paths. `L` is the type of a link."""

    def __init__(self, paths: Sequence[Iterable[L]], nodes: Iterable[Iterable[L]]) -> None:
        """Each path and each node is given as its links. A path's number is its index."""
        crossing: dict[L, set[int]] = defaultdict(set)
        for number, path in enumerate(paths):
            for link in path:
                crossing[link].add(number)
        single_links = [frozenset([link]) for link in crossing]
        whole_nodes = [frozenset(links).intersection(crossing) for links in nodes]
        self._causes = [
            (links, frozenset[int]().union(*(crossing[link] for link in links)))
            for links in single_links + whole_nodes
            if links
        ]

    def blame(self, failed: Set[int]) -> set[L]:
        """The links to blame for the failed paths.

        A failed path that no suspect explains blames nothing, since more reports are still to come.
        """
        suspects = [(links, paths) for links, paths in self._causes if paths <= failed]
        unexplained, blamed = set(failed), set[L]()
        while suspects := [suspect for suspect in suspects if suspect[1] & unexplained]:
            _, best = max(suspects, key=lambda suspect: len(suspect[1] & unexplained))
            indistinguishable = [links for links, paths in suspects if paths == best]
            fewest = min(map(len, indistinguishable))
            blamed.update(*(links for links in indistinguishable if len(links) == fewest))
            unexplained -= best
        return blamed
