"""Says whether a loss of carrier, or a shut, explains why sessions went down."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter

from testbed.faults.traces.events import DUPLICATE_WINDOW_NS, SessionChange
from testbed.faults.traces.places import Place, Places
from testbed.faults.traces.record import Outage
from testbed.faults.traces.sessions import NEARBY, Loss
from testbed.spec.units import S

_DEBOUNCE_NS = 10 * S
"""A port may report a loss of carrier this long after a session's timer noticed it."""


class CarrierLosses:
    """The losses of carrier and the shuts, by port and by device. None has those of a lone end."""

    def __init__(
        self,
        outages: list[Outage],
        reports: Iterable[Outage],
        losses: Iterable[Loss],
        places: Places,
    ) -> None:
        """Only the outages of the losses' own devices and neighbours are indexed by port."""
        self._outages, self._places = outages, places
        ends = {loss.end for loss in losses}
        devices = {end.neighbour(places) for end in ends}
        devices.update(places.device(end.node) for end in ends)
        nodes = {node for node in places.nodes if places.device(node) in devices}
        nearby = {report.line: places.of(report) for report in reports if report.node in nodes}
        keys_of = cache(_index_keys)
        self._on: dict[object, list[int]] = defaultdict(list)
        self._on[None] = [index for index, outage in enumerate(outages) if not outage.also_on]
        for index, outage in enumerate(outages):
            if outage.line in nearby or not nearby.keys().isdisjoint(outage.also_on):
                others = filter(None, map(nearby.get, (outage.line, *outage.also_on)))
                for key in keys_of(places.of(outage), *others):
                    self._on[key].append(index)

    def explain(self, losses: list[Loss]) -> bool:
        """Whether a loss of carrier explains these. If it has no length, their return bounds it."""
        exact = [index for loss in losses for index in self._on_its_link(loss)]
        found = exact or [index for loss in losses for index in self._perhaps_on_its_link(loss)]
        if not found:
            return False
        outage = self._outages[found[0]]
        lines = (report.line for loss in losses for report in loss.reports)
        self._outages[found[0]] = outage._replace(also_on=(*outage.also_on, *lines))
        up = min((loss.up for loss in losses if loss.up), default=None, key=attrgetter("t_ns"))
        ports = {self._places.of(self._outages[index]) for index in exact[:1] or found}
        together = abs(outage.start_ns - losses[0].start_ns) <= DUPLICATE_WINDOW_NS
        if up and len(ports) == 1 and (exact or together):
            self._end_by(up, ports.pop())
        return True

    def _end_by(self, up: SessionChange, port: Place) -> None:
        """A session that comes back shows that its port's last outage is over."""
        indexes = self._on.get(port, [])
        if at := bisect_right(indexes, up.t_ns, key=self._onset_ns):
            outage = self._outages[indexes[at - 1]]
            if outage.duration_ns is None:
                self._outages[indexes[at - 1]] = outage._replace(
                    duration_ns=up.t_ns - outage.start_ns, up_unlogged=False, ended_by=up.protocol
                )

    def cut_short(self, fault: Outage, losses: list[Loss]) -> Outage:
        """End a silent fault where its link loses carrier or is shut, which has its own outage."""
        later = (self._next(key, fault.start_ns) for loss in losses for key in self._keys(loss))
        length_ns = min((it.start_ns - fault.start_ns for it in later if it), default=None)
        if length_ns is None or fault.up_unlogged:
            return fault
        if fault.duration_ns is not None and fault.duration_ns <= length_ns:
            return fault
        return fault._replace(duration_ns=length_ns, ended_by="carrier")

    def _keys(self, loss: Loss) -> list[object]:
        node, port, _, peer_node = loss.end
        keys: list[object] = [self._places.at(node, port)] if loss.end.on_one_port else []
        if named := self._places.named_end(node, port, peer_node):
            keys += self._places.at(*named), named
        return keys

    def _on_its_link(self, loss: Loss) -> Iterator[int]:
        for key in self._keys(loss):
            yield from (at for at in self._near(key, loss) if self._covers(self._outages[at], loss))

    def _perhaps_on_its_link(self, loss: Loss) -> Iterator[int]:
        """The outages that began with the loss, on a port that may be on its link."""
        places, end = self._places, loss.end
        ours = places.at(end.node, end.port)
        neighbour = end.neighbour(places)
        placed = bool(self._keys(loss))
        earliest_ns = loss.start_ns - loss.notice_ns
        for key in (neighbour,) if placed else (ours.device, neighbour):
            for index in self._near(key, loss):
                outage = self._outages[index]
                if outage.start_ns < earliest_ns:
                    continue
                theirs = places.of(outage)
                if theirs.device == ours.device:
                    fits = not placed and (not neighbour or theirs.neighbour in (None, neighbour))
                elif theirs.cable and ours.cable:
                    fits = False
                else:
                    fits = theirs.neighbour in (None, ours.device)
                    fits = fits and (key is not None or _in_step_with(outage, loss))
                # A session that came back while the port was still down runs over another.
                if not end.port and loss.end_ns < outage.end_ns - DUPLICATE_WINDOW_NS:
                    fits = False
                if fits and self._covers(outage, loss):
                    yield index

    def _covers(self, outage: Outage, loss: Loss) -> bool:
        """Whether the port was down as the session's timer ran, or before the session returned."""
        if outage.start_ns > loss.start_ns + DUPLICATE_WINDOW_NS:
            return not outage.shut and outage.start_ns < loss.end_ns
        if outage.duration_ns is None:
            return loss.start_ns - outage.start_ns <= loss.notice_ns
        return loss.start_ns <= outage.end_ns + DUPLICATE_WINDOW_NS

    def _near(self, key: object, loss: Loss) -> Iterator[int]:
        """The outages under a key that may explain a loss: the nearest in onset first."""
        indexes = self._on.get(key, [])
        at = bisect_right(indexes, loss.start_ns + DUPLICATE_WINDOW_NS, key=self._onset_ns)
        past = bisect_right(indexes, loss.start_ns + _DEBOUNCE_NS, key=self._onset_ns)
        nearby = indexes[max(0, at - NEARBY) : min(past, at + NEARBY)]
        return iter(sorted(nearby, key=lambda index: abs(self._onset_ns(index) - loss.start_ns)))

    def _next(self, key: object, after_ns: int) -> Outage | None:
        indexes = self._on.get(key, [])
        at = bisect_right(indexes, after_ns, key=self._onset_ns)
        return self._outages[indexes[at]] if at < len(indexes) else None

    def _onset_ns(self, index: int) -> int:
        return self._outages[index].start_ns


def _index_keys(*ports: Place) -> set[object]:
    """An outage is found by each of its ports and devices."""
    keys: set[object] = {*ports, *(port.device for port in ports)}
    keys.update(port.cable.far for port in ports if port.cable)
    keys.update(port.neighbour for port in ports if port.neighbour)
    return keys


def _in_step_with(outage: Outage, loss: Loss) -> bool:
    """Whether a session went down with a stranger's port, and came back just after it."""
    if abs(outage.start_ns - loss.start_ns) > DUPLICATE_WINDOW_NS:
        return False
    if outage.duration_ns is None or loss.up is None:
        return outage.duration_ns is None and (outage.up_unlogged or loss.up is None)
    return -DUPLICATE_WINDOW_NS <= loss.up.t_ns - outage.end_ns <= _DEBOUNCE_NS
