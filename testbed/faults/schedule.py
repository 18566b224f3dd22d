"""Expands a campaign's faults into one trial's schedule. The same seed gives the same schedule.

Each kind expands itself, so nothing here names a kind.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, FaultKind
from testbed.faults.node_pauses import node_pauses
from testbed.faults.registry import fault_kinds
from testbed.spec import limits
from testbed.spec.own_timers import OwnTimers

Schedule = tuple[Fault, ...]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scheduler:
    fabric: Fabric
    duration_ns: int
    stall_limit_ns: int
    trainers: tuple[str, ...] = ()
    """The hosts and spares of a training job. Only these have a modelled accelerator."""
    own_timers: OwnTimers | None = None
    _warned: set[str] = field(default_factory=set, init=False, compare=False)
    _checked: set[str] = field(default_factory=set, init=False, compare=False)

    def schedule(self, entries: Sequence[FaultKind], seed: int) -> Schedule:
        """The faults in order of onset, numbered from 0."""
        trial = (self.fabric, self.duration_ns, self.stall_limit_ns, self.trainers, seed)
        context = Context(*trial, warn=self._warn_once, checked=self._checked)
        faults: list[Fault] = []
        for index, entry in enumerate(entries):
            with at_field(index):
                for fault in context.expand(entry):
                    faults.append(fault if entry.includes_training else self._with_training(fault))
                    if len(faults) > limits.FAULTS:
                        raise FieldError(f"past the limit of {limits.FAULTS:,} faults in a trial")
        if self.own_timers:
            faults += islice(node_pauses(self.own_timers, context), limits.FAULTS + 1)
            if len(faults) > limits.FAULTS:
                raise FieldError(
                    f"with the pauses of own_timers, past the limit of {limits.FAULTS:,} faults "
                    "in a trial; raise its `every`"
                )
        faults.sort(key=lambda fault: fault.at_ns)
        check_together(faults, self.fabric)
        return tuple(replace(fault, id=number) for number, fault in enumerate(faults))

    def _with_training(self, fault: Fault) -> Fault:
        if fault.duration_ns is None:
            return fault
        return replace(fault, duration_ns=fault.duration_ns + fault.training_ns(self.fabric))

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            _log.warning(warning)


def check_together(faults: Sequence[Fault], fabric: Fabric) -> None:
    """Refuse faults that could each be carried out, but not all at once."""
    in_order = sorted(faults, key=lambda fault: fault.at_ns)
    # Kinds with a common base class share its check, which need run only once.
    for check in dict.fromkeys(kind.check_together for kind in fault_kinds().values()):
        check(in_order, fabric)
