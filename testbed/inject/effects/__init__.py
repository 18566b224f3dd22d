"""Effects: the code that carries a fault's action out on a lab. Each is a module in this folder.

An effect names the actions that it carries out, and is found by being here. There is no list to add
it to.
"""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar, cast

from testbed.dataplane.backends import Backend
from testbed.dataplane.network import Network
from testbed.errors import MachineError
from testbed.faults.fault import Action, Fault
from testbed.inject.timers import Timers
from testbed.runtime.child import Child
from testbed.runtime.program import Power


class MechanismError(MachineError):
    """The last change took effect, but a mechanism has not been doing as it was asked."""


class Effect(ABC):
    """`start` and `end` are timed, so slow work belongs in `prepare` and `verify`.

    A lab has one instance of each effect, and calls it with the lab's lock held.
    """

    actions: ClassVar[tuple[type[Action], ...]]
    """The actions that it carries out, and with them their subclasses."""

    @abstractmethod
    def __init__(self, lab: "Effects") -> None: ...

    @abstractmethod
    def prepare(self, fault: Fault) -> None:
        """Get ready for a fault. Being called again does no harm."""

    @abstractmethod
    def start(self, fault: Fault) -> None: ...

    @abstractmethod
    def end(self, fault: Fault) -> None:
        """Undo a fault. If that fails, or does not take effect, it is called again."""

    @abstractmethod
    def verify(self, fault: Fault) -> None:
        """Raise if the last change did not take effect."""


_E = TypeVar("_E", bound=Effect)


@dataclass
class Effects:
    """One lab's effects, and the parts of the lab that they act on."""

    network: Network
    backend: Backend
    timers: Timers
    launch: Callable[[str, str], Child]
    """Starts a program in the lab, given a name for it and its module."""
    announce_power: Callable[[Power], None]
    """Tells the programs that act for nodes that one has stopped or resumed."""
    _instances: dict[type[Effect], Effect] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._by_action = effects_by_action()

    def get(self, effect: type[_E]) -> _E:
        """The lab's instance of an effect, which is made when it is first asked for."""
        if effect not in self._instances:
            self._instances[effect] = effect(self)
        return cast(_E, self._instances[effect])

    def of(self, fault: Fault) -> Effect:
        return self.get(effect_for(type(fault.action), self._by_action))


def effects_by_action() -> dict[type[Action], type[Effect]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    found: dict[type[Action], type[Effect]] = {}
    for effect in Effect.__subclasses__():
        for action in effect.actions:
            if (other := found.setdefault(action, effect)) is not effect:
                names = f"{other.__name__} and {effect.__name__}"
                raise TypeError(f"{names} both carry out the action {action.__name__}")
    return found


def effect_for(action: type[Action], by_action: dict[type[Action], type[Effect]]) -> type[Effect]:
    """The effect that names this action or, failing that, its nearest base class."""
    for base in action.__mro__:
        if base in by_action:
            return by_action[base]
    raise TypeError(f"no effect carries out {action.__name__}; add one to testbed/inject/effects")
