"""What `topo show` and `topo risk` say of a fabric's islands, and of the networks beside it."""

from typing import Any

from testbed.fabric.graph import Fabric
from testbed.fabric.reachability import components, forwarding_graph, unjoined_hosts
from testbed.text.wording import counted, first_few, some_of

Json = dict[str, Any]

_MOST_ISLANDS = 4


def islands(fabric: Fabric) -> list[list[str]]:
    """The nodes of each piece that no cable joins to the rest. Rails meet in their hosts."""
    graph = {node: [port.neighbour for port in ports] for node, ports in fabric.ports.items()}
    order = {node: number for number, node in enumerate(fabric.nodes)}
    return [sorted(nodes, key=order.__getitem__) for nodes in components(graph)]


def describe_islands(fabric: Fabric) -> str | None:
    """A sentence on what cannot reach what, or None if the switches are all cabled together."""
    if len(pieces := islands(fabric)) > 1:
        named = [f"{piece[0]} and {counted(len(piece) - 1, 'other node')}" for piece in pieces]
        listed = first_few(named, _MOST_ISLANDS, between="; ")
        return f"{len(pieces):,} islands, which cannot reach each other: {listed}"
    if (groups := len(list(components(forwarding_graph(fabric))))) == 1:
        return None
    if pair := unjoined_hosts(fabric):
        cause = f"no path through switches joins {pair[0]} to {pair[1]}"
        return f"{groups:,} islands of switches, which meet only in hosts: {cause}"
    return f"{groups:,} separate rails or planes; every host reaches every other"


def other_networks(fabric: Fabric) -> list[Json]:
    return [
        {
            "name": network.name,
            "switches": list(network.switches),
            "hosts": [node.name for node in network.nodes if node.role == "host"],
            "cables": [
                {"ends": [str(a), str(b)], "speed_bps": speed or None}
                for a, b, speed in network.cables
            ],
        }
        for network in fabric.other_networks
    ]


def describe_other_networks(fabric: Fabric) -> list[str]:
    """Lines that list the other networks under a heading, or none if there are none."""
    lines = []
    for network in other_networks(fabric):
        nouns = {"hosts": "host", "switches": "switch", "cables": "cable"}
        sizes = ", ".join(counted(len(network[key]), noun) for key, noun in nouns.items())
        names = f" ({some_of(network['switches'], most=3)})" if network["switches"] else ""
        lines.append(f"  {network['name']}: {sizes}{names}")
    heading = "Beside this back end, and carrying none of the job (`networks` overrides that):"
    return [heading, *lines] if lines else []
