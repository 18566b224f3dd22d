"""Paths between hosts that cover every link, and that tell any one failure from any other.

Each link gets paths until they have nothing else in common, or the fabric offers no other way.
"""

import heapq
from collections import Counter

from testbed.fabric.graph import Fabric, Link, Port

Path = tuple[Port, ...]
"""The port by which each node on the way sends it on."""

_MOST_FOR_A_LINK = 4
_AVOID = 100  # the cost of passing what a link's paths have in common, in hops


def survey(fabric: Fabric) -> list[Path]:
    paths: list[Path] = []
    crossing: dict[Link, list[Path]] = {link: [] for link in fabric.links}
    load: Counter[Link] = Counter()
    # Paths for the trunks cross the hosts' links too, which then need few of their own.
    for link in sorted(fabric.links, key=fabric.is_access):
        own = {link, *(end.node for end in link.ends)}
        for _ in range(_MOST_FOR_A_LINK):
            parts = [_parts(path) - own for path in crossing[link]]
            shared = set.intersection(*parts) if parts else set()
            if parts and not shared:
                break
            path = _through(fabric, link, shared, load)
            if path is None or _parts(path) - own in parts:
                break
            paths.append(path)
            for port in path:
                crossing[port.link].append(path)
                load[port.link] += 1
    return paths


def backwards(fabric: Fabric, path: Path) -> Path:
    return tuple(fabric.peer(port) for port in reversed(path))


def _parts(path: Path) -> set[Link | str]:
    return {part for port in path for part in (port.link, port.node, port.neighbour)}


def _through(
    fabric: Fabric, link: Link, shared: set[Link | str], load: Counter[Link]
) -> Path | None:
    near, far = fabric.ends(link)
    back = _to_a_host(fabric, near.node, {far.node}, shared, load)
    if back is None:
        return None
    behind = {near.node, *(port.neighbour for port in back)}
    onward = _to_a_host(fabric, far.node, behind, shared, load)
    return None if onward is None else (*backwards(fabric, back), near, *onward)


def _to_a_host(
    fabric: Fabric, start: str, barred: set[str], shared: set[Link | str], load: Counter[Link]
) -> Path | None:
    """The cheapest way, by Dijkstra's search. Among equals it takes the links probed least."""
    frontier: list[tuple[float, int, str, Path]] = [(0, 0, start, ())]
    settled = set(barred)
    while frontier:
        cost, _, node, path = heapq.heappop(frontier)
        if node in settled:
            continue
        if fabric.is_host(node):
            return path
        settled.add(node)
        for port in fabric.ports[node]:
            toll = _AVOID * len({port.link, port.neighbour} & shared) + load[port.link] / _AVOID
            heapq.heappush(frontier, (cost + 1 + toll, port.id, port.neighbour, (*path, port)))
    return None
