"""The state machine of `carrier`, and of `none`, which is never told about carrier changes."""

from random import Random


class CarrierMachine:
    """Holds a link up while its port has carrier. It sends no frames."""

    due_ns = None
    memory_ns = 0

    def __init__(self, port_id: int, stream: Random) -> None:
        self.up = True

    def on_timer(self, now_ns: int) -> None:
        return None

    def on_frame(self, payload: bytes, now_ns: int) -> None:
        return None

    def on_carrier(self, present: bool, now_ns: int) -> None:
        self.up = present

    def skip_to(self, now_ns: int) -> None:
        pass
