"""A program that a hand starts when a fault first needs it, and that answers each demand."""

from collections.abc import Callable

from testbed.runtime.child import Child

_ANSWER_WITHIN_S = 30


class Helper:
    def __init__(self, launch: Callable[[], Child]) -> None:
        self._launch = launch
        self._child: Child | None = None
        self._unanswered = 0

    def start(self) -> Child:
        if self._child is None:
            self._child = self._launch()
            self._child.wait_ready(_ANSWER_WITHIN_S)
        return self._child

    def demand(self, demand: object) -> None:
        self.start().tell(demand)
        self._unanswered += 1

    def wait_until_met(self) -> None:
        while self._unanswered:
            self.start().wait_ready(_ANSWER_WITHIN_S)
            self._unanswered -= 1
