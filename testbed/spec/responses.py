"""The responses that a campaign can name: what a node does when its view changes.

Code outside the node asks these declarations what a response does, and never compares its name.
`testbed.node.response` carries each one out.
"""

from typing import Literal, NamedTuple

from testbed.spec import limits

ResponseName = Literal["none", "reroute", "detour", "failover"]


class ResponseKind(NamedTuple):
    description: str
    """What a node does, for the reference page."""
    moves_routes: bool
    steers_ranks: bool
    """Whether a host tells its ranks which links it believes dead."""
    max_links: int | None = None
    """The largest fabric that it can run on, if it has a limit of its own."""


RESPONSE_KINDS: dict[str, ResponseKind] = {
    "none": ResponseKind("Nothing.", moves_routes=False, steers_ranks=False),
    "reroute": ResponseKind(
        "Recomputes its routes without the links that it believes dead, and again after repair. "
        "Traffic moves to the remaining spines, or from a dead NIC to another of the host's.",
        moves_routes=True,
        steers_ranks=False,
    ),
    "detour": ResponseKind(
        "As `reroute`, but a link's two ends first route round it alone, before they flood. "
        "A fabric with switches needs a kernel with policy routing.",
        moves_routes=True,
        steers_ranks=False,
        max_links=limits.DETOUR_LINKS,
    ),
    "failover": ResponseKind(
        "As `reroute`, and a host then tells its rank, which spreads the load over the rails.",
        moves_routes=True,
        steers_ranks=True,
    ),
}
