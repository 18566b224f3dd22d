"""What a fabric's switch ports and optics cost, as it is and as two standard designs."""

from math import ceil
from typing import NamedTuple


class Prices(NamedTuple):
    """Assumptions, in dollars, for 400 Gbit/s."""

    switch_port: float = 700
    optic: float = 200
    radix: int = 64
    """The ports on a switch."""


class Bill(NamedTuple):
    switches: int
    switch_ports: int
    """Those in use, which are the ones paid for."""
    cables: int

    @property
    def optics(self) -> int:
        return 2 * self.cables

    def cost(self, prices: Prices) -> float:
        return self.switch_ports * prices.switch_port + self.optics * prices.optic


def rail_only(hosts: int, rails: int, radix: int) -> Bill:
    """A network of its own for each rail."""
    return Bill(*(rails * amount for amount in _fat_tree(hosts, radix)))


def rail_optimized(hosts: int, rails: int, radix: int) -> Bill:
    """One network for all rails, in which each has its own leaves."""
    if rails == 1:
        return _fat_tree(hosts, radix)
    ends = hosts * rails
    tree = _fat_tree(ends, radix, least_tiers=2)
    more_leaves = rails * ceil(hosts / (radix // 2)) - ceil(ends / (radix // 2))
    return tree._replace(switches=tree.switches + more_leaves)


def _fat_tree(ends: int, radix: int, least_tiers: int = 1) -> Bill:
    """The smallest that does not block. Each tier but the top uses half its ports to go up."""
    tiers = least_tiers
    while ends > radix * (radix // 2) ** (tiers - 1):
        tiers += 1
    switches = (tiers - 1) * ceil(ends / (radix // 2)) + ceil(ends / radix)
    return Bill(switches, ends * (2 * tiers - 1), ends * tiers)
