"""Tests which hosts this one can reach, by connecting to a closed TCP port on each of the rails.

A refused connection shows that packets pass in both directions.
"""

import errno
import select
import socket
import time
from contextlib import ExitStack
from itertools import product

from testbed.fabric.addresses import Addresses, dotted
from testbed.fabric.graph import Fabric
from testbed.jobs.settings import World
from testbed.linux.port_state import NETWORK_CONTROL_TOS

_CLOSED_PORT = 29_401


def wait_ns(fabric: Fabric) -> int:
    """How long to wait for the connections to be refused."""
    return 100_000_000 + 16 * max(fabric.physical.delay_ns.values(), default=0)


def reachable(world: World, addresses: Addresses, hosts: set[str]) -> frozenset[str]:
    """The subset of `hosts` that answers on every one of the job's rails."""
    poll, pending, errors = select.poll(), {}, {}
    with ExitStack() as stack:
        for target in product(hosts, range(world.rails)):
            tcp = stack.enter_context(socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK))
            tcp.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, NETWORK_CONTROL_TOS)
            errors[target] = tcp.connect_ex((dotted(addresses.of(*target)), _CLOSED_PORT))
            if errors[target] == errno.EINPROGRESS:
                poll.register(tcp, select.POLLOUT)
                pending[tcp.fileno()] = tcp, target
        until_ns = time.monotonic_ns() + wait_ns(world.fabric)
        while pending and (ready := poll.poll(max(0, until_ns - time.monotonic_ns()) / 1e6)):
            for fd, _ in ready:
                poll.unregister(fd)
                tcp, target = pending.pop(fd)
                errors[target] = tcp.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
    failed = {host for (host, _), error in errors.items() if error != errno.ECONNREFUSED}
    return frozenset(hosts - failed)
