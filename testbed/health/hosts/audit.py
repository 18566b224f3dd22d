"""Blames a rank whose gradient is far larger than its peers', before the all-reduce mixes them.

Ranks with the same weights and similar data have similar gradients. Only magnitudes are compared.
The modelled job's gradients lie on a grid, which would expose any flipped bit, but real ones do
not.
"""

import math
from collections.abc import Mapping
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from testbed.health.hosts import Accused

_OUTLYING, _CORRUPTING = 20, 1000  # times the peers' peak, where a healthy rank has reached 6


def peak(gradient: NDArray[np.float32]) -> float:
    """The magnitude of the gradient's largest element, or NaN if any element is NaN."""
    return float(np.abs(gradient).max())


class Audit:
    def __init__(self) -> None:
        self._corrupted_in: int | None = None
        """The step that corrupted the weights. After it, a healthy rank may look wrong too."""

    def on_restore(self, step: int) -> None:
        if self._corrupted_in is not None and step <= self._corrupted_in:
            self._corrupted_in = None

    def on_step(self, step: int, peaks: Mapping[str, float]) -> Accused:
        if self._corrupted_in is not None:
            return {}
        accused = {}
        finite = {host: size for host, size in peaks.items() if math.isfinite(size)}
        for host, size in peaks.items():
            peers_peak = median_low(
                [other for peer, other in finite.items() if peer != host] or [math.inf]
            )
            if host not in finite or size > _CORRUPTING * peers_peak:
                self._corrupted_in = step
            if finite and math.isnan(size):
                accused[host] = (
                    f"its gradient held a NaN, while its peers' peaked at {peers_peak:.2g}"
                )
            elif size > _OUTLYING * peers_peak:
                accused[host] = (
                    f"its gradient peaked at {size:.2g} against its peers' {peers_peak:.2g}"
                )
        return accused
