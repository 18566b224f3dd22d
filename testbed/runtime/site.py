"""The layout of a built lab, which is all that a program is told besides its own settings."""

from dataclasses import dataclass

from testbed.fabric.graph import Fabric
from testbed.fabric.names import HOST_DEVICE
from testbed.linux.namespaces import Namespace
from testbed.transport import Transport


@dataclass(frozen=True)
class Site:
    """A fabric, and the namespace and interface that stand for each of its nodes and ports."""

    fabric: Fabric
    transport: Transport
    namespaces: dict[str, Namespace]
    ifname: dict[int, str]
    """The kernel's name for each port, by port id."""
    ifindex: dict[int, int]
    """The kernel's index for each port, within its node's namespace, by port id."""


def address_device(rail: int | None) -> str:
    """The device that holds a host's address on `rail`, or over all rails. It never goes down."""
    return HOST_DEVICE if rail is None else f"{HOST_DEVICE}{rail}"
