"""Estimates every node's clock against the reference's, from the fits of all the links."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from testbed.health.clocks.link_fit import NOISE_NS, LinkFit, fit
from testbed.health.clocks.loop_correction import reconcile
from testbed.health.clocks.probe_times import Links, Times, group_probes
from testbed.journal.clocks import Probes, reference


@dataclass(frozen=True)
class Estimate:
    """A node's clock is `offset_ns` ahead when the reference reads 0, and gains `drift_ppm`."""

    offset_ns: int
    drift_ppm: float

    def corrected(self, own_ns: int) -> int:
        """What the reference read when this node read `own_ns`."""
        return round((own_ns - self.offset_ns) / (1 + self.drift_ppm / 1e6))

    def all_corrected(self, own_ns: Times) -> Times:
        return np.rint((own_ns - self.offset_ns) / (1 + self.drift_ppm / 1e6)).astype(np.int64)


def estimate(
    probes: Sequence[Probes], links: Links, *, filtered: bool = True
) -> dict[str, Estimate]:
    """Estimate the clock of each node joined to the reference by links probed both ways.

    Without `filtered`, queued probes count like any other, which shows what the filter is worth.
    """
    if not links:
        return {}
    probe_times = group_probes(probes, links)
    usable = {
        link: (a, b)
        for link, (a, b) in links.items()
        if {(link, a), (link, b)} <= probe_times.keys()
    }
    numbers = _joined_to(root := reference(links.values()), usable.values())
    fits = [
        (
            (numbers[a], numbers[b]),
            fit(probe_times[link, a], probe_times[link, b], filtered=filtered),
        )
        for link, (a, b) in usable.items()
        if a in numbers
    ]
    return dict(zip(numbers, _solve(fits), strict=True)) if fits else {root: Estimate(0, 0.0)}


def _joined_to(root: str, edges: Iterable[tuple[str, str]]) -> dict[str, int]:
    """Number the nodes that are connected to `root`, which is 0."""
    neighbours = defaultdict(list)
    for a, b in edges:
        neighbours[a].append(b)
        neighbours[b].append(a)
    numbers, frontier = {root: 0}, [root]
    while frontier:
        for node in neighbours[frontier.pop()]:
            if node not in numbers:
                numbers[node] = len(numbers)
                frontier.append(node)
    return numbers


def _solve(fits: list[tuple[tuple[int, int], LinkFit]]) -> list[Estimate]:
    """Solve for rates and then offsets, so a link that worked only briefly gives a good offset."""
    edges = np.array([ends for ends, _ in fits], dtype=np.intp)
    at_ns, lead_ns, slope, delay_ns, leverage_ns = np.array([pair for _, pair in fits]).T
    # Whatever makes a link uneven also makes its round trip longer than the quickest link's.
    uncertainties_ns = NOISE_NS + abs(delay_ns) - abs(delay_ns).min()
    rates = np.exp(reconcile(edges, np.log1p(slope), uncertainties_ns / leverage_ns))
    near, far = rates[edges.T]
    # A reading over its clock's rate is the true time, plus a constant for that clock.
    constants_ns = reconcile(edges, (at_ns + lead_ns) / far - at_ns / near, uncertainties_ns)
    return [
        Estimate(round(constant_ns * rate), (rate - 1) * 1e6)
        for constant_ns, rate in zip(constants_ns.tolist(), rates.tolist(), strict=True)
    ]
