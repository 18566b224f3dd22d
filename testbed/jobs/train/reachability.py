"""A host's check of the fabric: it knocks at a closed port of each other, on all the job's rails.

A refusal shows that packets pass both ways.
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
    return 100_000_000 + 16 * max(fabric.physical.delay_ns.values(), default=0)


def reachable(world: World, addresses: Addresses, hosts: set[str]) -> frozenset[str]:
    poll, open_knocks, errors = select.poll(), {}, {}
    with ExitStack() as stack:
        for knock in product(hosts, range(world.rails)):
            tcp = stack.enter_context(socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK))
            tcp.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, NETWORK_CONTROL_TOS)
            errors[knock] = tcp.connect_ex((dotted(addresses.of(*knock)), _CLOSED_PORT))
            if errors[knock] == errno.EINPROGRESS:
                poll.register(tcp, select.POLLOUT)
                open_knocks[tcp.fileno()] = tcp, knock
        until_ns = time.monotonic_ns() + wait_ns(world.fabric)
        while open_knocks and (ready := poll.poll(max(0, until_ns - time.monotonic_ns()) / 1e6)):
            for fd, _ in ready:
                poll.unregister(fd)
                tcp, knock = open_knocks.pop(fd)
                errors[knock] = tcp.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
    failed = {host for (host, _), error in errors.items() if error != errno.ECONNREFUSED}
    return frozenset(hosts - failed)
