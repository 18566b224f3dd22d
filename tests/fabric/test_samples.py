"""Real files, against facts that were counted in them by other means."""

from collections import Counter

import pytest

from testbed.api import InputError, fabric_risk, load_fabric
from tests.fabric.summaries import roles, skip_reasons
from tests.samples import sample


def fabric_of(name):
    return load_fabric(sample(f"topologies/{name}"))


def labels(fabric, key):
    return {getattr(node, key) for node in fabric.nodes.values()} - {None}


def test_a_five_stage_clos_from_containerlab():
    fabric = fabric_of("clos02.clab.yml")
    assert roles(fabric) == {"host": 4, "leaf": 4, "spine": 4, "core": 2}
    assert (len(fabric.links), labels(fabric, "pod"), fabric.skipped) == (16, {0, 1}, [])


def test_two_planes_from_containerlab():
    fabric = fabric_of("srv6-2p-4x8.clab.yaml")
    assert (roles(fabric), len(fabric.links)) == ({"host": 16, "leaf": 16, "spine": 8}, 96)
    switches = (node for node in fabric.nodes.values() if node.role != "host")
    assert all(node.name.startswith(f"p{node.plane}-") for node in switches)


def test_a_superpod_from_ibnetdiscover():
    fabric = fabric_of("ibnetdiscover-example.out")
    assert roles(fabric) == {"host": 122 + 69, "leaf": 31, "spine": 9}
    assert Counter(map(fabric.is_access, fabric.links)) == {True: 542, False: 532}
    assert Counter(map(fabric.rails_of, fabric.hosts)) == {4: 109, 3: 11, 2: 2, 1: 69}
    assert (skip_reasons(fabric), fabric.scale) == ({"an aggregation node": 40}, 20_000)
    for leaf in (node for node in fabric.nodes.values() if node.role == "leaf"):
        assert leaf.name.endswith(f"IBLEAF-0{leaf.rail + 1}-0{leaf.pod + 1}")
    rail_violations = {stray["link"] for stray in fabric_risk(fabric)["rail_violations"]}
    assert {name for name in rail_violations if "dgx" in name} == {
        "b08-p1-dgx-08-c01:HCA-5",
        "b08-p1-dgx-08-c01:HCA-6",
    }


def test_a_truncated_ibnetdiscover():
    with pytest.raises(InputError, match=r"bad\.out:10: .* cut short"):
        fabric_of("ibnetdiscover-example-bad.out")


def test_a_tree_from_slurm():
    fabric = fabric_of("slurm-tree-topology.conf")
    assert roles(fabric) == {"host": 96, "leaf": 12, "spine": 6, "core": 1}
    assert len(fabric.links) == 114


def test_spectrum_x_from_simai():
    fabric = fabric_of("Spectrum-X_128g_8gps_100Gbps_A100.txt")
    assert (roles(fabric), len(fabric.links)) == ({"host": 16, "leaf": 8, "spine": 64}, 128 + 512)
    assert (labels(fabric, "rail"), len(fabric.skipped)) == (set(range(8)), 16)


def test_a_plan_from_cumulus():
    fabric = fabric_of("cumulus-poc-topology.dot")
    assert (roles(fabric), len(fabric.links)) == ({"host": 9, "leaf": 6, "spine": 2, "core": 1}, 35)
    assert skip_reasons(fabric) == {"part of the management network": 3}


def test_a_test_lab_from_sonic():
    links, devices = (sample(f"topologies/sonic_lab_{name}.csv") for name in ("links", "devices"))
    fabric = load_fabric(links)
    assert (len(fabric.nodes), skip_reasons(fabric)) == (12, {"a self-loop": 17})
    assert Counter(map(fabric.speed_of, fabric.links)) == {40 * 10**9: 34, 10 * 10**9: 43 - 17}
    assert fabric_risk(fabric)["counts"]["islands"] == 3
    hosts = load_fabric({"kind": "import", "file": links, "devices": devices}).hosts
    assert hosts == ["str-acs-serv-01", "vnut-l2snk-tg", "vnut-tg-01"]
