"""The probe mesh's paths and its localiser, together, on every single failure."""

import pytest

from testbed.detect.localise import Localiser
from testbed.fabric.generators import generate
from testbed.fabric.probe_paths import choose_paths
from testbed.spec.load import load_topology


def mesh_on(topology):
    fabric = generate(load_topology(topology))
    paths = [{port.link for port in path} for path in choose_paths(fabric)]
    localiser = Localiser(paths, ([p.link for p in ports] for ports in fabric.ports.values()))
    return fabric, lambda dead: localiser.blame({n for n, path in enumerate(paths) if path & dead})


@pytest.mark.parametrize("topology", ["rail-4x4", "rail-4x8", "rail-only", "two-pods", "mesh-3x3"])
def test_any_one_dead_link_or_node_is_blamed_and_nothing_else_is(topology):
    fabric, blame = mesh_on(topology)
    assert blame(set()) == set()
    for link in fabric.links:
        assert blame({link}) == {link}
    for ports in fabric.ports.values():
        links = {port.link for port in ports}
        assert blame(links) == links


def test_links_that_no_path_tells_apart_are_blamed_together():
    fabric, blame = mesh_on("{kind: rail, hosts: 2, rails: 1, spines: 0}")
    assert blame({fabric.links[0]}) == set(fabric.links)


def test_paths_run_from_host_to_host_through_switches_without_a_loop():
    fabric = generate(load_topology("two-pods"))
    for path in choose_paths(fabric):
        nodes = [path[0].node, *(port.neighbour for port in path)]
        assert [port.node for port in path] == nodes[:-1]
        assert len(set(nodes)) == len(nodes)
        assert [node for node in nodes if fabric.is_host(node)] == [nodes[0], nodes[-1]]
