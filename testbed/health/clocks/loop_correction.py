"""Solves for a value at each node, from differences measured along a connected graph's edges.

True differences sum to zero round every loop. Weighted least squares shares a loop's residual among
its edges by their uncertainty, and reweighting discounts an edge that the others contradict.
"""

import numpy as np
from numpy.typing import NDArray

from testbed.health.clocks.link_fit import Values

_ROUNDS = 15
_MAX_UNCERTAINTY_RATIO = 1e5  # past this, rounding would lose the least certain edges


def reconcile(edges: NDArray[np.intp], differences: Values, uncertainties: Values) -> Values:
    """Each node's value, with node 0 at 0. An edge (a, b) measures value b minus value a."""
    residuals = np.zeros_like(differences)
    for _ in range(_ROUNDS):
        spread = np.hypot(uncertainties, residuals)
        weights = np.maximum(spread.min() / spread, 1 / _MAX_UNCERTAINTY_RATIO) ** 2
        values = _least_squares(edges, differences, weights)
        residuals = values[edges[:, 1]] - values[edges[:, 0]] - differences
    return values


def _least_squares(edges: NDArray[np.intp], differences: Values, weights: Values) -> Values:
    count, (a, b) = int(edges.max()) + 1, edges.T
    adjacency = np.zeros((count, count))
    np.add.at(adjacency, (a, b), weights)
    adjacency += adjacency.T
    laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
    weighted = weights * differences
    net = np.bincount(b, weighted, count) - np.bincount(a, weighted, count)
    return np.concatenate([[0.0], np.linalg.solve(laplacian[1:, 1:], net[1:])])
