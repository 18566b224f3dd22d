"""What every node works out from the cabling alone: the mesh's paths, and its part in them."""

from functools import cache

from testbed.detect.localise import Localiser
from testbed.fabric.addresses import Prefix, probe_address
from testbed.fabric.graph import Fabric
from testbed.fabric.probe_paths import backwards, probe_paths
from testbed.fabric.routes import Route, Table


class Chart:
    def __init__(self, fabric: Fabric) -> None:
        paths = probe_paths(fabric)
        self.ways = [way for path in paths for way in (path, backwards(fabric, path))]
        """Each path there and back, so that way n belongs to path n // 2."""
        self.arriving = {
            number: [n for n, way in enumerate(self.ways) if way[-1].neighbour == host]
            for number, host in enumerate(fabric.hosts)
        }
        self.localiser = Localiser(
            [[port.link for port in path] for path in paths],
            ([port.link for port in ports] for ports in fabric.ports.values()),
        )

    def routes(self, node: str) -> Table:
        """Each way has an address and routes of its own, so no response moves it off its links."""
        return {
            Prefix(probe_address(number)): Route((port,), source=None)
            for number, way in enumerate(self.ways)
            for port in way
            if port.node == node
        }


chart = cache(Chart)
