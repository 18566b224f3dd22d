"""The stage that is a process, one for the whole lab. It needs no more than a plain user has."""

import time

from testbed.errors import MachineError
from testbed.faults.quality import Quality
from testbed.inject.impair.divert import Divert
from testbed.inject.impair.relay_orders import Discard, Order
from testbed.runtime.child import Child

_ANSWER_WITHIN_S = 30


class Relayed:
    mechanism = "relay, seeded"

    def __init__(self, siding: Divert, relay: Child) -> None:
        self.siding, self._relay = siding, relay
        self.set(Quality())
        self.verify()

    def prepare(self, quality: Quality) -> None:
        pass

    def set(self, quality: Quality) -> None:
        self._relay.tell(Order(self.siding.far_name, quality))

    def cut(self) -> None:
        self._relay.tell(Discard(self.siding.far_name, time.monotonic_ns()))

    def finish_cut(self) -> None:
        pass

    def verify(self) -> None:
        self._relay.tell(None)
        if mislaid := int(self._relay.wait_ready(_ANSWER_WITHIN_S)["mislaid"]):
            raise MachineError(
                f"the relay could not keep up, and lost {mislaid:,} frames that it was not asked "
                "to; lower topology.rate, run as root, or use a kernel with sch_netem"
            )
