"""Waits for the routing daemons of a whole lab to settle, and journals how they stand.

It decides only when a trial may begin. It tells no node anything of another.
"""

import time
from collections.abc import Iterator, Mapping

from testbed import journal
from testbed.detect.machine import SCHEDULING_NS
from testbed.fabric.graph import Fabric, Link
from testbed.node.routed_node import RoutedNode
from testbed.node.routing_daemons.router_runtime import RouterRuntime
from testbed.node.routing_daemons.sessions import SHUT_DOWN, Session

_POLL_NS = 250_000_000
_QUIET_NS = 600_000_000  # longer than bgpd, ospfd and zebra take to pass a change on
_BFD_WITHIN_NS = 5 * 10**9


class Settling:
    def __init__(self, fabric: Fabric, nodes: Mapping[str, RoutedNode], within_ns: int) -> None:
        """`within_ns` counts from when every configuration is loaded."""
        self._fabric, self._nodes, self._within_ns = fabric, nodes.values(), within_ns
        runtimes = ((name, node.runtime) for name, node in nodes.items())
        self._routers = {name: it for name, it in runtimes if isinstance(it, RouterRuntime)}
        self._loaded_ns: int | None = None
        self._busy_ns, self._polled_ns = 0, 0
        self._shut: set[Link] = set()

    def poll(self) -> journal.Routing | None:
        """Once the daemons have settled or their time is up, arm them and return the event."""
        now_ns, routers = time.monotonic_ns(), self._routers
        if now_ns < self._polled_ns + _POLL_NS or not all(
            r.router.loaded for r in routers.values()
        ):
            return None
        if self._loaded_ns is None:  # a refusal may still be on its way to a log
            self._loaded_ns = self._polled_ns = now_ns
            return None
        rejected = [
            line for runtime in routers.values() for line in runtime.router.refusals.messages
        ]
        out_of_time = bool(rejected) or now_ns >= self._loaded_ns + self._within_ns
        sessions = self._read()
        self._polled_ns = now_ns = time.monotonic_ns()
        for node in self._nodes:  # the daemons were not still while they were asked
            node.routes.refresh()
        changes_ns = (node.routes.changed_ns for node in self._nodes)
        quiet_ns = now_ns - max(self._busy_ns, self._loaded_ns, *changes_ns)
        bfd_down = self._down(sessions, bfd=True)
        settled = quiet_ns >= (_BFD_WITHIN_NS if bfd_down else _QUIET_NS)
        if not (settled or out_of_time):
            return None
        for name, runtime in routers.items():
            runtime.arm(sessions[name])
        for node in self._nodes:
            node.on_settled()
        timeouts_ns = (it.timeout_ns for found in sessions.values() for it in found)
        bound_ns = 2 * max(timeouts_ns, default=0) + self._fabric.round_trip_ns + SCHEDULING_NS
        guarded = {it.port.link for its in sessions.values() for it in its if it.port}
        return journal.Routing(
            time.monotonic_ns(),  # the routes that were last read are stamped before this
            list(routers),
            bound_ns,
            sessions_down=self._down(sessions, bfd=False),
            bfd_down=bfd_down,
            rejected=rejected,
            without_sessions=[link.name for link in self._fabric.links if link not in guarded],
            settled=quiet_ns >= _QUIET_NS,
            shut_down=sorted(link.name for link in self._shut),
            hints=list(self._hints(sessions)),
        )

    def _read(self) -> dict[str, list[Session]]:
        """Each node's sessions, but for those on a link that either end has shut down."""
        found = {node: runtime.read_sessions() for node, runtime in self._routers.items()}
        every = [it for its in found.values() for it in its or () if it.port]
        self._shut = {it.port.link for it in every if it.port and it.state == SHUT_DOWN}
        sessions = {
            node: [
                it
                for it in its or ()
                if it.state != SHUT_DOWN and not (it.port and it.port.link in self._shut)
            ]
            for node, its in found.items()
        }
        routing = (it for its in sessions.values() for it in its if it.protocol != "BFD")
        if None in found.values() or any(it.busy or it.state for it in routing):
            self._busy_ns = time.monotonic_ns()
        return sessions

    def _hints(self, sessions: dict[str, list[Session]]) -> Iterator[str]:
        for node, runtime in self._routers.items():
            if any(it.lacks_policy for it in sessions[node]):
                yield f"{node} has an eBGP session with no policy, and bgp ebgp-requires-policy"
            for reason in dict.fromkeys(runtime.install_errors):
                yield f"{node}'s kernel refused a route: {reason}"

    @staticmethod
    def _down(sessions: dict[str, list[Session]], *, bfd: bool) -> list[str]:
        return [
            f"{it.protocol} from {node}"
            + (f":{it.port.name} to {it.port.neighbour}" if it.port else f" to {it.peer}")
            + f" ({it.state})"
            for node, found in sessions.items()
            for it in found
            if it.state and (it.protocol == "BFD") == bfd
        ]
