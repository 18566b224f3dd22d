"""The program that stands by in `testbed bench lab`, in a small lab of its own.

It tells when the kernel has finished removing namespaces, which it does after their owners have
gone. And it runs plain Mininet, which in here can change nothing of the machine's.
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

WITHIN_S = 1800


def first_packet(fabric: Fabric) -> list[str]:
    """A command for the first host."""
    return ["ping", "-n", "-c1", "-W5", dotted(Addresses(fabric).of(fabric.hosts[-1], 0))]


def wait_for_the_kernel(witness: Namespace) -> None:
    """It removes namespaces a batch at a time, so a second one that is dropped now ends after."""
    for _ in range(2):
        doomed = Namespace.create("doomed")
        with witness.entered():
            far = link_requests.Device("far", namespace_fd=doomed.net_fd)
            Netlink().execute([link_requests.veth(link_requests.Device("sentinel"), far)])
            os.close(doomed.net_fd)
            os.close(doomed.uts_fd)
            deadline = time.monotonic() + WITHIN_S
            while "sentinel" in dict(socket.if_nameindex()).values():
                if time.monotonic() > deadline:
                    raise MachineError("the kernel did not remove a namespace")
                time.sleep(0.002)


def plain_mininet(fabric: Fabric, witness: Namespace) -> list[float]:
    """The clock before, once it is up, after the first packet, and once it is gone.

    Mininet is given its routes ready-made, and installs them in one batch for each node.
    """
    from mininet.net import Mininet

    os.environ["PATH"] = search_path()
    Mininet.inited = True  # or it would raise the machine's own limits
    topo, ping = to_topo(fabric), first_packet(fabric)
    times = [time.monotonic()]
    net: Any = Mininet(topo, controller=None)
    net.start()
    times.append(time.monotonic())
    said, _, status = net[fabric.hosts[0]].pexec(ping)
    if status:
        raise MachineError(f"Mininet's fabric carried no packet: {said}")
    times.append(time.monotonic())
    net.stop()
    wait_for_the_kernel(witness)
    return [*times, time.monotonic()]


def main() -> None:
    """Each message is a fabric for Mininet, or None. The answer is when things happened."""
    program, witness = Program.join(), Namespace.create("witness")
    try:
        while True:
            if fabric := program.control.recv():
                times = plain_mininet(fabric, witness)
            else:
                wait_for_the_kernel(witness)
                times = [time.monotonic()]
            program.ready(times=" ".join(map(str, times)))
    except EOFError:
        pass


if __name__ == "__main__":
    main()
