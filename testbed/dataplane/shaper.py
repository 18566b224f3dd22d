"""A port's shaper: the rate and depth that the lab wants, and the qdiscs that give them.

It remembers what is wanted even when the kernel refuses, so it can always be built again.
"""

import sys
from contextlib import suppress

from testbed.linux import port_settings, port_state, tc
from testbed.linux.netlink import Netlink


class Shaper:
    def __init__(
        self, netlink: Netlink, ifindex: int, rate_bps: int, frame_bytes: int, depth_bytes: int
    ) -> None:
        self._netlink, self._ifindex, self._frame_bytes = netlink, ifindex, frame_bytes
        self.rate_bps, self.depth_bytes = rate_bps, depth_bytes
        self.plain = False
        """Whether it is a light cable's, which has no way round the queue."""

    def requests(self) -> list[bytes]:
        """The requests that build it."""
        shape = self._ifindex, self.rate_bps, self._frame_bytes, self.depth_bytes
        return [tc.plain_shaper(*shape)] if self.plain else tc.shaper(*shape)

    def set_rate(self, rate_bps: int) -> None:
        self.rate_bps = rate_bps
        self._change(tc.shape(self._ifindex, rate_bps, self._frame_bytes))

    def set_depth(self, depth_bytes: int) -> None:
        self.depth_bytes = depth_bytes
        self._change(tc.fifo(self._ifindex, depth_bytes))

    def rebuild(self) -> None:
        """Replace whatever is at the port's root. The frames in its queue are lost."""
        with suppress(FileNotFoundError):  # there was nothing
            self._netlink.execute([tc.remove_qdisc(self._ifindex, tc.ROOT)])
        self._netlink.execute(self.requests())

    def difference(self) -> str | None:
        """How the kernel's shaper differs from the one that is wanted, if it does."""
        qdiscs = {
            entry.parent: entry for entry in port_settings.qdiscs(self._netlink, self._ifindex)
        }
        root, wanted = qdiscs.get(tc.ROOT), "tbf" if self.plain else "htb"
        if root is None or not root.handle:  # the kernel's default has no handle
            return "its root qdisc was removed"
        if root.kind != wanted:
            return f"its root qdisc was replaced by {root.kind}"
        if self.plain:
            same = tc.has_plain_shape(
                root.options, self.rate_bps, self._frame_bytes, self.depth_bytes
            )
        else:
            same = self._has_its_class_and_filter() and self._is_its_queue(
                qdiscs.get(port_state.SHAPED_CLASS)
            )
        return None if same else f"its {wanted} shaper was altered"

    def _has_its_class_and_filter(self) -> bool:
        where = self._netlink, self._ifindex
        shape = self.rate_bps, self._frame_bytes
        as_wanted = {
            entry.handle: entry.kind == "htb" and tc.has_shape(entry.options, *shape)
            for entry in port_settings.classes(*where)
        }
        filters = [
            entry.kind for entry in port_settings.filters(*where, port_state.BYPASS_PRIORITY)
        ]
        whole_filter = ["u32", "u32"]  # a table, and its one entry
        return as_wanted == {port_state.SHAPED_CLASS: True} and filters == whole_filter

    def _is_its_queue(self, queue: port_settings.TcEntry | None) -> bool:
        if queue is None or (queue.kind, queue.handle) != ("bfifo", port_state.FIFO):
            return False
        return int.from_bytes(queue.options, sys.byteorder) == self.depth_bytes

    def _change(self, request: bytes) -> None:
        try:
            self._netlink.execute([request])
        except OSError:  # somebody has removed or replaced the shaper by hand
            self.rebuild()
