"""The program behind the `cpu` and `saturate` faults. It answers each demand once that is met."""

import os
import signal
import socket
from contextlib import suppress
from typing import NamedTuple, NoReturn

from testbed.fabric.addresses import dotted, link_address
from testbed.fabric.graph import Port
from testbed.linux import priority, processes
from testbed.runtime.program import Program
from testbed.runtime.site import Site

_TICK_S = 0.01
_BACKLOG_S = 0.04
_DISCARD = 9
_IP_AND_UDP_HEADERS = 28


class Work(NamedTuple):
    cores: int
    links: frozenset[int]
    """By index."""


class Demand(NamedTuple):
    now: Work
    reserve: Work
    """What to be ready for."""


class Filler:
    """Keeps a standing queue on one port. Its socket's buffer, not a clock, sets the pace."""

    def __init__(self, site: Site, port: Port) -> None:
        mtu = site.fabric.mtu
        self._backlog = max(4, round(_BACKLOG_S * port.link.rate_bps / 8 / mtu))
        self._payload = bytes(mtu - _IP_AND_UDP_HEADERS)
        self._to = (dotted(link_address(port.id ^ 1)), _DISCARD)
        with site.namespaces[port.node].entered():
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, self._backlog * mtu // 2)
        # It is also the sink for the other end's filler, and discards by being full.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 0)
        self._socket.bind((dotted(link_address(port.id)), _DISCARD))

    def top_up(self) -> None:
        with suppress(OSError):  # the queue is long enough, or the link is down
            for _ in range(self._backlog):
                self._socket.sendto(self._payload, self._to)


class Loader:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._burners: list[int] = []
        self._burning = 0
        self._fillers: dict[Port, Filler] = {}
        self.filling: list[Filler] = []

    def meet(self, demand: Demand) -> None:
        now, reserve = demand
        for port in self._ports(reserve.links | now.links):
            if port not in self._fillers:
                self._fillers[port] = Filler(self._site, port)
        self.filling = [self._fillers[port] for port in self._ports(now.links)]
        while len(self._burners) < max(reserve.cores, now.cores):
            self._burners.append(os.fork() or _burn())
            os.kill(self._burners[-1], signal.SIGSTOP)
        for pid in self._burners[self._burning : now.cores]:
            os.kill(pid, signal.SIGCONT)
        for pid in self._burners[now.cores : self._burning]:
            os.kill(pid, signal.SIGSTOP)
        self._burning = now.cores

    def _ports(self, links: frozenset[int]) -> list[Port]:
        fabric = self._site.fabric
        return [port for index in links for port in fabric.ends(fabric.links[index])]


def _burn() -> NoReturn:
    """At ordinary priority, until the lab ends."""
    processes.die_with_parent()
    while True:
        pass


def main() -> None:
    program = Program.join()
    loader = Loader(program.site)
    program.ready()
    with priority.real_time(priority.LOAD), suppress(EOFError):
        while True:
            if program.control.poll(_TICK_S if loader.filling else None):
                loader.meet(program.control.recv())
                program.ready()
            for filler in loader.filling:
                filler.top_up()


if __name__ == "__main__":
    main()
