"""The seam between a lab and whatever provides its nodes.

A backend supplies namespaces and veth pairs. Addresses, routes, shaping, faults and detectors
are the lab's and work on descriptors, so they are the same on every backend.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from testbed.fabric.graph import Fabric
from testbed.linux.link_requests import Device
from testbed.linux.namespaces import Namespace

Kind = Literal["netns", "mininet", "docker"]


class BackendChoice(NamedTuple):
    kind: Kind = "netns"
    image: str | None = None
    """For `docker`, what the hosts run."""


NETNS = BackendChoice()


@dataclass(frozen=True)
class VethPair:
    """Half a cable: a veth pair from a node's port to the calling process's namespace."""

    node: str
    port: Device
    middle_index: int


class Launch(NamedTuple):
    command: Sequence[str]
    environment: dict[str, str] | None = None
    """The lab's own by default, as is `folder`. A container has its image's, whatever is given."""
    folder: str | None = None
    terminal: bool = False
    """Its standard input is a terminal that it is to control."""


class Process(Protocol):
    def wait(self) -> int:
        """Its exit status, or 128 more than the signal that ended it."""

    def send_signal(self, number: int) -> None:
        """To it and its children. It does no harm once it has ended."""


class Backend(Protocol):
    """It runs in the supervisor. Nothing that it starts may outlive the lab."""

    stopped: set[str]
    """The nodes that are suspended."""

    @property
    def mechanism(self) -> str:
        """For the manifest."""

    def start_nodes(self, fabric: Fabric) -> dict[str, Namespace]: ...

    def connect(self, plugs: list[VethPair]) -> None:
        """Make each pair with both ends down, and with segmentation offload off at the port.

        Two threads may call it at once.
        """

    def boot(self) -> None:
        """The network is ready, so start whatever software the nodes bring with them."""

    def suspend(self, node: str, suspended: bool) -> None:
        """Stop or resume that software."""

    def run(self, node: str, launch: Launch, stdio: list[int]) -> Process:
        """The calling thread may be left on the node. `stdio` stays open until the end."""
