"""Orders from the monitoring to the nodes, as if over a management network."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from testbed.journal.telemetry import Policy
from testbed.runtime.environment import SCRATCH

_LONGEST_REASON, _PIPE_BYTES = 300, 1 << 20  # an order must be short enough to be written whole


class DrainOrder(NamedTuple):
    """Take a link out of use, or else put it back."""

    policy: Policy
    link_index: int
    reason: str
    lifted: bool = False


class DrainOrders:
    def __init__(self) -> None:
        with suppress(FileExistsError):
            os.mkfifo(SCRATCH / "orders", 0o600)
        self.fd = os.open(SCRATCH / "orders", os.O_RDWR | os.O_NONBLOCK)

    def send(self, order: DrainOrder) -> None:
        """One that finds no room is lost, so the sender repeats it for as long as it holds."""
        line = json.dumps(order._replace(reason=order.reason[:_LONGEST_REASON])) + "\n"
        with suppress(BlockingIOError):
            os.write(self.fd, line.encode())

    def receive(self) -> list[DrainOrder]:
        with suppress(BlockingIOError):
            return [
                DrainOrder(*json.loads(line)) for line in os.read(self.fd, _PIPE_BYTES).splitlines()
            ]
        return []
