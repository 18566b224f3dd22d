"""Chooses which spare runs the `shadow` check. It has no I/O."""

from collections.abc import Collection


class SpareRotation:
    def __init__(self, spares: tuple[str, ...]) -> None:
        self._queue = list(spares)
        self._working: tuple[str, ...] = ()
        self._distrusted: set[str] = set()
        self._silent: dict[str, int] = {}
        """For each spare that timed out, the number of the request that it has not answered."""

    @property
    def spare(self) -> str | None:
        excluded = {*self._working, *self._distrusted, *self._silent}
        return next((host for host in self._queue if host not in excluded), None)

    def begin(self, working: tuple[str, ...], fit: Collection[str]) -> None:
        """Start a generation. A spare that missed the roll call goes last: it may be late."""
        self._working = working
        for host in [host for host in self._silent if host in fit]:
            self._readmit(host)
        self._queue.sort(key=lambda host: host not in fit)

    def distrust(self, host: str) -> None:
        self._distrusted.add(host)

    def on_timeout(self, host: str, number: int) -> None:
        self._silent[host] = number

    def on_late_reply(self, number: int) -> None:
        for host in [host for host, unanswered in self._silent.items() if unanswered == number]:
            self._readmit(host)

    def _readmit(self, host: str) -> None:
        """Queue a spare at the back, so that it does not displace one that has the job's state."""
        del self._silent[host]
        self._queue.remove(host)
        self._queue.append(host)
