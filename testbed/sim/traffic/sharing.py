"""Shares each port fairly between the connections that use it, by max-min fairness.

All the connections of a stage move at one pace, so a stage that one port holds back leaves room on
its other ports. Most ports carry the same mix of stages as many others, and each mix counts once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from testbed.fabric.graph import Port
from testbed.sim.traffic.stage import Flow, Stage
from testbed.sim.wires import Wires

_Mix = tuple[int, frozenset[tuple[Stage, float]]]
"""A port's rate, and how many connections' worth of each stage it carries."""

_BITS_A_BYTE_A_NS = 8e9


class Sharing:
    def __init__(self, wires: Wires) -> None:
        self._wires = wires
        self._weights: dict[Port, dict[Flow, float]] = defaultdict(dict)
        self._mix_of: dict[Port, _Mix] = {}
        self._mixes = Counter[_Mix]()
        self._changed: set[Port] = set()
        self._known: dict[tuple[tuple[Stage, float], ...], dict[Stage, float]] = {}

    def add(self, flow: Flow, weight: float) -> None:
        for port in flow.out.ports:
            self._weights[port][flow] = weight
        self._changed.update(flow.out.ports)

    def remove(self, flow: Flow) -> None:
        for port in flow.out.ports:
            del self._weights[port][flow]
        self._changed.update(flow.out.ports)

    def jobs_together(self) -> Iterator[set[str]]:
        """The names of the jobs on each port that has several."""
        self._refresh()
        for _, stages in self._mixes:
            if len(names := {stage.job.name for stage, _ in stages}) > 1:
                yield names

    def rates(self, demands: Mapping[Stage, float]) -> dict[Stage, float]:
        """The bytes a nanosecond of each connection of these stages, up to what each asks for."""
        self._refresh()
        if (key := tuple(demands.items())) not in self._known:
            if len(self._known) > 4096:
                self._known.clear()
            self._known[key] = self._fill(demands)
        return self._known[key]

    def _fill(self, demands: Mapping[Stage, float]) -> dict[Stage, float]:
        """Raise all rates together, and fix each as it meets its demand or fills a port."""
        ports = [
            (rate_bps / _BITS_A_BYTE_A_NS, weights)
            for rate_bps, mix in self._mixes
            if (weights := {stage: weight for stage, weight in mix if stage in demands})
        ]
        rates: dict[Stage, float] = {}
        while rising := [stage for stage in demands if stage not in rates]:
            limits = {stage: demands[stage] for stage in rising}
            for capacity, weights in ports:
                if sharers := [stage for stage in rising if stage in weights]:
                    taken = sum(rate * weights.get(stage, 0) for stage, rate in rates.items())
                    share = (capacity - taken) / sum(weights[stage] for stage in sharers)
                    limits |= {stage: min(limits[stage], share) for stage in sharers}
            level = min(limits.values())
            rates |= {stage: level for stage in rising if limits[stage] <= level * (1 + 1e-9)}
        return rates

    def _refresh(self) -> None:
        if not self._changed:
            return
        for port in self._changed:
            if old := self._mix_of.get(port):
                self._mixes[old] -= 1
            totals: dict[Stage, float] = defaultdict(float)
            for flow, weight in self._weights[port].items():
                totals[flow.stage] += weight
            rate_bps = self._wires.rate_bps.get(port, port.link.rate_bps)
            self._mix_of[port] = mix = rate_bps, frozenset(totals.items())
            self._mixes[mix] += 1
        self._mixes = +self._mixes
        self._changed.clear()
        self._known.clear()
