import networkx as nx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from testbed.api import export_fabric, fabric_risk, load_fabric
from testbed.fabric.cost import Prices, rail_only, rail_optimized
from tests.fabric.summaries import FIXTURES

G = 10**9


def by_name(risk):
    return {loss["name"]: tuple(loss.values())[2:] for loss in risk["switches"] + risk["links"]}


def test_each_failure_costs_its_hosts_its_bandwidth_and_a_share_of_what_is_below():
    risk = fabric_risk(FIXTURES / "pair.csv")
    losses = by_name(risk)
    assert losses["alpha:eth1"] == (0, 100 * G, 0.5)
    assert losses["left:eth3"] == (0, 400 * G, 0.5)
    assert losses["right--top"] == (0, 400 * G, 1)
    assert losses["top"] == (0, 1200 * G, 1)
    assert risk["single_points_of_failure"] == []
    assert risk["oversubscription"]["leaf"]["by_switch"] == {"left": 0.25, "right": 0.5}
    assert [risk["counts"][key] for key in ("switches", "cables", "optics")] == [3, 7, 14]


def test_a_tree_is_all_single_points_of_failure():
    risk = fabric_risk({"kind": "leaf-spine", "hosts": 6, "leaves": 3, "spines": 1})
    fatal = {loss["name"]: loss["hosts_lost"] for loss in risk["single_points_of_failure"]}
    assert [fatal[name] for name in ("spine0", "leaf0", "leaf0--spine0", "h0:rail0")] == [
        4,
        2,
        2,
        1,
    ]
    assert len(fatal) == 4 + 9
    assert risk["oversubscription"]["leaf"]["worst"] == 2


@pytest.mark.parametrize("topology", ["rail-only", "two-planes", "mesh-3x3", "three-tiers"])
def test_a_redundant_fabric_has_no_weak_point(topology):
    risk = fabric_risk(topology)
    assert risk["single_points_of_failure"] == risk["rail_violations"] == []


@settings(max_examples=50)
@given(
    st.lists(
        st.tuples(st.sampled_from("1234abc"), st.sampled_from("abcde")), min_size=5, max_size=12
    )
)
def test_hosts_lost_agree_with_removing_each_part_and_searching(imported, pairs):
    text = "; ".join(f"{a} -- {b}" for a, b in [("1", "a"), *pairs])
    fabric = imported(f"graph {{ node [role=switch]; {{node [role=host] 1 2 3 4}} {text} }}")
    assume(nx.is_connected(fabric.graph))

    def largest_group(nodes=(), edges=()):
        graph = nx.restricted_view(fabric.graph, nodes, edges)
        parts = nx.connected_components(graph.subgraph(set(graph) - set(fabric.hosts)))
        return max((len(nx.node_boundary(graph, part)) for part in parts), default=0)

    losses, before = by_name(fabric_risk(fabric)), largest_group()
    for switch in set(fabric.nodes) - set(fabric.hosts):
        assert losses[switch][0] == before - largest_group(nodes=[switch])
    for a, b, key, name in fabric.graph.edges(keys=True, data="name"):
        assert losses[name][0] == before - largest_group(edges=[(a, b, key)])


@pytest.mark.parametrize(
    ("one", "other", "rail_violations"),
    [
        ("h1:rail0", "h1:rail1", {"h1:rail0": "rail 1", "h1:rail1": "rail 0"}),
        ("h0:rail2", "h7:rail2", {"h0:rail2": "pod 1", "h7:rail2": "pod 0"}),
    ],
)
def test_swapped_cables_are_found_in_a_file_without_labels(imported, one, other, rail_violations):
    swap = {one: other, other: one}
    links = load_fabric({"kind": "rail", "hosts": 8, "pods": 2}).links
    rows = [f"{swap.get(str(a), a)},{b}" for a, b in (link.ends for link in links)]
    found = fabric_risk(imported("\n".join(["from,to", *rows])))["rail_violations"]
    assert [stray["link"] for stray in found] == list(rail_violations)
    assert all(f"in {rail_violations[stray['link']]}," in stray["why"] for stray in found)


def test_a_host_that_lacks_a_cable_is_incomplete_and_has_no_rail_violation(imported):
    rows = export_fabric("rail-4x4", "csv").splitlines()
    risk = fabric_risk(imported("\n".join(row for row in rows if not row.startswith("h2,rail1"))))
    assert (risk["incomplete_hosts"], risk["rail_violations"]) == (["h2"], [])


def test_rail_only_saves_what_has_been_reported_for_it():
    def saving(hosts, rails):
        only, full = (
            design(hosts, rails, 64).cost(Prices()) for design in (rail_only, rail_optimized)
        )
        return round(100 * (1 - only / full))

    full = rail_optimized(1024, 8, 64)
    assert (full.switches, full.cables, full.optics) == (256 + 256 + 128, 24_576, 49_152)
    assert (saving(1024, 8), saving(64, 256)) == (38, 77)


def test_the_command_fits_a_terminal(testbed):
    shown = testbed("topo", "risk", "leaf-spine-4", "--port-price", 1000, "--optic-price", 0).stdout
    assert max(map(len, shown.splitlines())) <= 100
    assert "leaf0     cuts off 2 hosts" in shown
    assert "12,000" in shown
