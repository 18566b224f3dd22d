"""Journals a node's beliefs, and its routes so that paths can be traced afterwards.

A change is only timestamped as it happens. Formatting waits for `flush`, and so delays no reroute.
"""

import time
from collections.abc import Collection

from testbed import journal
from testbed.fabric.addresses import Prefix
from testbed.fabric.graph import Port
from testbed.fabric.routes import Table


class RouteLog:
    def __init__(self, node: str, writer: journal.Writer) -> None:
        self._node, self._journal = node, writer
        self._entries: list[tuple[int, Port | None, Table, Collection[Prefix]]] = []
        self._events: list[journal.Event] = []

    @property
    def has_backlog(self) -> bool:
        return bool(self._events or self._entries)

    def note(self, event: journal.Event) -> None:
        self._events.append(event)

    def record(self, arrivals: Port | None, table: Table, changed: Collection[Prefix]) -> None:
        """Note a change. `arrivals` is the ingress port that `table` is for, or None for all."""
        self._entries.append((time.monotonic_ns(), arrivals, table, changed))

    def flush(self) -> None:
        for event in self._events:
            self._journal.write(event)
        self._events.clear()
        for t_ns, arrivals, table, changed in self._entries:
            self._journal.write(forwarding_event(t_ns, self._node, arrivals, table, changed))
        self._entries.clear()


def forwarding_event(
    t_ns: int, node: str, arrivals: Port | None, table: Table, changed: Collection[Prefix]
) -> journal.Forwarding:
    routes = {
        str(prefix): [hop.link.name for hop in table[prefix].hops] if prefix in table else []
        for prefix in changed
    }
    discards = [str(prefix) for prefix in changed if prefix in table and not table[prefix].hops]
    arrived_on = arrivals.link.name if arrivals else None
    return journal.Forwarding(t_ns, node, routes, arrived_on, discards)
