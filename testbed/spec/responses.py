"""The responses that a campaign can name: what a node does when its view changes.

Code outside the node asks these declarations what a response does, and never compares its name.
`testbed.node.response` carries each one out.
"""

from typing import Literal, NamedTuple

from testbed.spec import limits

ResponseName = Literal["none", "reroute", "detour", "nccl-failover", "failover"]


class ResponseKind(NamedTuple):
    description: str
    """What a node does, for the reference page."""
    moves_routes: bool
    steers_ranks: bool
    """Whether a host tells its ranks which links it believes dead. Routes then move even a pinned
    job from one NIC to another."""
    moves_after_error: bool = False
    """Whether a RoCE connection whose retries are spent moves to another NIC."""
    max_links: int | None = None
    """The largest fabric that it can run on, if it has a limit of its own."""


RESPONSE_KINDS: dict[str, ResponseKind] = {
    "none": ResponseKind("Nothing.", moves_routes=False, steers_ranks=False),
    "reroute": ResponseKind(
        "Recomputes its routes without the links that it believes dead, and again after repair. "
        "Traffic moves to the remaining spines, or to a NIC's second port. Unless the job is "
        "[pinned](workloads.md#pinning), it also moves from a dead NIC to another of the host's.",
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
    "nccl-failover": ResponseKind(
        "As `reroute`, and a connection whose retries are spent moves to the NIC paired with its "
        "own, for good. It needs no detector, and only the `roce` engine can do it.",
        moves_routes=True,
        steers_ranks=False,
        moves_after_error=True,
    ),
    "failover": ResponseKind(
        "As `reroute`, but even a pinned job leaves a dead NIC. A host then tells its rank, which "
        "spreads the load over the rails and, under `roce`, resends at once.",
        moves_routes=True,
        steers_ranks=True,
    ),
}
