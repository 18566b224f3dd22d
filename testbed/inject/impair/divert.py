"""A veth pair in the middle of a cable. One direction's frames can be diverted through it."""

import socket
import time

from testbed.errors import MachineError
from testbed.linux import link_requests, port_state, tc
from testbed.linux.link_requests import Device
from testbed.linux.netlink import Netlink

_RUNNING_WITHIN_S = 30


class Divert:
    def __init__(self, middle: Netlink, name: str, mtu: int, *, returning: bool = False) -> None:
        """Frames leave by the far end. If `returning`, they are sent back out of the entrance."""
        self.middle, self.far_name = middle, f"{name}-far"
        middle.execute([link_requests.veth(Device(name, mtu), Device(self.far_name, mtu))])
        self.entrance, self.far = map(socket.if_nametoindex, (name, self.far_name))
        self._exit = self.entrance if returning else self.far
        self._onward: int | None = None
        middle.execute([link_requests.link_state(end, True) for end in (self.entrance, self.far)])
        self._wait_until_running()

    def lead_to(self, index: int) -> None:
        """Send the frames that leave it on to the device with this ifindex."""
        if self._onward is None:
            self.middle.execute(tc.join(self._exit, index))
        elif index != self._onward:
            self.middle.execute([tc.rejoin(self._exit, index)])
        self._onward = index

    def block(self, blocked: bool) -> None:
        """Drop every frame that leaves it, or let them go on again."""
        self.middle.execute([tc.drop(self._exit, blocked)])

    def _wait_until_running(self) -> None:
        """Until the kernel has noticed its carrier, a device discards what it is given."""
        deadline, ends = time.monotonic() + _RUNNING_WITHIN_S, (self.entrance, self.far)
        while not all(port_state.link_flags(self.middle, end) & port_state.RUNNING for end in ends):
            if time.monotonic() > deadline:
                raise MachineError(f"{self.far_name} did not come up in {_RUNNING_WITHIN_S} s")
            time.sleep(0.001)
