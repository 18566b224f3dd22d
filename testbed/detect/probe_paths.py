"""The paths that the `probe` detector probes. Every node works them out from the cabling plan."""

from functools import cache

from testbed.detect.localise import Localiser
from testbed.fabric.addresses import Prefix, probe_address
from testbed.fabric.graph import Fabric
from testbed.fabric.probe_paths import backwards, choose_paths
from testbed.fabric.routes import Route, Table


class ProbePaths:
    def __init__(self, fabric: Fabric) -> None:
        paths = choose_paths(fabric)
        self.directed = [one for path in paths for one in (path, backwards(fabric, path))]
        """Each path in both directions. Directed path n belongs to path n // 2."""
        self.arriving = {
            number: [n for n, path in enumerate(self.directed) if path[-1].neighbour == host]
            for number, host in enumerate(fabric.hosts)
        }
        """For each host's number, the directed paths that end at that host."""
        self.localiser = Localiser(
            [[port.link for port in path] for path in paths],
            ([port.link for port in ports] for ports in fabric.ports.values()),
        )

    def routes(self, node: str) -> Table:
        """The node's routes for probes.

        Each directed path has an address and routes of its own, so no response moves it off its
        links.
        """
        return {
            Prefix(probe_address(number)): Route((port,), source=None)
            for number, path in enumerate(self.directed)
            for port in path
            if port.node == node
        }


probe_paths = cache(ProbePaths)
