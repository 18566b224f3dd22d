"""One node's routing table for any view. It works out only the routes that the view can affect.

Tables stay small, and take time in proportion to their size. Blocks whose leaves have the same
upstream switches have the same next hops from any node not next to them, so one route covers all.

A route can change only if its own link is dead, its host has lost a NIC, a neighbour's distance
from its goal has changed, or it takes a spare NIC, whose choice depends on other hosts' losses.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from testbed.fabric import addresses
from testbed.fabric.addresses import Block, Prefix
from testbed.fabric.graph import Link
from testbed.fabric.next_hops import ELSEWHERE, HEALTHY, Dead, Goal, Hops, NextHops


class Route(NamedTuple):
    hops: Hops
    """The ports that share the traffic equally. A discard route has none."""
    source: int | None
    """On a host, the address that a socket gets if it binds none."""


Table = dict[Prefix, Route]


class Routing(NamedTuple):
    table: Table
    keeps_last_path: bool = False
    """Whether a route was kept in place of a discard route, because a link is only doubted."""


_Destination = tuple[Block, str | None]
"""One host's address in a block, or with no host the whole block."""

_UNAFFECTED: Dead = frozenset([ELSEWHERE])
_rail_prefix = cache(addresses.rail_prefix)


class Blocks:
    """The address plan's blocks, arranged as every node's table needs them."""

    def __init__(self, paths: NextHops) -> None:
        self.goal = {block: frozenset(block.leaves) for block in paths.addresses.blocks}
        self.on_leaf: dict[str, list[Block]] = defaultdict(list)
        self.by_upstream: dict[tuple[int | None, Goal], list[Block]] = defaultdict(list)
        self.of: dict[tuple[str, int | None], Block] = {}
        for block, goal in self.goal.items():
            self.by_upstream[block.rail, paths.upstream(goal, HEALTHY)].append(block)
            self.of |= {(host, block.rail): block for host in block.members}
            for leaf in block.leaves:
                self.on_leaf[leaf].append(block)


@dataclass
class _Baseline:
    """A node's table under a failure that affects none of its routes, and what each depends on.

    It is the healthy table, unless a failure releases pins or the cabling leaves a block no path.
    """

    table: Table
    shared: set[Block] = field(default_factory=set)
    """The blocks whose members share a route. In any other, each member has its own."""
    covered: dict[int | None, list[Block]] = field(default_factory=lambda: defaultdict(list))
    """By rail, the blocks that have no route but the rail's."""
    by_link: dict[Link, list[_Destination]] = field(default_factory=lambda: defaultdict(list))
    by_goal: dict[Goal, list[_Destination]] = field(default_factory=lambda: defaultdict(list))
    by_spare_nic: list[_Destination] = field(default_factory=list)


class NodeRoutes:
    def __init__(self, paths: NextHops, blocks: Blocks, node: str) -> None:
        self._paths, self._blocks, self._node, self._fabric = paths, blocks, node, paths.fabric
        self._neighbours = {port.neighbour for port in self._fabric.ports[node]}
        self.healthy = self._healthy_table()

    def prepare(self) -> None:
        """Do now the work that the first failure would otherwise wait for."""
        self.under(_UNAFFECTED)

    def under(self, dead: Dead, doubted: Dead = HEALTHY) -> Routing:
        """The routes for a view. What has no path is routed as if `doubted` were not dead."""
        if not dead:
            return Routing(self.healthy)
        usual = self._baseline.table
        found = self._search(self._affected(dead), dead)
        keeps = bool(doubted) and self._keep_last_paths(found, dead - doubted)
        table = self._with_routes(usual, found, self._baseline.covered)
        return Routing(usual if table == usual else table, keeps)

    def route_to(self, table: Table, block: Block, host: str | None) -> Route | None:
        """The longest match in one of this node's tables."""
        own = table.get(Prefix(block.members[host])) if host else None
        return own or table.get(block.prefix) or table.get(_rail_prefix(block.rail))

    def _healthy_table(self) -> Table:
        around = (self._node, *(port.neighbour for port in self._fabric.ports[self._node]))
        near = dict.fromkeys(it for leaf in around for it in self._blocks.on_leaf.get(leaf, ()))
        table: Table = {}
        unaggregated = list(near)
        for (rail, _), blocks in self._blocks.by_upstream.items():
            far, whole = (block for block in blocks if block not in near), _rail_prefix(rail)
            first = list(islice(far, 2))
            if len(first) == 2 and whole not in table and (hops := self._shared(first[0], HEALTHY)):
                table[whole] = self._route(rail, hops)
            else:
                unaggregated += [*first, *far]
        found = self._search([(block, None) for block in unaggregated], HEALTHY)
        for (block, host), hops in found.items():
            route = self._route(block.rail, hops)
            if hops and (host or route != table.get(_rail_prefix(block.rail))):
                table[_prefix(block, host)] = route
        return table

    @cached_property
    def _baseline(self) -> _Baseline:
        found = self._search([(block, None) for block in self._blocks.goal], _UNAFFECTED)
        baseline = _Baseline(table := self._with_routes(self.healthy, found, {}))
        for (block, host), hops in found.items():
            if hops:
                self._note_dependencies(baseline, block, host, hops)
            if hops and not host:
                baseline.shared.add(block)
                if block.prefix not in table:
                    baseline.covered[block.rail].append(block)
        for rail in {block.rail for block in self._blocks.goal} - baseline.covered.keys():
            table.pop(_rail_prefix(rail), None)
        if table == self.healthy:
            baseline.table = self.healthy
        return baseline

    def _note_dependencies(
        self, baseline: _Baseline, block: Block, host: str | None, hops: Hops
    ) -> None:
        fabric, rail, destination = self._fabric, block.rail, (block, host)
        links, goal = [port.link for port in hops], self._blocks.goal[block]
        takes_spare = not fabric.forwards(self._node) and rail not in (None, hops[0].number)
        if host and fabric.is_mesh:
            goal = frozenset([host])
        elif host:
            ways = self._paths.ways_in(self._node, host, rail, _UNAFFECTED)
            nics = next(ways)
            links += [nic.link for nic in nics]
            if rail is not None:
                goal, width = frozenset([nics[0].neighbour]), fabric.ports_per_nic
                if nics[0].number != rail and (rival := next(ways, None)):
                    own_nic = [it[0].number // width == rail // width for it in (nics, rival)]
                    takes_spare |= own_nic[0] == own_nic[1]
        for link in dict.fromkeys(links):
            baseline.by_link[link].append(destination)
        if hops[0].neighbour != host and hops[0].neighbour not in goal:
            baseline.by_goal[goal].append(destination)
        if takes_spare:
            baseline.by_spare_nic.append(destination)

    def _affected(self, dead: Dead) -> list[_Destination]:
        """The destinations whose routes may differ from the baseline's."""
        baseline, affected = self._baseline, []
        for link in baseline.by_link.keys() & dead:
            affected += baseline.by_link[link]
        if displaced := self._paths.displaced(dead):
            for neighbour in self._neighbours.intersection(displaced):
                for goal in displaced[neighbour]:
                    affected += baseline.by_goal.get(goal, ())
        if lost := self._paths.lost_nics(dead):
            affected += baseline.by_spare_nic
            for nic in lost:
                for rail in (nic.number, None) if nic.node != self._node else ():
                    if (block := self._blocks.of[nic.node, rail]) in baseline.shared:
                        affected.append((block, nic.node))
        return affected

    def _search(self, wanted: Iterable[_Destination], dead: Dead) -> dict[_Destination, Hops]:
        """The next hops to each. A block that has none brings in all its members."""
        node, hops_to = self._node, self._paths.hops
        found: dict[_Destination, Hops] = {}
        for block, host in dict.fromkeys(wanted):
            if host:
                found[block, host] = hops_to(node, host, block.rail, dead)
                continue
            found[block, None] = shared = self._shared(block, dead)
            for member in () if shared else block.members:
                if member != node:
                    found[block, member] = hops_to(node, member, block.rail, dead)
        return found

    def _shared(self, block: Block, dead: Dead) -> Hops:
        """The next hops to a block's leaves. A mesh has no leaves, and a leaf needs no hop."""
        goal = self._blocks.goal[block]
        if not goal or self._node in goal:
            return ()
        return self._paths.towards(self._node, goal, block.rail, dead)

    def _keep_last_paths(self, found: dict[_Destination, Hops], certain: Dead) -> bool:
        """Give what has no next hops those that it has under `certain`. Returns whether any had."""
        if not (stranded := [destination for destination, hops in found.items() if not hops]):
            return False
        earlier = self.under(certain).table
        for destination in stranded:
            if route := self.route_to(earlier, *destination):
                found[destination] = route.hops
        return any(found[destination] for destination in stranded)

    def _with_routes(
        self, usual: Table, found: dict[_Destination, Hops], covered: dict[int | None, list[Block]]
    ) -> Table:
        """A copy of `usual` with these next hops. It gains only the routes that it needs."""
        table = usual.copy()
        blocks = {block: hops for (block, host), hops in found.items() if not host}
        for rail in covered.keys() & {block.rail for block in blocks} if blocks else ():
            whole = _rail_prefix(rail)
            theirs = {block: blocks.get(block, usual[whole].hops) for block in covered[rail]}
            if 2 * sum(hops == usual[whole].hops for hops in theirs.values()) < len(theirs):
                table[whole] = self._route(rail, Counter(theirs.values()).most_common(1)[0][0])
                blocks |= theirs
        for block, hops in blocks.items():
            if self._node not in self._blocks.goal[block]:
                self._put(table, block, None, hops)
        for (block, host), hops in found.items():
            if host:
                self._put(table, block, host, hops)
        return table

    def _put(self, table: Table, block: Block, host: str | None, hops: Hops) -> None:
        route = self.route_to(table, block, host)
        if hops != (route.hops if route else ()):
            table[_prefix(block, host)] = self._route(block.rail, hops)

    def _route(self, rail: int | None, hops: Hops) -> Route:
        if not self._fabric.is_host(self._node):
            return Route(hops, source=None)
        on_rail = rail is not None and rail < self._fabric.rails_of(self._node)
        return Route(hops, self._paths.addresses.of(self._node, rail if on_rail else None))


def _prefix(block: Block, host: str | None) -> Prefix:
    return Prefix(block.members[host]) if host else block.prefix
