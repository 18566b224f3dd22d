import csv
import io
import json
import re
import subprocess
from xml.etree import ElementTree

import jsonschema
import networkx as nx
import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.api import InputError, draw_fabric, export_fabric, load_fabric
from testbed.cli.topo import command
from testbed.fabric.exporters import EXPORTERS
from testbed.fabric.graph import Cabling, End, Fabric, Node
from tests.fabric.clusters import DESIGNS
from tests.fabric.summaries import FIXTURES, cables
from tests.samples import sample

SVG = "{http://www.w3.org/2000/svg}"
TOPOLOGIES = ["leaf-spine-4", "dual-tor", "two-planes", "mesh-3x3", "three-tiers"]


def star(host, port, leaf):
    nodes = [Node(host, "host"), Node("h2", "host"), Node(leaf, "leaf")]
    plan = [(End(host, port), End(leaf, port)), (End("h2", "p"), End(leaf, "up"))]
    return Fabric(nodes, [Cabling(a, b, 10**7) for a, b in plan])


@pytest.mark.parametrize("form", EXPORTERS)
@pytest.mark.parametrize("topology", [*TOPOLOGIES, FIXTURES / "pair.ibnet"])
def test_an_export_imports_as_the_same_fabric(imported, topology, form):
    original = load_fabric(topology)
    fabric = imported(export_fabric(original, form))
    assert (fabric.nodes, cables(fabric)) == (original.nodes, cables(original))
    assert {k.name: k.rate_bps for k in fabric.links} == {
        k.name: k.rate_bps for k in original.links
    }
    assert list(map(fabric.leaves_of, fabric.hosts)) == list(map(original.leaves_of, fabric.hosts))
    assert (fabric.ports_per_nic, fabric.skipped) == (original.ports_per_nic, [])


ODD = st.text("\"'\\<>&{}[]$#=+@,;|-/* é0", max_size=6)


@pytest.mark.parametrize("form", EXPORTERS)
@settings(max_examples=30)
@given(ODD, ODD, ODD)
def test_any_names_survive_the_round_trip(imported, form, host, port, leaf):
    names = (f"{host}x{port}", f"{port}y:{leaf}", f"{leaf}z{host}")
    original = star(*(" ".join(name.split()) for name in names))
    assert cables(imported(export_fabric(original, form))) == cables(original)


@pytest.mark.parametrize("form", EXPORTERS)
@pytest.mark.parametrize(
    ("design", "networks"),
    [
        ("two stripes, a front end and storage", None),
        ("planes with a shared core", None),
        ("one fast port, and two slow ones", {"fe-*": "back-end", "be-*": "tenant"}),
        ("rail-only, and an MLAG pair", {"*": "back-end"}),
    ],
)
def test_an_export_keeps_every_network_and_the_user_s_choice(imported, design, networks, form):
    original = imported(DESIGNS[design]().table(), networks=networks)
    fabric = imported(export_fabric(original, form))
    assert (fabric.nodes, cables(fabric)) == (original.nodes, cables(original))
    assert fabric.other_networks == original.other_networks


def test_a_slice_is_exported_without_the_other_networks(imported):
    part = imported(DESIGNS["two planes"]().table(), slice=2)
    assert imported(export_fabric(part, "csv")).nodes == part.nodes
    assert "fe-" not in export_fabric(part, "csv")


AWKWARD = ["et-0/0/1:3", "Ethernet 1/1", "n", "eth0", "7", 'a"b', "c\\", "<&amp;>", "${X}", "é|{}"]


@pytest.fixture(scope="module")
def fabrics(imported):
    """Generated fabrics, imported ones, and one with names that each tool could trip on."""
    hosts = [Node(name.replace(":", " "), "host") for name in [*AWKWARD, "host", "x" * 70]]
    plan = [
        Cabling(End(host.name, port), End("graph", f"{port}{n or ''}"), 10**7)
        for n, host in enumerate(hosts)
        for port in AWKWARD[n % 2 :: 2]
    ]
    files = (FIXTURES / name for name in ("pair.ibnet", "front-and-back.clab.yml"))
    return [
        *map(load_fabric, ["dual-tor", "mesh-3x3", "three-tiers", *files]),
        imported(DESIGNS["rail-only, and a slow switch"]().table()),
        Fabric([*hosts, Node("graph", "leaf")], plan),
    ]


def test_containerlab_s_schema_accepts_the_export(fabrics):
    schema = json.loads(sample("schemas/clab.schema.json").read_text())
    validator = jsonschema.Draft7Validator(schema)
    for text in (export_fabric(fabric, "containerlab") for fabric in fabrics):
        validator.validate(yaml.safe_load(text))
    assert not validator.is_valid(yaml.safe_load(text.replace("vars:", "labels:")))


def test_the_export_has_only_keys_and_values_that_containerlab_s_schema_allows(fabrics):
    for lab in (yaml.safe_load(export_fabric(fabric, "containerlab")) for fabric in fabrics):
        assert lab.keys() == {"name", "topology"}
        assert isinstance(lab["name"], str)
        topology = lab["topology"]
        assert {"nodes", "links"} <= topology.keys() <= {"nodes", "links", "defaults"}
        for own in topology["nodes"].values():
            node = topology.get("defaults", {}) | own
            assert node.keys() <= {"kind", "image", "group", "labels"}
            assert (node["kind"], type(node["image"])) == ("linux", str)
            assert {type(value) for value in node["labels"].values()} <= {str, int}
        for link in topology["links"]:
            assert link.keys() <= {"endpoints", "mtu", "vars"}
            assert isinstance(link.get("vars", {}), dict)
            assert len(set(link["endpoints"])) == 2
            assert all(re.fullmatch(r"\S+:\S+", end) for end in link["endpoints"])


def test_graphviz_draws_every_cable_with_no_warning(fabrics):
    for fabric in fabrics:
        text = export_fabric(fabric, "dot").encode()
        done = subprocess.run(["dot", "-Tsvg"], input=text, capture_output=True, check=True)
        others = sum(len(network.cables) for network in fabric.other_networks)
        assert done.stderr.decode() == ""
        assert done.stdout.count(b'class="edge"') == len(fabric.links) + others


def test_names_stay_text_in_every_tool():
    fabric = star("=cmd|calc", "@SUM(1)", "<script>${HOME}{{x}}")
    rows = list(csv.reader(io.StringIO(export_fabric(fabric, "csv"))))
    assert rows[1][:2] == ["'=cmd|calc", "'@SUM(1)"]
    lab = export_fabric(fabric, "containerlab")
    assert "$" not in lab
    assert "{{" not in lab
    assert yaml.safe_load(lab)["topology"]["links"][0]["endpoints"] == ["node1:eth1", "node2:eth1"]
    picture = ElementTree.fromstring(draw_fabric(fabric))
    assert "<script>${HOME}{{x}}" in [text.text for text in picture.iter(f"{SVG}text")]


def test_networkx_reads_the_graphml():
    graph = nx.parse_graphml(export_fabric(FIXTURES / "pair.csv", "graphml"))
    assert graph.nodes["right"] == {"role": "leaf", "pod": 0, "rail": 1}
    assert [edge["speed_bps"] for edge in graph["left"]["top"].values()] == [400 * 10**9] * 2


@pytest.mark.parametrize("topology", ["three-tiers", "mesh-3x3"])
def test_a_drawing_has_every_node_in_its_own_place_and_every_cable(topology):
    fabric = load_fabric(topology)
    picture = ElementTree.fromstring(draw_fabric(fabric))
    assert len({node.get("transform") for node in picture.iter(f"{SVG}g")}) == len(fabric.nodes)
    assert sum(path.get("d").count("M") for path in picture.iter(f"{SVG}path")) == len(fabric.links)


def test_the_commands_write_a_file_once_and_read_it_back(tmp_path, monkeypatch):
    def topo(*arguments):
        runner = CliRunner(catch_exceptions=False)
        return runner.invoke(command, list(map(str, arguments))).stdout

    monkeypatch.chdir(tmp_path)
    topo("export", FIXTURES / "pair.dot", "-o", "pair.csv")
    with pytest.raises(InputError, match="exists; add --force"):
        topo("export", "rail", "-o", "pair.csv")
    shown = json.loads(topo("show", "pair.csv", "--json"))
    assert (shown["nodes"], shown["links"], shown["scale"]) == (5, 7, 5000)
    assert "scale 1:5,000" in topo("show", "pair.csv")
    topo("export", "rail", "-o", "pair.csv", "--force")
    assert "Cables: 24." in json.loads(topo("draw", "pair.csv", "--json"))["text"]
