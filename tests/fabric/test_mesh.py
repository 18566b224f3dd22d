import networkx as nx
import pytest

from testbed.errors import InputError
from testbed.fabric.generators import generate
from testbed.fabric.routes import Router
from testbed.spec.topology import Mesh


def test_a_host_is_cabled_to_those_around_it_by_the_compass():
    fabric = generate(Mesh())
    around = {port.name: port.neighbour for port in fabric.ports["h4"]}
    assert [around[way] for way in ("nw", "n", "ne", "w", "e", "sw", "s", "se")] == [
        f"h{n}" for n in (0, 1, 2, 3, 5, 6, 7, 8)
    ]
    assert (len(fabric.links), fabric.rails, fabric.port("h4:n").link.name) == (20, 1, "h1--h4")
    with pytest.raises(InputError, match="h0 has ports e, se, s;"):
        fabric.port("h0:rail0")


def test_the_ends_of_every_link_have_two_neighbours_in_common():
    graph = generate(Mesh(rows=2, columns=5)).graph
    assert min(len(list(nx.common_neighbors(graph, a, b))) for a, b in graph.edges()) == 2


def test_traffic_is_spread_over_more_paths_than_could_be_listed():
    router = Router(generate(Mesh(rows=4, columns=16)))  # a million, from side to side
    shares = router.spread("h16", router.addresses.of("h31"))
    assert sum(shares.values()) == pytest.approx(15)  # hops
    arriving = [share for port, share in shares.items() if port.neighbour == "h31"]
    assert (len(arriving), sum(arriving)) == (3, pytest.approx(1))
