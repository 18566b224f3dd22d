"""A stage that sends frames through the relay, a user-space process that needs no privileges."""

import time

from testbed.errors import MachineError
from testbed.faults.quality import Quality
from testbed.inject.impair.divert import Divert
from testbed.inject.impair.relay_messages import Discard, SetQuality
from testbed.runtime.child import Child

_ANSWER_WITHIN_S = 30


class RelayStage:
    mechanism = "relay, seeded"

    def __init__(self, divert: Divert, relay: Child) -> None:
        self.divert, self._relay = divert, relay
        self.set(Quality())
        self.verify()

    def prepare(self, quality: Quality) -> None:
        pass

    def set(self, quality: Quality) -> None:
        self._relay.tell(SetQuality(self.divert.far_name, quality))

    def cut(self) -> None:
        self._relay.tell(Discard(self.divert.far_name, time.monotonic_ns()))

    def finish_cut(self) -> None:
        pass

    def verify(self) -> None:
        self._relay.tell(None)
        if dropped := int(self._relay.wait_ready(_ANSWER_WITHIN_S)["dropped"]):
            raise MachineError(
                f"the relay could not keep up, and lost {dropped:,} frames that it was not asked "
                "to; lower topology.rate, run as root, or use a kernel with sch_netem"
            )
