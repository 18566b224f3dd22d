"""The detector that trusts the port's carrier. Kept from hearing about carrier, it is `none`."""

from random import Random


class CarrierMachine:
    due_ns = None

    def __init__(self, port_id: int, stream: Random) -> None:
        self.up = True

    def on_timer(self, now_ns: int) -> None:
        return None

    def on_frame(self, payload: bytes, now_ns: int) -> None:
        return None

    def on_carrier(self, present: bool, now_ns: int) -> None:
        self.up = present
