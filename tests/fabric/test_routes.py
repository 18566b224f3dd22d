from testbed.fabric.generators import generate
from testbed.fabric.routes import Router, lookup
from testbed.spec.topology import LeafSpine, Rail


def paths(tables, router, node, address, trail=()):
    """Every list of ports that a packet may leave by, until it reaches a host or is dropped."""
    assert node not in [port.node for port in trail], "a routing loop"
    if trail and router.fabric.is_host(node):
        return [trail]
    if not (hops := lookup(tables[node], address).hops):
        return [trail]
    return [p for hop in hops for p in paths(tables, router, hop.neighbour, address, (*trail, hop))]


def routes_taken(spec, source, destination, rail, dead=()):
    router = Router(generate(spec))
    view = frozenset(router.fabric.port(name).link for name in dead)
    tables = {node: router.table(node, view) for node in router.fabric.nodes}
    found = paths(tables, router, source, router.addresses.of(destination, rail))
    return sorted(" ".join(port.neighbour for port in path[:-1]) for path in found)


def test_healthy_traffic_stays_on_its_rail():
    assert routes_taken(Rail(), "h0", "h3", 2) == ["leaf2"]
    assert routes_taken(Rail(pods=2), "h0", "h3", 2) == ["leaf2 spine0 leaf6", "leaf2 spine1 leaf6"]


def test_a_hosts_own_address_spans_its_rails():
    assert routes_taken(Rail(rails=3), "h0", "h1", None) == ["leaf0", "leaf1", "leaf2"]


def test_a_dead_uplink_moves_traffic_to_another_spine():
    assert routes_taken(Rail(pods=2), "h0", "h3", 2, ["leaf6--spine0"]) == ["leaf2 spine1 leaf6"]


def test_a_dead_port_moves_traffic_to_the_other_port_of_its_nic():
    assert routes_taken(Rail(tors=2), "h1", "h0", 3, ["h0:rail1b"]) == ["leaf2"]
    assert routes_taken(Rail(tors=2, spines=1), "h0", "h1", 3, ["h0:rail1b"]) == [
        "leaf2 spine0 leaf3"
    ]


def test_a_packet_stays_in_the_plane_that_it_enters():
    spec, dead = Rail(planes=2, spines=1), ["h0:rail1b"]
    assert routes_taken(spec, "h1", "h0", 3, dead) == ["leaf2"]
    assert routes_taken(spec, "h0", "h1", 3, dead) == ["leaf5 spine1 leaf3"]


def test_hosts_that_have_lost_different_rails_turn_to_each_others():
    dead = ["h0:rail0", "h1:rail2"]
    assert routes_taken(Rail(), "h3", "h0", 0, dead) == ["leaf2"]
    assert routes_taken(Rail(), "h3", "h1", 2, dead) == ["leaf0"]


def test_a_dead_nic_moves_traffic_to_the_hosts_next_one():
    dead = ["h0:rail3"]
    assert routes_taken(Rail(), "h1", "h0", 3, dead) == ["leaf0"]
    assert routes_taken(Rail(), "h0", "h1", 3, dead) == ["leaf0 spine0 leaf3", "leaf0 spine1 leaf3"]
    assert routes_taken(Rail(spines=0), "h0", "h1", 3, dead) == ["leaf0"]
    assert routes_taken(Rail(), "h1", "h2", 3, dead) == ["leaf3"]


def test_tables_hold_a_route_for_each_leaf_and_a_failure_adds_only_its_hosts():
    router = Router(generate(Rail(hosts=64, pods=2)))
    healthy = router.table("spine0")
    assert len(healthy) == 8 + 2
    added = (
        router.table("spine0", frozenset([router.fabric.port("h5:rail1").link])).keys() - healthy
    )
    assert {prefix.address for prefix in added} == {router.addresses.of("h5", r) for r in (1, None)}


def test_only_a_spines_table_grows_with_the_pods():
    few, many = (Router(generate(Rail(hosts=4 * pods, pods=pods))) for pods in (3, 30))
    for node in ("h0", "leaf0"):
        assert len(few.table(node)) == len(many.table(node))


def test_a_dead_uplink_leaves_every_route_of_its_leaf_and_adds_none():
    router = Router(generate(Rail(hosts=8, pods=4)))
    uplink = router.fabric.port("leaf0--spine1")
    table = router.table("leaf0", frozenset([uplink.link]))
    assert table.keys() == router.table("leaf0").keys()
    assert not any(uplink in route.hops for route in table.values())


def test_a_host_that_is_cut_off_gets_a_discard_route_under_the_aggregate_that_covers_it():
    router = Router(generate(LeafSpine(leaves=4)))
    last, first = router.fabric.hosts[-1], router.fabric.hosts[0]
    table = router.table(first, frozenset([router.fabric.ports[last][0].link]))
    others = [host for host in router.fabric.hosts if host != first]
    assert [h for h in others if not lookup(table, router.addresses.of(h)).hops] == [last]
