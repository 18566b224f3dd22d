"""Changes that follow from a fault a while after its onset, such as the end of a debounce.

They run on a thread of their own, under the lock that every change to a lab holds.
"""

import threading
import time
from collections.abc import Callable, Hashable

from testbed.errors import MachineError
from testbed.linux import priority


class Timers:
    def __init__(self) -> None:
        self.lock = threading.Condition()
        self._pending: dict[Hashable, tuple[int, Callable[[], None]]] = {}
        self._failure: Exception | None = None
        threading.Thread(target=self._run, daemon=True).start()

    def set(self, key: Hashable, at_ns: int, change: Callable[[], None]) -> None:
        with self.lock:
            self._pending[key] = at_ns, change
            self.lock.notify()

    def cancel(self, key: Hashable) -> None:
        with self.lock:
            self._pending.pop(key, None)

    def verify(self) -> None:
        """Raise if any change has failed."""
        if self._failure:
            raise MachineError(f"a fault could not run its course: {self._failure}")

    def _run(self) -> None:
        """Make each change when it is due, until the lab ends."""
        with priority.real_time(priority.INJECTOR), self.lock:
            while True:
                self.lock.wait_for(lambda: self._pending)
                key = min(self._pending, key=lambda key: self._pending[key][0])
                if (wait_ns := self._pending[key][0] - time.monotonic_ns()) > 0:
                    self.lock.wait(wait_ns / 1e9)
                    continue
                try:
                    self._pending.pop(key)[1]()
                except Exception as error:
                    self._failure = error
