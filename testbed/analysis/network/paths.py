"""Ghosts beyond one link: routes that lead nowhere, though a working path exists.

The journal has every node's routes as its kernel held them. They are followed from each live host
to each address of every other. A route leads nowhere if any of its equal branches meets a dead
link, a black hole, a loop or a node with no route. A pinned host's path must use the NIC of the
address's rail.
"""

from collections import Counter, defaultdict
from functools import cache, lru_cache
from ipaddress import IPv4Address
from itertools import combinations

from testbed import journal
from testbed.analysis.network.islands import Islands
from testbed.analysis.network.routes import Place, Routes, node_of
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.analysis.spans import Spans
from testbed.columns import PerFault, PerTrial

Sender = str | tuple[str, int]
"""A host, or the NIC that a pinned host has on one rail."""


class Paths:
    def __init__(self, record: Record) -> None:
        self._end_ns, self._ghosts = record.end_ns, Spans()
        self._known = record.trial.has_routes
        if not self._known:
            return
        network, haunted = _Network(record.trial), False
        for event in record.news:
            if type(event) is journal.Forwarding:
                network.on_routes(event)
            elif type(event) is journal.Fault:
                network.on_fault(event)
            else:
                continue
            if event.t_ns > self._end_ns:
                break
            if event.t_ns >= 0 and network.has_a_ghost() != haunted:
                haunted = not haunted
                self._ghosts.mark(event.t_ns, haunted)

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
        self._owners = {_number(a): h for h, its in trial.hosts.items() for a in its}
        self._rails = {
            _number(address): rail
            for addresses in trial.hosts.values()
            for rail, address in enumerate(addresses[:-1])  # the last spans all the rails
        }
        self._nics = {
            (host, rail): links
            for host, nics in trial.pinned_nics.items()
            for rail, links in enumerate(nics)
        }
        self._senders: list[Sender] = [*self._hosts, *self._nics]
        nodes = {node for ends in self._ends.values() for node in ends}
        relays = nodes - self._hosts or nodes  # with no switches, hosts forward
        self._routes = Routes(self._ends, self._owners, relays)
        self._broken: Counter[str] = Counter()
        self._islands_without = lru_cache(256)(_Reach(self._ends, relays, self._nics).without)
        self._find_islands()
        self._unsure = set(self._owners)
        """The addresses to which any route may be a ghost."""
        self._changed: dict[int, set[Place]] = defaultdict(set)
        """For other addresses, the places through which a new ghost would have to pass."""
        self._witness: tuple[int, set[str]] | None = None
        """A ghost's address and the nodes on its way. It lasts until one of them reroutes it."""

    def on_fault(self, fault: journal.Fault) -> None:
        """A cut can only break the routes that use it. A repair can only connect more hosts."""
        if fault.effect == "dead" or fault.black_hole:
            for link in set(fault.links):
                self._broken[link] += 1 if fault.phase == "start" else -1
                if not self._broken[link]:
                    del self._broken[link]
            before, self._witness = self._islands, None
            self._find_islands()
            if fault.phase == "start":
                for place, addresses in self._routes.over(set(fault.links)):
                    for address in addresses:
                        self._changed[address].add(place)
            elif any(self._islands[it] != before[it] for it in self._senders):
                self._unsure = set(self._owners)

    def on_routes(self, event: journal.Forwarding) -> None:
        place, moved, branched = self._routes.update(event)
        for address in branched:
            self._changed[address].add(place)
        if self._witness and self._witness[0] in moved and event.node in self._witness[1]:
            self._witness = None

    def joins(self, host: str, other: str, rail: int = -1) -> bool:
        """Whether a working path joins two hosts. With a rail, pinned hosts keep to its NIC."""
        ours: Sender = (host, rail) if (host, rail) in self._nics else host
        theirs: Sender = (other, rail) if (other, rail) in self._nics else other
        return not self._islands[ours].isdisjoint(self._islands[theirs])

    def has_a_ghost(self) -> bool:
        """While one ghost is known to be there, the other routes are not followed."""
        if self._witness:
            return True
        while self._unsure or self._changed:
            if not self._unsure:
                self._follow_a_change()
                continue
            address = self._unsure.pop()
            self._changed.pop(address, None)
            if nodes := self._ghost_to(address):
                self._unsure.add(address)
                self._witness = address, nodes
                return True
        return False

    def _follow_a_change(self) -> None:
        address, places = self._changed.popitem()
        known: dict[Place, bool] = {}
        for place in places:
            if place not in known and not self._routes.arrives(place, address, self._cut, known):
                self._unsure.add(address)
                return

    def _ghost_to(self, address: int) -> set[str]:
        """The nodes along one route to this address that leads nowhere, if there is one."""
        owner, rail = self._owners[address], self._rails.get(address, -1)
        known: dict[Place, bool] = {}
        for host in self._hosts:
            if self.joins(host, owner, rail) and not self._routes.arrives(
                host, address, self._cut, known
            ):
                return {node_of(place) for place, arrives in known.items() if not arrives}
        return set()

    def _find_islands(self) -> None:
        self._cut = frozenset(link for link, faults in self._broken.items() if faults > 0)
        self._islands = self._islands_without(self._cut)


class _Reach:
    """The groups of relays that each sender can reach. A failed one has no link left."""

    def __init__(
        self,
        ends: dict[str, tuple[str, str]],
        relays: set[str],
        nics: dict[tuple[str, int], list[str]],
    ) -> None:
        self._ends, self._relays, self._nics = ends, sorted(relays), nics
        self._core = Islands({link: it for link, it in ends.items() if relays.issuperset(it)})

    def without(self, broken: frozenset[str]) -> dict[Sender, set[str]]:
        """Each group is named after its first relay."""
        groups, island = self._core.without(broken), dict[str, str]()
        for relay in self._relays:
            if relay not in island:
                island |= dict.fromkeys(groups.get(relay, [relay]), relay)
        islands: dict[Sender, set[str]] = defaultdict(set)
        for link, (a, b) in self._ends.items():
            if link not in broken:
                if b in island:
                    islands[a].add(island[b])
                if a in island:
                    islands[b].add(island[a])
        for (host, rail), links in self._nics.items():
            working = (self._ends[link] for link in links if link not in broken)
            leaves = (b if host == a else a for a, b in working)
            islands[host, rail] = {island[leaf] for leaf in leaves if leaf in island}
        return islands


@cache
def _number(address: str) -> int:
    return int(IPv4Address(address))
