"""Orders from the monitoring to the agents to drain a link, as if over a management network."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from testbed.journal.telemetry import Policy
from testbed.runtime.environment import SCRATCH

_MAX_REASON = 300  # characters, so that an order is short enough for an atomic write to a pipe
_READ_BYTES = 1 << 20


class DrainOrder(NamedTuple):
    """Take a link out of use. With `lifted`, put it back."""

    policy: Policy
    link_index: int
    reason: str
    lifted: bool = False


class DrainOrders:
    """Either end of the FIFO that carries the orders."""

    def __init__(self) -> None:
        with suppress(FileExistsError):
            os.mkfifo(SCRATCH / "orders", 0o600)
        self.fd = os.open(SCRATCH / "orders", os.O_RDWR | os.O_NONBLOCK)

    def send(self, order: DrainOrder) -> None:
        """An order is lost if the FIFO is full, so the sender repeats it while it applies."""
        line = json.dumps(order._replace(reason=order.reason[:_MAX_REASON])) + "\n"
        with suppress(BlockingIOError):
            os.write(self.fd, line.encode())

    def receive(self) -> list[DrainOrder]:
        with suppress(BlockingIOError):
            return [
                DrainOrder(*json.loads(line)) for line in os.read(self.fd, _READ_BYTES).splitlines()
            ]
        return []
