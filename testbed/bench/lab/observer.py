"""The program that takes times for `testbed bench lab`, from a small lab of its own.

It reports when the kernel has finished removing namespaces, which it does after their owners have
ended. It also runs plain Mininet, which inside a lab cannot change the machine's settings.
"""

import os
import socket
import time
from typing import Any

from testbed.dataplane.mininet_topo import to_topo
from testbed.errors import MachineError
from testbed.fabric.addresses import Addresses, dotted
from testbed.fabric.graph import Fabric
from testbed.linux import link_requests
from testbed.linux.namespaces import Namespace
from testbed.linux.netlink import Netlink
from testbed.runtime.environment import search_path
from testbed.runtime.program import Program

TIMEOUT_S = 1800


def ping_command(fabric: Fabric) -> list[str]:
    """The command with which the first host pings the last."""
    return ["ping", "-n", "-c1", "-W5", dotted(Addresses(fabric).of(fabric.hosts[-1], 0))]


def wait_for_namespace_cleanup(own: Namespace) -> None:
    """Return once the kernel has removed every namespace that was released before this call.

    It removes them a batch at a time, so the second of two more that are released ends after them
    all. A veth pair from `own` into each shows when it has gone.
    """
    for _ in range(2):
        temporary = Namespace.create("temporary")
        with own.entered():
            far = link_requests.Device("far", namespace_fd=temporary.net_fd)
            Netlink().execute([link_requests.veth(link_requests.Device("sentinel"), far)])
            os.close(temporary.net_fd)
            os.close(temporary.uts_fd)
            deadline = time.monotonic() + TIMEOUT_S
            while "sentinel" in dict(socket.if_nameindex()).values():
                if time.monotonic() > deadline:
                    raise MachineError("the kernel did not remove a namespace")
                time.sleep(0.002)


def mininet_cycle(fabric: Fabric, own: Namespace) -> list[float]:
    """The times at the start, once Mininet is up, after the first packet, and once it is gone.

    Mininet is given its routes ready-made, and installs them in one batch for each node.
    """
    from mininet.net import Mininet

    os.environ["PATH"] = search_path()
    Mininet.inited = True  # or it would raise the machine's own limits
    topo, ping = to_topo(fabric), ping_command(fabric)
    times = [time.monotonic()]
    net: Any = Mininet(topo, controller=None)
    net.start()
    times.append(time.monotonic())
    output, _, status = net[fabric.hosts[0]].pexec(ping)
    if status:
        raise MachineError(f"Mininet's fabric carried no packet: {output}")
    times.append(time.monotonic())
    net.stop()
    wait_for_namespace_cleanup(own)
    return [*times, time.monotonic()]


def main() -> None:
    """Each message is a fabric for Mininet, or None to wait for cleanup. The answer is times."""
    program, own = Program.join(), Namespace.create("observer")
    try:
        while True:
            if fabric := program.control.recv():
                times = mininet_cycle(fabric, own)
            else:
                wait_for_namespace_cleanup(own)
                times = [time.monotonic()]
            program.ready(times=" ".join(map(str, times)))
    except EOFError:
        pass


if __name__ == "__main__":
    main()
