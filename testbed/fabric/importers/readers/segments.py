"""Cables up a network segment, which some formats describe by the ports that are on it."""

from collections.abc import Sequence

from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory, Line
from testbed.fabric.importers.speeds import Speed


def add_segment(
    name: str, ends: Sequence[End], line: Line, inventory: Inventory, speed: Speed | None = None
) -> None:
    """Two ports make a cable. One leads nowhere, and more need a bridge between them."""
    if len(ends) == 1:
        inventory.skip(f"{ends[0].node} on {line}", "a stub network, which has no other node")
        return
    # In one order, so that two segments between the same nodes never read as one from both ends.
    pairs = [(min(ends), max(ends))]
    if len(ends) > 2:
        bridge = End(inventory.add_device(name, line, {"role": "switch"}), "")
        inventory.notes.append(f"{name} is the bridge that a segment of {len(ends)} ports needs")
        pairs = [(end, bridge) for end in ends]
    for a, b in pairs:
        inventory.add_cable(a, b, line)
        inventory.cables[-1] = inventory.cables[-1]._replace(speed=speed)
