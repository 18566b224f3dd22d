"""Which rails a steered job keeps using, given the links that a host believes dead."""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import product

from testbed.errors import InputError
from testbed.fabric.graph import Link, Port
from testbed.fabric.ideal import Pattern
from testbed.fabric.routes import Dead, Router

_Pair = tuple[int, str, str]
"""A rail, a sender and a receiver."""


def usable_rails(
    router: Router, pattern: Pattern, dead: Dead, rails: int | None = None
) -> set[int]:
    """The rails to keep using: not those rerouted onto another rail's NIC, unless that is faster.

    `rails` is the number of rails that the job has: by default, all that the pattern's hosts share.
    """
    rails = rails or router.fabric.rails_shared_by(pattern.hosts)
    nics = _nic_usage(router, pattern, rails).without(dead)
    usable: set[int] = set()
    for rail in sorted(nics, key=lambda rail: sum(nic.number != rail for nic in nics[rail])):
        if all(nics[rail].isdisjoint(nics[other]) for other in usable):
            usable.add(rail)
    sharing = Counter(nic for rail_nics in nics.values() for nic in rail_nics)
    exclusion_pays = len(usable) * max(sharing.values(), default=0) >= len(nics) > 0
    return usable if dead and exclusion_pays else set(range(rails))


class _NicUsage:
    """The NICs that each rail's traffic crosses. Only pairs on a dead link are traced again."""

    def __init__(self, router: Router, pattern: Pattern, rails: int) -> None:
        fabric = router.fabric
        self._router = router if fabric.pins_hold else Router(fabric.with_pins(()))
        self._healthy = [Counter[Port]() for _ in range(rails)]
        self._nics_of: dict[_Pair, list[Port]] = {}
        self._pairs_on: dict[Link, list[_Pair]] = defaultdict(list)
        for rail, (sender, receiver) in product(range(rails), pattern.pairs):
            links = self._links(pair := (rail, sender, receiver), frozenset())
            self._nics_of[pair] = self._nics(links)
            self._healthy[rail].update(self._nics_of[pair])
            for link in links:
                self._pairs_on[link].append(pair)

    def without(self, dead: Dead) -> dict[int, set[Port]]:
        """A rail on which some pair has no path is left out."""
        usage = {rail: nics.copy() for rail, nics in enumerate(self._healthy)}
        for pair in {pair for link in dead for pair in self._pairs_on.get(link, ())}:
            if (nics := usage.get(pair[0])) is not None:
                try:
                    nics.update(self._nics(self._links(pair, dead)))
                    nics.subtract(self._nics_of[pair])
                except InputError:
                    del usage[pair[0]]
        return {rail: set(+nics) for rail, nics in usage.items()}

    def _links(self, pair: _Pair, dead: Dead) -> list[Link]:
        rail, sender, receiver = pair
        address = self._router.addresses.of(receiver, rail)
        return [port.link for port in self._router.spread(sender, address, dead)]

    def _nics(self, links: list[Link]) -> list[Port]:
        fabric = self._router.fabric
        return [end for link in links for end in fabric.ends(link) if fabric.is_host(end.node)]


_nic_usage = lru_cache(maxsize=8)(_NicUsage)
