"""The injector's hands: one for each thing that a fault can do to a lab."""

from typing import Protocol

from testbed.errors import MachineError
from testbed.faults.fault import Fault


class MechanismError(MachineError):
    """The last change took effect, but a mechanism has not been doing as it was asked."""


class Effect(Protocol):
    """`start` and `end` are timed, so the slow work belongs in `prepare` and `verify`."""

    def prepare(self, fault: Fault) -> None:
        """Get ready for a fault. Being asked again does no harm."""

    def start(self, fault: Fault) -> None: ...

    def end(self, fault: Fault) -> None:
        """Undo a fault. If that fails, or does not take effect, it is asked again."""

    def verify(self, fault: Fault) -> None:
        """Raise if the last change did not take effect."""
