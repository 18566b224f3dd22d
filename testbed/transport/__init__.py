"""The transport protocol under the jobs, and what a lab has to do to carry it.

The code that builds and runs a lab sees only `Transport`, which `selection` makes for a campaign.
It holds the settings of the kernel's `tcp`. `roce` runs in user space, and needs nothing of a lab.
Opening connections is the engines' work.
"""

from collections.abc import Mapping
from typing import Protocol


class Transport(Protocol):
    """A transport with its settings. It is pickled, and sent to every program in the lab."""

    @property
    def sysctls(self) -> Mapping[str, int | str]:
        """What to set in every node's network namespace, by path under /proc/sys/net."""

    @property
    def route_metrics(self) -> bytes:
        """The RTAX_* netlink attributes to put on each route that the lab gives a host."""

    def apply_to_namespace(self) -> None:
        """Make what `route_metrics` carries the default of the current network namespace.

        This is for a node whose routes a routing daemon installs, since those have no metrics.
        """

    def require(self) -> None:
        """Raise a `MachineError` if this machine cannot run the transport with these settings."""

    def capabilities(self) -> dict[str, str]:
        """What this machine offers the transport, as named rows for `testbed doctor`."""
