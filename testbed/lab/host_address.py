"""Compares one of a host's own addresses with how the lab configured it, and puts it back.

Each is on a device apart from the ports. A rail's address belongs with that rail's link, and the
address over all rails belongs with every link of the host.
"""

from testbed.fabric.addresses import DISCARD_GATEWAY, Addresses, dotted
from testbed.fabric.graph import Fabric
from testbed.lab.drift import Drift
from testbed.lab.kernel import requests, settings, state
from testbed.lab.kernel.netlink import Netlink
from testbed.lab.site import address_device
from testbed.lab.stack import HOST_PREFIX_LENGTH, NOBODYS_MAC


class HostAddress:
    def __init__(
        self, netlink: Netlink, fabric: Fabric, plan: Addresses, host: str, rail: int | None
    ) -> None:
        self._netlink, self._rail, self._device = netlink, rail, address_device(rail)
        self.index = state.link_index(netlink, self._device)
        self._address = self.index, plan.of(host, rail), HOST_PREFIX_LENGTH
        ports = fabric.ports[host]
        self.ports = ports if rail is None or fabric.is_mesh else [ports[rail]]
        """The ports whose links it belongs with."""

    def drifts(self) -> list[Drift]:
        """The kernel still answers for the address of a device that is down."""
        found, device = settings.interface(self._netlink, self.index), self._device
        lost = Drift(
            "dead" if self._rail is not None and len(self.ports) == 1 else "degraded",
            f"its host's address {dotted(self._address[1])} was removed from {device}",
        )
        if found is None:
            cause = f"its host's device {device} was deleted, and only a new lab brings it back"
            return [lost._replace(cause=cause)]
        checks = [
            (not self._is_held(), lost),
            (not found.up, Drift("degraded", f"its host's device {device} is down")),
        ]
        return [drift for differs, drift in checks if differs]

    def restore(self) -> None:
        if (found := settings.interface(self._netlink, self.index)) is None:
            return
        if not self._is_held():
            self._netlink.execute([requests.address(*self._address, connected=False)])
        if not found.up:
            self._netlink.execute([requests.link_state(self.index, True)])

    def replace_flushed_neighbour(self) -> None:
        """The device of the address over all rails also has the discard routes' next hop."""
        if self._rail is None:
            self._netlink.execute([requests.neighbour(self.index, DISCARD_GATEWAY, NOBODYS_MAC)])

    def _is_held(self) -> bool:
        return self._address in settings.addresses(self._netlink)
