"""The cost of a fabric's switch ports and optics, as cabled and in two standard designs."""

from math import ceil
from typing import NamedTuple


class Prices(NamedTuple):
    """Assumed prices in dollars, for 400 Gbit/s."""

    switch_port: float = 700
    optic: float = 200
    radix: int = 64
    """The ports on a switch."""


class Bill(NamedTuple):
    """A bill of materials."""

    switches: int
    switch_ports: int
    """The ports in use. Only those are paid for."""
    cables: int

    @property
    def optics(self) -> int:
        return 2 * self.cables

    def cost(self, prices: Prices) -> float:
        return self.switch_ports * prices.switch_port + self.optics * prices.optic


def rail_only(hosts: int, rails: int, radix: int) -> Bill:
    """The bill for a separate network on each rail."""
    return Bill(*(rails * amount for amount in _fat_tree(hosts, radix)))


def rail_optimized(hosts: int, rails: int, radix: int) -> Bill:
    """The bill for one network in which each rail has its own leaves."""
    if rails == 1:
        return _fat_tree(hosts, radix)
    endpoints = hosts * rails
    tree = _fat_tree(endpoints, radix, min_tiers=2)
    more_leaves = rails * ceil(hosts / (radix // 2)) - ceil(endpoints / (radix // 2))
    return tree._replace(switches=tree.switches + more_leaves)


def _fat_tree(endpoints: int, radix: int, min_tiers: int = 1) -> Bill:
    """The smallest non-blocking fat tree. Below the top tier, half the ports are uplinks."""
    tiers = min_tiers
    while endpoints > radix * (radix // 2) ** (tiers - 1):
        tiers += 1
    switches = (tiers - 1) * ceil(endpoints / (radix // 2)) + ceil(endpoints / radix)
    return Bill(switches, endpoints * (2 * tiers - 1), endpoints * tiers)
