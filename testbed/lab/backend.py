"""The seam between a lab and whatever provides its nodes.

A backend supplies namespaces and veth pairs. Addresses, routes, shaping, faults and detectors
are the lab's and work on descriptors, so they are the same on every backend.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from testbed.fabric.graph import Node
from testbed.lab.kernel import requests
from testbed.lab.kernel.namespaces import Namespace
from testbed.lab.kernel.netlink import Netlink
from testbed.lab.kernel.requests import Device


@dataclass(frozen=True)
class Plug:
    """Half a cable: a veth pair from a node's port to the calling process's namespace."""

    namespace: Namespace
    ifname: str
    mac: bytes
    mtu: int
    middle_index: int


class Backend(Protocol):
    """It runs in the supervisor. What it starts there ends with the lab's PID namespace."""

    def start_node(self, node: Node) -> Namespace: ...

    def connect(self, plugs: list[Plug]) -> None:
        """Make each pair with both ends down, and with segmentation offload off at the port."""


class Namespaces:
    """Bare network namespaces: the default, and the fastest."""

    def start_node(self, node: Node) -> Namespace:
        return Namespace.create(node.name)

    def connect(self, plugs: list[Plug]) -> None:
        Netlink().execute([self._pair(plug) for plug in plugs])

    @staticmethod
    def _pair(plug: Plug) -> bytes:
        port = Device(plug.ifname, plug.mtu, mac=plug.mac, namespace_fd=plug.namespace.net_fd)
        return requests.veth(Device(f"m{plug.middle_index}", plug.mtu, plug.middle_index), port)


BACKENDS: dict[str, Callable[[], Backend]] = {"netns": Namespaces}
