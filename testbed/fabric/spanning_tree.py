"""A spanning tree of the cabling, which every node derives for itself and finds the same."""

from functools import lru_cache

from testbed.fabric.graph import Fabric, Link


@lru_cache(maxsize=4)
def spanning_tree(fabric: Fabric) -> frozenset[Link]:
    """The links of a breadth-first tree from the last switch of the top tier, through hosts too.

    A fabric in several pieces has a tree for each.
    """
    links, reached = [], set()
    for root in sorted(fabric.nodes.values(), key=lambda node: node.tier)[::-1]:
        frontier = [] if root.name in reached else [root.name]
        reached.update(frontier)
        for node in frontier:
            for port in fabric.ports[node]:
                if port.neighbour not in reached:
                    reached.add(port.neighbour)
                    frontier.append(port.neighbour)
                    links.append(port.link)
    return frozenset(links)
