"""Looks up what a journalled fault's kind declares about itself.

This is the only import of `testbed.faults` in analysis. Traits are constants of a kind and say
nothing of a schedule, so every metric is still a function of the journal.
"""

from collections.abc import Callable

from testbed import journal
from testbed.errors import InputError, quote
from testbed.faults.registry import fault_kinds
from testbed.faults.traits import Method as Method
from testbed.faults.traits import Traits as Traits

_UNDECLARED = Traits(
    trouble="loss", trouble_on_node="node-down", trouble_when_dead="link-down", seen_by=()
)
"""For a change made by hand, or a fault journalled without a kind. Only its effect is known."""


def traits_of(fault: journal.Fault) -> Traits:
    if fault.kind is None or fault.kind == journal.BY_HAND:
        return _UNDECLARED
    kind = fault_kinds().get(fault.kind)
    if kind is None or kind.traits is None:
        raise InputError(
            f"a journal has a fault of kind {quote(fault.kind)}, which this release cannot score; "
            "analyse it with the release that wrote it"
        )
    return kind.traits


def kinds_with(trait: Callable[[Traits], bool]) -> list[str]:
    """The names of the kinds that have a trait, to match against the `kind` column."""
    return [name for name, kind in fault_kinds().items() if kind.traits and trait(kind.traits)]
