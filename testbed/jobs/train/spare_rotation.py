"""Whose turn it is to be the shadow, among the spares. It has no I/O."""

from collections.abc import Collection


class Rotation:
    def __init__(self, spares: tuple[str, ...]) -> None:
        self._queue = list(spares)
        self._working: tuple[str, ...] = ()
        self._distrusted: set[str] = set()
        self._silent: dict[str, int] = {}
        """The number of the order that each has not answered."""

    @property
    def spare(self) -> str | None:
        barred = {*self._working, *self._distrusted, *self._silent}
        return next((host for host in self._queue if host not in barred), None)

    def begin(self, working: tuple[str, ...], fit: Collection[str]) -> None:
        """One that missed the roll call only goes last, since it may just have been late."""
        self._working = working
        for host in [host for host in self._silent if host in fit]:
            self._readmit(host)
        self._queue.sort(key=lambda host: host not in fit)

    def distrust(self, host: str) -> None:
        self._distrusted.add(host)

    def on_silence(self, host: str, number: int) -> None:
        self._silent[host] = number

    def on_late_answer(self, number: int) -> None:
        for host in [host for host, owed in self._silent.items() if owed == number]:
            self._readmit(host)

    def _readmit(self, host: str) -> None:
        """At the back, so as not to unseat the spare that has the job's state by now."""
        del self._silent[host]
        self._queue.remove(host)
        self._queue.append(host)
