"""A program that an effect starts when a fault first needs it. It replies to each request."""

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

    def request(self, request: object) -> None:
        self.start().tell(request)
        self._unanswered += 1

    def wait_until_done(self) -> None:
        while self._unanswered:
            self.start().wait_ready(_ANSWER_WITHIN_S)
            self._unanswered -= 1
