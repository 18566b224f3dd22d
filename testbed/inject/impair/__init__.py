"""Carries impairments out, in the middle of a cable.

    middle end --divert--> [BPF] --> [relay] --> [netem] --> [netem's copies] --> other middle end

A direction's frames pass through a *stage* for each mechanism that is acting on them, and through
none while it is healthy.
"""

from typing import Protocol

from testbed.faults.quality import Quality
from testbed.inject.impair.divert import Divert


class Stage(Protocol):
    """One mechanism, acting on one direction of one cable."""

    divert: Divert
    """The veth pair by which frames enter and leave the stage."""

    @property
    def mechanism(self) -> str:
        """The mechanism's name, for the manifest."""

    def prepare(self, quality: Quality) -> None:
        """Do beforehand whatever would make `set` slow."""

    def set(self, quality: Quality) -> None: ...

    def cut(self) -> None:
        """The cable has been cut. From now on, none of the frames that it holds may leave."""

    def finish_cut(self) -> None:
        """Do whatever would have made `cut` slow. Frames may not pass until this is done."""

    def verify(self) -> None:
        """Raise if it is not doing as it was last set."""
