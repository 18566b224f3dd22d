"""The interface between a lab and whatever provides its nodes.

A backend supplies namespaces and veth pairs. Addresses, routes, shaping, faults and detectors
are the lab's and work on descriptors, so they are the same on every backend.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from testbed.fabric.graph import Fabric
from testbed.linux.link_requests import Device
from testbed.linux.namespaces import Namespace


@dataclass(frozen=True)
class VethPair:
    """Half a cable: a veth pair from a node's port to the calling process's namespace."""

    node: str
    port: Device
    middle_index: int


class Launch(NamedTuple):
    """A command to run on a node."""

    command: Sequence[str]
    environment: dict[str, str] | None = None
    """By default this and `folder` are the lab's own. A container always has its image's."""
    folder: str | None = None
    terminal: bool = False
    """Whether standard input is a terminal, to become the command's controlling terminal."""


class Process(Protocol):
    def wait(self) -> int:
        """The exit status, or 128 plus the number of the signal that ended the process."""

    def send_signal(self, number: int) -> None:
        """Signal the process and its children. This does nothing once it has ended."""


class Backend(Protocol):
    """Provides the nodes. It runs in the supervisor, and nothing it starts may outlive the lab."""

    stopped: set[str]
    """The nodes that are suspended."""

    @property
    def mechanism(self) -> str:
        """The backend's name and version, for the manifest."""

    def start_nodes(self, fabric: Fabric) -> dict[str, Namespace]:
        """Create every node, without ports, and return the namespaces by node."""

    def connect(self, pairs: list[VethPair]) -> None:
        """Make each pair with both ends down, and with segmentation offload off at the port.

        Two threads may call it at once.
        """

    def boot(self) -> None:
        """Start the nodes' own software. It is called once the network is ready."""

    def suspend(self, node: str, suspended: bool) -> None:
        """Stop or resume a node's own software."""

    def run(self, node: str, launch: Launch, stdio: list[int]) -> Process:
        """Start a command on a node, whose namespaces the calling thread may be left in.

        `stdio` stays open until the command ends.
        """
