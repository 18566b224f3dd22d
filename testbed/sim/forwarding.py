"""The nodes' routing tables, which take time to program, and the path that a flow takes by them."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from testbed import journal
from testbed.fabric.addresses import Prefix
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import HEALTHY, Dead, Hops, Route, Router, Routing, Table, lookup
from testbed.node.route_log import forwarding_event
from testbed.sim.agenda import Agenda
from testbed.sim.setup import Setup
from testbed.spec.responses import RESPONSE_KINDS

_MAX_HOPS = 64  # a packet's time to live
_WORD = (1 << 64) - 1


class Path(NamedTuple):
    ports: tuple[Port, ...]
    """The ports by which its packets leave, as far as they get."""
    arrives: bool


class Landing(NamedTuple):
    """What takes effect at one instant."""

    avoided: set[Dead]
    """The views from which the new tables were made."""
    told: list[tuple[str, Dead]]
    """The hosts whose ranks are given a view."""


class _UnwrittenTable(dict[Prefix, Route]):
    """Stands for the table of a view. Its routes are worked out as they are used."""

    def __init__(self, dead: Dead, certain: Dead) -> None:
        """What has no path while `dead` is down takes the one that it has while `certain` is."""
        self.dead, self.certain = dead, certain


class _TableRouter(Router):
    def __init__(self, fabric: Fabric, *, writes_tables: bool) -> None:
        super().__init__(fabric)
        self._written = lru_cache(maxsize=4096)(super().routing) if writes_tables else None
        self._unwritten = lru_cache(maxsize=64)(self._stand_in)
        self._tables = lru_cache(maxsize=64)(_UnwrittenTable)

    def routing(self, node: str, dead: Dead, doubted: Dead) -> Routing:
        if self._written:
            return self._written(node, dead, doubted)
        return self._unwritten(dead, doubted)

    def _stand_in(self, dead: Dead, doubted: Dead) -> Routing:
        """With no table to look at, a node is taken to keep a last path if any node might."""
        keeps = bool(doubted) and self.may_strand(dead)
        return Routing(self._tables(dead, dead - doubted if keeps else dead), keeps)


class _Prepared(NamedTuple):
    new: Table


class Fib:
    """One table of a node. A change is used only once it has been programmed."""

    def __init__(
        self, owner: "Forwarding", node: str, table: Table, arrivals: Port | None = None
    ) -> None:
        self.node, self.arrivals, self.table = node, arrivals, table
        self.ingress_tables: dict[Port, Fib] = {}
        self.edition = 0
        """The number of the change that `table` holds."""
        self._owner, self._wanted, self._changes = owner, table, 0

    def install(self, table: Table) -> bool:
        return self._program(table, self._owner.hardware.route)

    def prepare(self, table: Table) -> _Prepared:
        return _Prepared(table)

    def apply(self, change: _Prepared) -> bool:
        return self._program(change.new, self._owner.hardware.detour)

    def add_ingress_table(self, port: Port) -> "Fib":
        return self.ingress_tables.setdefault(port, Fib(self._owner, self.node, {}, port))

    def _program(self, table: Table, takes_ns: int) -> bool:
        """A table that is not written out counts as changed whenever its view has."""
        if table is self._wanted or (type(table) is dict and table == self._wanted):
            return False
        self._wanted, self._changes = table, self._changes + 1
        self._owner.program(self, table, self._changes, takes_ns)
        return True


class Forwarding:
    def __init__(
        self, setup: Setup, agenda: Agenda, record: Callable[[journal.Event], None]
    ) -> None:
        steers = RESPONSE_KINDS[setup.response].steers_ranks
        self.fabric = setup.fabric.with_pins(setup.fabric.pinned, hold=not steers)
        self.router = _TableRouter(self.fabric, writes_tables=setup.keeps_tables)
        self.hardware, self._route = setup.hardware, lru_cache(maxsize=1 << 16)(self.router.hops)
        self.fibs = {node: Fib(self, node, self.router.table(node)) for node in self.fabric.nodes}
        self.lands_ns = 0
        """When the latest change takes effect."""
        self.view_of: Callable[[str], Dead] = lambda node: HEALTHY
        self.before_landing: Callable[[], None] = lambda: None
        self.on_landing: Callable[[Landing], None] = lambda landing: None
        self._agenda, self._record, self._journalled = agenda, record, setup.keeps_tables
        self._pending: dict[int, tuple[list[tuple[Fib, Table, int]], Landing]] = {}
        for node, fib in self.fibs.items() if self._journalled else ():
            record(forwarding_event(agenda.now_ns, node, None, fib.table, fib.table))

    def program(self, fib: Fib, table: Table, edition: int, takes_ns: int) -> None:
        self.lands_ns = self._agenda.now_ns + takes_ns
        changes, landing = self._landing_at(self.lands_ns)
        changes.append((fib, table, edition))
        landing.avoided.add(self.view_of(fib.node))

    def tell(self, host: str, dead: Dead) -> None:
        """A host tells its ranks once its own routes are in place."""
        self._landing_at(self._agenda.now_ns + self.hardware.route)[1].told.append((host, dead))

    def trace(self, sender: str, receiver: str, rail: int, key: int, *, healthy: bool) -> Path:
        """Follow a flow, which `key` stands for. Its hash is resilient: losing one of several
        next hops moves only the flows that used that one."""
        ports: list[Port] = []
        node = sender
        for _ in range(_MAX_HOPS):
            if healthy:
                hops = self._route(node, receiver, rail, HEALTHY)
            else:
                hops = self._hops(node, ports[-1] if ports else None, receiver, rail)
            if not hops:
                break
            port = hops[0] if len(hops) == 1 else max(hops, key=lambda hop: mix(key + hop.id))
            if port in ports:
                break
            ports.append(port)
            if (node := port.neighbour) == receiver or not self.fabric.forwards(node):
                break
        return Path(tuple(ports), node == receiver)

    def _hops(self, node: str, sent_by: Port | None, receiver: str, rail: int) -> Hops:
        fib = self.fibs[node]
        if isinstance(table := fib.table, _UnwrittenTable):
            hops = self._route(node, receiver, rail, table.dead)
            return hops or self._route(node, receiver, rail, table.certain)
        address = self.router.addresses.of(receiver, rail)
        first = sent_by and fib.ingress_tables.get(self.fabric.peer(sent_by))
        route = (first and lookup(first.table, address)) or lookup(fib.table, address)
        return route.hops if route else ()

    def _landing_at(self, t_ns: int) -> tuple[list[tuple[Fib, Table, int]], Landing]:
        if t_ns not in self._pending:
            self._pending[t_ns] = [], Landing(set(), [])
            self._agenda.at(t_ns, partial(self._land, t_ns))
        return self._pending[t_ns]

    def _land(self, t_ns: int) -> None:
        self.before_landing()
        changes, landing = self._pending.pop(t_ns)
        for fib, table, edition in changes:
            if edition > fib.edition:  # a quick repair can overtake an earlier, slower change
                old, fib.table, fib.edition = fib.table, table, edition
                if self._journalled:
                    changed = [p for p in old | table if old.get(p) != table.get(p)]
                    self._record(forwarding_event(t_ns, fib.node, fib.arrivals, table, changed))
        self.on_landing(landing)


def mix(word: int) -> int:
    """A well-spread hash of an integer, which is the same on every platform."""
    for _ in range(2):
        word = (word ^ word >> 31) * 0x9E3779B97F4A7C15 & _WORD
    return word ^ word >> 29
