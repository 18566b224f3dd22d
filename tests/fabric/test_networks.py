"""The back end among an AI cluster's networks, and which of its cables are miswired."""

import json

import pytest
from click.testing import CliRunner

from testbed.api import InputError, fabric_risk, load_fabric
from testbed.cli import plan
from testbed.cli.topo import command
from testbed.fabric.graph import End
from testbed.fabric.rails import rail_violations
from tests.fabric.clusters import DESIGNS, Cluster
from tests.fabric.summaries import FIXTURES
from tests.sim.campaigns import flap, job, plan_of, tables

FRONT_AND_BACK = str(FIXTURES / "front-and-back.clab.yml")


def switches(fabric):
    return fabric.nodes.keys() - fabric.hosts


def miswired(fabric):
    return {violation.link.name for violation in rail_violations(fabric)}


def topo(*arguments):
    return CliRunner(catch_exceptions=False).invoke(command, list(map(str, arguments))).stdout


def test_rails_and_pods_are_those_of_the_back_end():
    fabric = load_fabric(FRONT_AND_BACK)
    assert [fabric.nodes[host].pod for host in fabric.hosts] == [0, 0, 1, 1]
    assert (fabric.rails, miswired(fabric)) == (3, set())
    assert fabric.cable_at(End("gpu1", "eth1")) == ("back-end", ("a-leaf1", "e1-1"))
    assert fabric.cable_at(End("front-leaf2", "e1-1")) == ("front-end", ("gpu1", "eth5"))
    assert fabric.cable_at(End("gpu1", "eth6")) is None


@pytest.mark.parametrize("anonymous", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_back_end_follows_from_structure_and_no_cable_is_miswired(imported, design, anonymous):
    cluster = DESIGNS[design]()
    fabric = imported(cluster.table(anonymous=anonymous))
    assert switches(fabric) == set(map(cluster.alias if anonymous else str, cluster.back))
    assert miswired(fabric) == set()
    listed = sum(len(network.cables) for network in fabric.other_networks)
    assert len(fabric.links) + listed == len(cluster.rows)


@pytest.mark.parametrize(
    ("design", "swap"),
    [
        ("two stripes, a front end and storage", "gpu0:eth1 gpu0:eth2"),
        ("two stripes, a front end and storage", "gpu1:eth8 gpu2:eth8"),
        ("rail-only, and an MLAG pair", "gpu1:eth1 gpu5:eth3"),
        ("four rails a leaf, and no spine", "gpu1:eth4 gpu1:eth5"),
        ("two rails a leaf", "gpu0:eth2 gpu0:eth7"),
        ("every NIC on the rack's leaf", "gpu0:eth3 gpu5:eth3"),
        ("two planes", "gpu3:eth1 gpu3:eth5"),
        ("storage on the last rails", "gpu2:eth3 gpu2:eth4"),
        ("stripes of unlike leaves", "gpu0:eth2 gpu7:eth2"),
        ("two clusters on one front end", "gpu0:eth8 gpu6:eth3"),
    ],
)
def test_a_swapped_pair_is_found_and_changes_nothing_else(imported, design, swap):
    cluster = DESIGNS[design]()
    fabric = imported(cluster.table(swap=swap.split()))
    assert miswired(fabric) == set(swap.split())
    assert fabric.nodes == imported(cluster.table()).nodes


def test_a_front_end_port_that_is_cabled_to_a_rail_is_found(imported):
    fabric = imported(DESIGNS["two planes"]().table(swap=["gpu2:eth8", "gpu2:eth9"]))
    why = "leads to be1-p0-leaf3, and not to the front-end network"
    assert fabric_risk(fabric)["rail_violations"] == [{"link": "gpu2:eth9", "why": why}]


def rows(**leaves):
    """A table in which each host's ports, from the given number up, lead to these leaves."""
    cables = [
        f"{host}:eth{n},leaf{leaf}:{host}-{n}"
        for host, (first, letters) in leaves.items()
        for n, leaf in enumerate(letters, first)
    ]
    used = sorted({leaf for _, letters in leaves.values() for leaf in letters})
    return "\n".join(["from,to", *cables, *(f"leaf{leaf}:up,spine:{leaf}" for leaf in used)])


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(rows(h1=(0, "1234"), h2=(0, "1234"), h3=(1, "1234")), id="other port names"),
        pytest.param(rows(h1=(0, "1234"), h2=(0, "1234"), h3=(0, "134")), id="numbered afresh"),
        pytest.param(rows(h1=(0, "12"), h2=(0, "23"), h3=(0, "34"), h4=(0, "41")), id="a ring"),
        pytest.param(rows(h1=(0, "123"), h2=(0, "123"), h3=(0, "124")), id="a rack's own leaf"),
        pytest.param(
            "graph { {h1 h2 h3} -- leaf1; {h1 h2 h3 h4} -- leaf2; h4 -- leaf1 }", id="no ports"
        ),
    ],
)
def test_an_uneven_design_is_not_miswired(imported, table):
    assert miswired(imported(table)) == set()


@pytest.mark.parametrize("name", ["fe", "frontend", "storage"])
def test_names_break_a_tie_and_without_them_like_networks_are_planes(imported, name):
    cluster = Cluster().back_end(2, name="x").back_end(2, name=name)
    assert {switch[0] for switch in switches(imported(cluster.table()))} == {"x"}
    planes = imported(cluster.table(anonymous=True))
    assert {planes.nodes[switch].plane for switch in switches(planes)} == {0, 1}


def test_structure_outweighs_a_misleading_name(imported):
    cluster = Cluster().back_end(8, name="storage").front_end(name="gpu")
    assert switches(imported(cluster.table())) == cluster.back


GPUS = [f"gpu{n}" for n in range(4)]


def cabled(hosts, ports, leaves, speed=""):
    """Rows in which each host's ports lead to these leaves, in order."""
    pairs = list(zip(ports.split(), leaves.split(), strict=True))
    return [(f"{host}:{port}", leaf, speed) for host in hosts for port, leaf in pairs]


def series(stem, number):
    return " ".join(f"{stem}{n}" for n in range(1, number + 1))


def rails(number, speed="", hosts=GPUS, leaf="leaf"):
    return cabled(hosts, series("eth", number), series(leaf, number), speed)


def uplinks(leaves, spine):
    return [(f"{leaf}:Ethernet-{spine}", spine, "") for leaf in leaves.split()]


def csv(rows):
    """The table of these rows, without roles. Each switch's ports are `swp` and a number."""
    lines = (f"{a},{b}:swp{n},{speed}" for n, (a, b, speed) in enumerate(rows))
    return "\n".join(["from,to,speed", *lines])


def others(fabric):
    return {network.name: set(network.switches) for network in fabric.other_networks}


@pytest.mark.parametrize("has_spine", [False, True])
@pytest.mark.parametrize(("server", "speed"), [("stor", ""), ("z", "400G")])
@pytest.mark.parametrize(("number", "shared"), [(5, 1), (6, 2), (7, 3), (8, 2), (8, 4)])
def test_servers_on_some_rails_are_hosts_and_split_nothing(
    imported, number, shared, server, speed, has_spine
):
    rows = rails(number, speed) + rails(shared, speed, [f"{server}1", f"{server}2"])
    fabric = imported(csv(rows + uplinks(series("leaf", number), "spine1") * has_spine))
    assert (fabric.rails, len(fabric.hosts), others(fabric)) == (number, 6, {})


def test_a_linux_router_that_joins_the_leaves_is_still_their_spine(imported):
    rows = cabled(["h1"], "eth1", "leaf1") + cabled(["h2"], "eth1", "leaf2")
    assert imported(csv(rows + rails(2, hosts=["z1"]))).nodes["z1"].role == "spine"


def test_a_fifth_leaf_with_a_login_node_and_no_speeds_is_the_front_end(imported):
    fabric = imported(csv(rails(5) + cabled(["login1"], "eth1", "leaf5")))
    assert others(fabric) == {"front-end": {"leaf5"}}


def test_ports_of_another_series_are_no_further_rails(imported):
    """Hosts' LLDP tables show no spines, speeds or servers to tell the networks by."""
    fabric = imported(csv(rails(4) + cabled(GPUS, "eno1 ens9f0 ens9f1", "sw1 sw2 sw3")))
    assert (fabric.rails, others(fabric)) == (4, {"front-end": {"sw1", "sw2", "sw3"}})


@pytest.mark.parametrize("name", ["frontend", "storage"])
def test_a_named_back_end_is_kept_beside_a_much_faster_named_network(imported, name):
    cluster = Cluster().back_end(2, speed="100G").front_end(servers=0, speed="400G", name=name)
    assert switches(imported(cluster.table())) == cluster.back


def test_one_infiniband_port_is_the_back_end_beside_two_ethernet_ports(imported):
    rows = cabled(GPUS, "ib0 eno1 eno2", "sw1 sw2 sw3") + uplinks("sw2 sw3", "sw4")
    assert switches(imported(csv(rows))) == {"sw1"}


def test_servers_with_many_ports_on_two_leaves_are_no_gpu_hosts(imported):
    rows = rails(4) + cabled(GPUS, "eno1", "tor1") + uplinks("tor1 tor2 tor3", "agg1")
    fabric = imported(csv(rows + cabled(["z1", "z2"], series("eth", 8), "tor2 tor3 " * 4)))
    assert (fabric.hosts, others(fabric)) == (GPUS, {"front-end": {"tor1", "tor2", "tor3", "agg1"}})


def test_a_superpod_s_other_networks_are_each_listed_by_their_use(imported):
    rows = rails(8) + uplinks(series("leaf", 8), "spine1")
    rows += cabled([*GPUS, "ddn1", "ddn2"], "ib0 ib1", "sw1 sw2") + uplinks("sw1 sw2", "sw3")
    rows += cabled([*GPUS, "bcm1", "bcm2"], "eno1 eno2", "tor1 tor2")
    rows += cabled(GPUS, "bmc", "sn2201") + uplinks("tor1 tor2 sn2201", "agg1")
    assert others(imported(csv(rows))) == {
        "front-end": {"tor1", "tor2", "agg1"},
        "storage": {"sw1", "sw2", "sw3"},
        "management": {"sn2201"},
    }


def test_a_smaller_cluster_s_back_end_is_not_called_a_front_end(imported):
    older = ["dgx1", "dgx2"]
    rows = rails(8) + cabled(older, series("eth", 4), "sw1 " * 4)
    fabric = imported(csv(rows + cabled(GPUS + older, "eno1", "tor1")))
    assert others(fabric) == {"back-end-2": {"sw1"}, "front-end": {"tor1"}}


def test_the_user_s_choice_wins():
    def chosen(networks):
        return load_fabric({"kind": "import", "file": FRONT_AND_BACK, "networks": networks})

    front = chosen({"front-*": "back-end"})
    assert (front.rails, len(front.hosts), len(front.other_networks)) == (2, 9, 1)
    assert (chosen({"*": "back-end"}).rails, chosen({"*": "back-end"}).other_networks) == (5, ())
    (renamed,) = chosen({"front-leaf*": "tenant"}).other_networks
    assert (renamed.name, len(renamed.switches)) == ("tenant", 3)
    with pytest.raises(InputError, match="leaves no cable in the back end"):
        chosen({"*": "storage"})
    with pytest.raises(InputError, match="name switches here"):
        chosen({"gpu1": "storage"})


def test_a_blank_speed_never_comes_from_another_network(imported):
    cluster = Cluster().back_end(speed="400G").front_end(speed="25G")
    cluster.rows[0][2] = cluster.rows[-1][2] = ""
    fabric = imported(cluster.table())
    assert set(map(fabric.speed_of, fabric.links)) == {400 * 10**9}
    assert {cable.rate_bps for cable in fabric.other_networks[0].cables} == {25 * 10**9}
    assert imported(Cluster().back_end().front_end(speed="25G").table()).scale == 1


def test_management_cables_are_listed_too(imported):
    cables = "h1:eth1,leaf:1 h2:eth1,leaf:2 h1:eno1,oob-sw:1 h2:bmc,leaf:48 oob-sw:1,h1:eno1"
    fabric = imported("\n".join(["from,to", *cables.split()]))
    assert fabric.cable_at(End("h1", "eno1")) == ("management", ("oob-sw", "1"))
    assert fabric.cable_at(End("leaf", "48")) == ("management", ("h2", "bmc"))
    assert [(n.switches, len(n.cables)) for n in fabric.other_networks] == [(("oob-sw",), 2)]


def test_a_job_dies_rather_than_cross_the_front_end():
    keys = {"workload": job(size="1MiB", pinned=False), "detectors": "carrier", "duration": "8s"}
    keys["faults"] = {"kind": "fail", "at": "1s", "node": "spine1", "mode": "carrier"}
    joined = {"kind": "import", "file": FRONT_AND_BACK, "networks": {"*": "back-end"}}
    endings = [
        tables(topology=topology, **keys).trials["ending"][0]
        for topology in (FRONT_AND_BACK, joined)
    ]
    assert endings[0] == "retry-exceeded" != endings[1]


@pytest.mark.parametrize("link", ["gpu1:eth4", "front-leaf1--gpu1", "front-spine1:e1-1"])
def test_a_fault_on_the_front_end_is_refused_as_such(link):
    with pytest.raises(InputError, match=f'"{link}" is on the front-end network'):
        plan_of(topology=FRONT_AND_BACK, faults=flap("1s", link))


def test_plan_lists_the_networks_that_the_job_leaves_out(write):
    keys = {"topology": FRONT_AND_BACK, "faults": flap("1s", "gpu1:eth1"), "duration": "8s"}
    file = str(write(json.dumps(keys | {"detectors": "carrier"}), "campaign.yaml"))
    said, data = (CliRunner().invoke(plan.command, [file, *f]).stdout for f in ([], ["--json"]))
    assert "the back end alone; the job leaves out front-end\n" in said
    assert json.loads(data)["networks_left_out"] == ["front-end"]


def test_show_and_risk_list_the_other_networks():
    for verb in ("show", "risk"):
        assert "front-end: 9 hosts, 3 switches, 20 cables" in topo(verb, FRONT_AND_BACK)
        (network,) = json.loads(topo(verb, FRONT_AND_BACK, "--json"))["other_networks"]
        assert network["cables"][0] == {
            "ends": ["gpu1:eth4", "front-leaf1:e1-1"],
            "speed_bps": None,
        }


@pytest.mark.parametrize(
    ("cabling", "islands", "says"),
    [
        ("{h1 h2} -- leaf1; h3 -- leaf2", 2, "2 islands, which cannot reach each other: h1 and 2"),
        ("h1 -- leaf1 -- h2 -- leaf2 -- h3", 1, "no path through switches joins h1 to h3"),
        (
            "{h1 h2} -- {leaf1 leaf2}",
            1,
            "2 separate rails or planes; every host reaches every other",
        ),
    ],
)
def test_show_mentions_islands_and_does_not_take_rails_for_them(write, cabling, islands, says):
    file = write(f"graph {{ {cabling} }}", "plan.dot")
    assert says in topo("show", file)
    assert len(json.loads(topo("show", file, "--json"))["islands"]) == islands
