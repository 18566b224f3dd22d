"""How many spares to keep in stock, when the number needed at once has a Poisson distribution."""

import math
from bisect import bisect_left
from statistics import NormalDist

_EXACT_UP_TO = 500


def poisson_tail(count: int, mean: float) -> float:
    """The probability that a Poisson variable with this mean is at least `count`."""
    if count <= 0 or not mean:
        return float(count <= 0)
    if mean > _EXACT_UP_TO:  # Wilson and Hilferty's approximation
        spread = 1 / (9 * count)
        return NormalDist().cdf(((mean / count) ** (1 / 3) - 1 + spread) / math.sqrt(spread))
    term, below = math.exp(-mean), 0.0
    for drawn in range(min(count, 4 * _EXACT_UP_TO)):
        below, term = below + term, term * mean / (drawn + 1)
    return max(0.0, 1 - below)


def stock_for(mean: float, risk: float) -> int:
    """The smallest stock that the demand exceeds with a probability of at most `risk`."""
    counts = range(math.ceil(mean + 10 * math.sqrt(mean) + 20))
    return bisect_left(counts, True, key=lambda n: poisson_tail(n + 1, mean) <= risk)
