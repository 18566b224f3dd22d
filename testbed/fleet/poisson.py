"""How many to keep in stock, when the number needed at once is Poisson."""

import math
from bisect import bisect_left
from statistics import NormalDist

_EXACT_UP_TO = 500


def chance_of_at_least(count: int, mean: float) -> float:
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
    """The fewest that are too few with at most this chance."""
    counts = range(math.ceil(mean + 10 * math.sqrt(mean) + 20))
    return bisect_left(counts, True, key=lambda n: chance_of_at_least(n + 1, mean) <= risk)
