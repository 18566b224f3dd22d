"""The injector's hands: one for each thing that a fault can do to a lab."""

from typing import Protocol

from testbed.faults.fault import Fault


class Hand(Protocol):
    """`start` and `end` are timed, so the slow work belongs in `prepare` and `verify`."""

    def prepare(self, fault: Fault) -> None:
        """Get ready for a fault. Being asked again does no harm."""

    def start(self, fault: Fault) -> None: ...

    def end(self, fault: Fault) -> None: ...

    def verify(self, fault: Fault) -> None:
        """Raise if the last change did not take effect."""
