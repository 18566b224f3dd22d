"""Ghosts beyond one link: routes that lead nowhere, though a working path exists.

The journal has every node's routes as its kernel held them. They are followed from each live host
to each address of every other. A route leads nowhere if any of its equal branches meets a dead
link, a black hole, a loop or a node with no route. A pinned host's path must use the NIC of the
address's rail.
"""

from collections import Counter, defaultdict
from functools import cache, lru_cache
from ipaddress import IPv4Address, IPv4Network
from itertools import combinations

import networkx as nx

from testbed import journal
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.analysis.spans import Spans
from testbed.columns import PerFault, PerTrial

Place = tuple[str, str | None]
"""A node, and the link by which a packet came in if the node has routes that depend on that."""
Sender = str | tuple[str, int]
"""A host, or the NIC that a pinned host has on one rail."""


class Paths:
    def __init__(self, record: Record) -> None:
        self._end_ns, self._ghosts = record.end_ns, Spans()
        self._known = record.trial.has_routes
        if not self._known:
            return
        network = _Network(record.trial)
        for event in record.news:
            if isinstance(event, journal.Fault | journal.Forwarding) and event.t_ns <= self._end_ns:
                if isinstance(event, journal.Fault):
                    network.on_fault(event)
                else:
                    network.on_routes(event)
                if event.t_ns >= 0:
                    self._ghosts.mark(event.t_ns, network.has_a_ghost())

    def of_fault(self, fault: InjectedFault) -> FaultRow:
        row, until_ns = FaultRow(), min(fault.repair_ns, self._end_ns)
        if self._known and fault.start.effect != "stress":
            open_ended = self._ghosts.first(self._end_ns, self._end_ns + 1) is not None
            total_ns = self._ghosts.total_ns(fault.onset_ns, until_ns)
            row.set_ns(
                PerFault.path_ghost_s, total_ns, open_ended and fault.repair_ns > self._end_ns
            )
        return row

    def of_trial(self) -> TrialRow:
        row = TrialRow()
        if self._known:
            row.set_ns(PerTrial.path_ghost_s, self._ghosts.total_ns(0, self._end_ns))
        return row


def can_all_meet(trial: journal.Trial, hosts: list[str], faults: list[journal.Fault]) -> bool:
    """Whether every pair of these hosts has a working path, under these faults."""
    network = _Network(trial)
    for fault in faults:
        network.on_fault(fault)
    return all(network.joins(*pair) for pair in combinations(hosts, 2))


class _Network:
    def __init__(self, trial: journal.Trial) -> None:
        self._ends = {name: (a, b) for name, (a, b, _) in trial.links.items()}
        self._hosts = trial.hosts.keys()
        self._owners = {int(IPv4Address(a)): h for h, its in trial.hosts.items() for a in its}
        self._rails = {
            int(IPv4Address(address)): rail
            for addresses in trial.hosts.values()
            for rail, address in enumerate(addresses[:-1])  # the last spans all the rails
        }
        self._nics = {
            (host, rail): links
            for host, nics in trial.pinned_nics.items()
            for rail, links in enumerate(nics)
        }
        nodes = {node for ends in self._ends.values() for node in ends}
        self._relays = nodes - self._hosts or nodes  # with no switches, hosts forward
        self._tables: dict[Place, dict[str, list[str]]] = defaultdict(dict)
        """Each prefix's links. A discard route has none."""
        self._exits: dict[Place, dict[int, list[str]]] = defaultdict(dict)
        """By address, the longest match in a table, as far as it has been looked up."""
        self._broken: Counter[str] = Counter()
        self._within = cache(self._addresses_within)
        self._islands_without = lru_cache(maxsize=256)(self._search)
        self._find_islands()
        self._unsure = set(self._owners)
        """The addresses to which some route may be a ghost."""
        self._witness: int | None = None

    def on_fault(self, fault: journal.Fault) -> None:
        """A cut can only break the routes that use it. A repair can only connect more hosts."""
        if fault.effect == "dead" or fault.black_hole:
            self._broken.update(dict.fromkeys(fault.links, 1 if fault.phase == "start" else -1))
            senders: list[Sender] = [*self._hosts, *self._nics]
            islands = {sender: self._islands[sender] for sender in senders}
            self._find_islands()
            if fault.phase == "start":
                self._unsure |= self._routed_over(set(fault.links))
            elif any(self._islands[sender] != before for sender, before in islands.items()):
                self._unsure = set(self._owners)

    def on_routes(self, event: journal.Forwarding) -> None:
        place, moved = (event.node, event.arrived_on), set[int]()
        for prefix, links in event.routes.items():
            if links or prefix in event.discards:
                self._tables[place][prefix] = links
            else:
                self._tables[place].pop(prefix, None)
            moved |= self._within(prefix)
        for address in moved:
            self._exits[place].pop(address, None)
        # A new ghost must pass through the place that has changed.
        self._unsure |= {a for a in moved - self._unsure if not self._arrives(place, a, {})}

    def joins(self, host: str, other: str, rail: int = -1) -> bool:
        """Whether a working path joins two hosts. With a rail, pinned hosts keep to its NIC."""
        ours, theirs = ((it, rail) if (it, rail) in self._nics else it for it in (host, other))
        return not self._islands[ours].isdisjoint(self._islands[theirs])

    def has_a_ghost(self) -> bool:
        """The last ghost found is checked first, since it is usually still there."""
        while self._unsure:
            address = self._witness if self._witness in self._unsure else min(self._unsure)
            if address is not None and self._is_a_ghost(address):
                self._witness = address
                return True
            self._unsure.discard(address)
        return False

    def _routed_over(self, links: set[str]) -> set[int]:
        ends = {node for link in links for node in self._ends[link]}
        return {
            address
            for (node, _), table in self._tables.items()
            if node in ends
            for prefix, exits in table.items()
            if not links.isdisjoint(exits)
            for address in self._within(prefix)
        }

    def _is_a_ghost(self, address: int) -> bool:
        owner, known = self._owners[address], dict[Place, bool]()
        return any(
            self.joins(host, owner, self._rails.get(address, -1))
            and not self._arrives((host, None), address, known)
            for host in self._hosts
        )

    def _arrives(self, place: Place, address: int, known: dict[Place, bool]) -> bool:
        node, owner = place[0], self._owners[address]
        if node == owner:
            return True
        if place not in known:
            known[place] = False  # to come here again on the way is a loop
            links = self._lookup(place, address) or self._lookup((node, None), address)
            for link in links:
                after = self._across(link, node)
                if link in self._cut or not (
                    after == owner or self._relays_on(after, link, address, known)
                ):
                    return False
            known[place] = bool(links)
        return known[place]

    def _relays_on(self, node: str, came_by: str, address: int, known: dict[Place, bool]) -> bool:
        return node in self._relays and self._arrives(self._place(node, came_by), address, known)

    def _place(self, node: str, came_by: str) -> Place:
        return (node, came_by) if (node, came_by) in self._tables else (node, None)

    def _across(self, link: str, node: str) -> str:
        a, b = self._ends[link]
        return b if node == a else a

    def _lookup(self, place: Place, address: int) -> list[str]:
        exits, table = self._exits[place], self._tables.get(place, {})
        if address not in exits:
            exits[address] = next((table[p] for p in _covering(address) if p in table), [])
        return exits[address]

    def _addresses_within(self, prefix: str) -> set[int]:
        first, last = _ends_of(prefix)
        return {address for address in self._owners if first <= address <= last}

    def _find_islands(self) -> None:
        self._cut = frozenset(+self._broken)
        self._islands = self._islands_without(self._cut)

    def _search(self, broken: frozenset[str]) -> dict[Sender, set[int]]:
        """The groups of relays that each sender can reach. A failed one has no link left."""
        working = [ends for link, ends in self._ends.items() if link not in broken]
        graph: nx.Graph[str] = nx.Graph()
        graph.add_nodes_from(self._relays)
        graph.add_edges_from(ends for ends in working if self._relays.issuperset(ends))
        island = {n: i for i, nodes in enumerate(nx.connected_components(graph)) for n in nodes}
        islands: dict[Sender, set[int]] = defaultdict(set)
        for ends in working:
            for node, neighbour in (ends, ends[::-1]):
                if neighbour in island:
                    islands[node].add(island[neighbour])
        for (host, rail), links in self._nics.items():
            leaves = (self._across(link, host) for link in links if link not in broken)
            islands[host, rail] = {island[leaf] for leaf in leaves if leaf in island}
        return islands


@cache
def _ends_of(prefix: str) -> tuple[int, int]:
    network = IPv4Network(prefix)
    return int(network[0]), int(network[-1])


@cache
def _covering(address: int) -> list[str]:
    """The prefixes that cover an address, longest first."""
    return [str(IPv4Network((address, length), strict=False)) for length in range(32, -1, -1)]
