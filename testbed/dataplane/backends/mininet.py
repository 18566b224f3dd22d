"""Mininet's own nodes and links, inside the lab's sandbox.

Mininet's machine-wide tuning and its cleanup by name, which would end other users' work, never run.
"""

import os
import threading
from typing import Any

from mininet.link import Link
from mininet.net import VERSION, Mininet
from mininet.node import Node

from testbed.dataplane.backends import VethPair
from testbed.dataplane.backends.netns import NetnsBackend
from testbed.errors import MachineError
from testbed.fabric.graph import Fabric
from testbed.linux.namespaces import Namespace
from testbed.runtime.environment import search_path


class MininetBackend(NetnsBackend):
    mechanism = f"mininet {VERSION}"

    def start_nodes(self, fabric: Fabric) -> dict[str, Namespace]:
        os.environ["PATH"] = search_path()
        Mininet.inited = True  # or it would raise the machine's own limits
        self._net = Mininet(controller=None, build=False)
        self._middle = Node("middle", inNamespace=False)
        self._shell_lock = threading.Lock()
        return super().start_nodes(fabric)

    def connect(self, pairs: list[VethPair]) -> None:
        with self._shell_lock:
            for pair in pairs:
                names = {"intfName1": f"m{pair.middle_index}", "intfName2": pair.port.name}
                ends = self._middle, self._net[pair.node]
                self._net.addLink(*ends, cls=_HalfCable, pair=pair, up=None, **names)

    def _start_node(self, node: str) -> Namespace:
        """The lab's switches are routers, so Mininet makes them as hosts too."""
        shell = self._net.addHost(node, ip=None).pid
        return Namespace.adopt(os.open(f"/proc/{shell}/ns/net", os.O_RDONLY), node)


class _HalfCable(Link):
    """A Mininet link with the ifindexes, MTU and MAC address that a `VethPair` asks for."""

    def __init__(self, *ends: Any, pair: VethPair, **settings: Any) -> None:
        self._pair = pair
        super().__init__(*ends, **settings)

    def makeIntfPair(  # noqa: N802 - Mininet's name for how a kind of link is made
        self, near: str, far: str, _: str, __: str, middle: Any, node: Any, **___: bool
    ) -> None:
        port, index = self._pair.port, self._pair.middle_index
        peer = f"name {far} index {port.ifindex} mtu {port.mtu} gso_max_segs 1 netns {node.pid}"
        peer += f" address {port.mac.hex(':')}" if port.mac else ""
        command = f"ip link add {near} index {index} mtu {port.mtu} type veth peer {peer}"
        if output := middle.cmd(command).strip():
            raise MachineError(f"Mininet could not cable {node.name}: {output}")
