"""Each format as its tools write it, and as people save it."""

import io
import json
import re
import zipfile
from datetime import date

import networkx as nx
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.fabric.hostlist import expand
from testbed.spec import limits
from tests.fabric.summaries import FIXTURES, cables, roles, skip_reasons

G = 10**9
PAIR = {
    ("alpha:eth1", "left:eth1", 100 * G),
    ("alpha:eth2", "right:eth1", 100 * G),
    ("beta:eth1", "left:eth2", 100 * G),
    ("beta:eth2", "right:eth2", 100 * G),
    ("left:eth3", "top:eth1", 400 * G),
    ("left:eth4", "top:eth2", 400 * G),
    ("right:eth3", "top:eth3", 400 * G),
}
TEXTS = {path.name: path.read_text() for path in sorted(FIXTURES.iterdir())}
CASES = FIXTURES.with_name("cases")
HEADINGS = "node,port,peer,peer port\n"


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("pair.clab.yml", ["management network", "dummy link", "no cable"]),
        ("pair.dot", ["management network", "placeholder"]),
        ("pair.csv", ["management port", "self-loop"]),
        ("pair.graphml", []),
    ],
)
def test_one_fabric_reads_alike_in_every_format(imported, name, left_out):
    fabric = imported(TEXTS[name])
    assert cables(fabric) == PAIR
    assert roles(fabric) == {"host": 2, "leaf": 2, "spine": 1}
    assert [fabric.nodes[leaf].rail for leaf in ("left", "right")] == [0, 1]
    assert all(why in what for why, what in zip(left_out, fabric.skipped, strict=True))


def test_nothing_in_a_file_is_run(imported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported(TEXTS["pair.clab.yml"] + "x: !!python/object/apply:os.mkdir [made]\n")
    assert list(tmp_path.iterdir()) == []


def test_ibnetdiscover_s_adapters_become_the_ports_of_hosts(imported):
    fabric = imported(TEXTS["pair.ibnet"])
    assert cables(fabric) == {
        ("alpha:mlx5_0", "left:1", 100 * G),
        ("alpha:mlx5_1", "right:1", 100 * G),
        ("beta:HCA-1/1", "left:2", 100 * G),
        ("beta:HCA-1/2", "right:2", 100 * G),
        ("left:3", "S-00000000000000a3:1", 400 * G),
        ("left:4", "S-00000000000000a3:2", 400 * G),
        ("right:3", "S-00000000000000a3:3", 400 * G),
    }
    assert skip_reasons(fabric) == {"an aggregation node": 1}


def test_adapters_that_claim_one_name_are_not_taken_for_one_host(imported):
    text = TEXTS["pair.ibnet"].replace("alpha mlx5_0", "localhost HCA-1")
    hosts = imported(text.replace("alpha mlx5_1", "localhost HCA-1")).hosts
    assert hosts == ["H-00000000000000b1", "H-00000000000000b2", "beta"]


def test_ibnetdiscover_s_list_of_ports_is_read_too(imported):
    text = """\
SW     1  1 0x00a1 4x EDR - CA     2  1 0x00b1 ( 'MF0;ib1:MSB7800/U1' - 'n1 HCA-1' )
SW     1  2 0x00a1 4x SDR                                    'MF0;ib1:MSB7800/U1'
CA     2  1 0x00b1 4x EDR - SW     1  1 0x00a1 ( 'n1 HCA-1' - 'MF0;ib1:MSB7800/U1' )
"""
    assert cables(imported(text)) == {("n1:HCA-1", "ib1:1", 100 * G)}


def line_form(text):
    """Rewrite iblinkinfo's usual output as `--line` prints it."""
    rows, guids = [], {}
    for line in text.splitlines():
        if header := re.fullmatch(r"\w+: (0x\w+ )?(.*):", line):
            switch, description = header.groups()
        else:
            guid, lid, rest = re.fullmatch(r" *(0x\w+ )? *(\d+)(.*)", line).groups()
            guids[lid] = guid or switch
            rows.append(f'{guids[lid]}"{description:>30}" {lid:>6}{rest}\n')
    return re.sub(r"(?<===>  ) *(\d+)", lambda far: guids[far[1]] + far[0], "".join(rows))


def switches_only(text):
    return re.sub(r"CA: .*\n(?: +0x.*\n)+", "", text)


@pytest.mark.parametrize("form", [str, line_form, switches_only])
def test_iblinkinfo_gives_the_cables_that_ibnetdiscover_does(imported, form):
    fabric = imported("root@alpha:~# iblinkinfo\n" + form(TEXTS["pair.iblinkinfo"]))
    assert cables(fabric) == cables(imported(TEXTS["pair.ibnet"]))
    assert skip_reasons(fabric) == {"an aggregation node": 1}


@pytest.mark.parametrize(
    ("name", "nodes", "links"),
    [
        ("segments.dot", {"host": 2, "leaf": 2, "spine": 1}, 4),
        ("air.json", {"host": 2, "leaf": 1}, 2),
        ("netlab.yml", {"host": 2, "leaf": 1}, 2),
        ("iblinkinfo.txt", {"host": 2, "leaf": 1}, 2),
        ("slurm-topology.yaml", {"host": 4, "leaf": 2, "spine": 1}, 6),
    ],
)
def test_a_small_file_of_each_tool_has_its_nodes_and_links(imported, name, nodes, links):
    fabric = imported((CASES / name).read_bytes())
    assert (roles(fabric), len(fabric.links)) == (nodes, links)


AIR = json.loads(TEXTS["pair.air.json"])


@pytest.mark.parametrize(
    "text",
    [
        TEXTS["pair.air.json"],
        json.dumps(AIR["content"], indent="\t"),
        json.dumps(AIR | {"content": json.dumps(AIR["content"])}, separators=(",", ":")),
    ],
    ids=["export", "content alone", "content as a string"],
)
def test_air_s_open_ends_and_management_network_are_left_out(imported, text):
    fabric = imported(text)
    assert {cable[:2] for cable in cables(fabric)} == {cable[:2] for cable in PAIR}
    assert roles(fabric) == {"host": 2, "leaf": 2, "spine": 1}
    assert len(fabric.skipped) == 5


def neighbours(fabric):
    return sorted(tuple(end.node for end in link.ends) for link in fabric.links)


def test_each_of_netlab_s_spellings_gives_its_cable(imported):
    fabric = imported(TEXTS["pair.netlab.yml"])
    assert neighbours(fabric) == neighbours(imported(TEXTS["pair.csv"]))
    named = {str(end) for link in fabric.links for end in set(link.ends) - fabric.invented_ports}
    assert (named, len(fabric.skipped)) == ({"beta:ens5"}, 2)


@pytest.mark.parametrize(
    "text",
    [
        "nodes: [h1, h2, {name: leaf1}]\nlinks: [h1-h2-leaf1]",
        'graph { "bridge-1" [label="10.0.0.0/24"]; {h1 h2 leaf1} -- "bridge-1" }',
    ],
)
def test_a_segment_of_three_ports_needs_a_bridge(imported, text):
    assert [port.neighbour for port in imported(text).ports["bridge-1"]] == ["h1", "h2", "leaf1"]


def test_netlab_s_links_in_both_directions_are_two_cables(imported):
    assert len(imported("nodes: [h1, leaf1]\nlinks: [h1-leaf1, leaf1-h1]").links) == 2


def test_dot_s_record_fields_are_ports_and_its_addresses_are_not(imported):
    text = 'graph { s [shape=record label="s|{<f0> swp7|<f1> swp8}"]; h1:eth3 -- s:f1:n\n'
    fabric = imported(text + 'h2 -- s:f0 [taillabel="10.0.0.1/31"]; s:swp9 -- outbound }')
    assert {cable[:2] for cable in cables(fabric)} == {("h1:eth3", "s:swp8"), ("h2:eth1", "s:swp7")}


TREE = "- topology: NAME\n  tree: {switches: [{switch: s, nodes: 'NAME[1-2]'}]}\n"
BLOCK = "- topology: nvl\n  cluster_default: true\n  block: {blocks: [{block: b, nodes: n1}]}\n"


def test_of_slurm_s_topologies_the_default_tree_is_read_or_else_the_only_one(imported):
    first, second = (TREE.replace("NAME", name) for name in "ab")
    assert imported(f"---\n{first}{second}  cluster_default: true\n").hosts == ["b1", "b2"]
    fabric = imported(BLOCK + first)
    assert fabric.hosts == ["a1", "a2"]
    assert fabric.skipped == ['topology "nvl" (block): "a" is read instead']


def test_simai_s_gpus_become_the_rails_of_hosts(imported):
    fabric = imported(TEXTS["pair.simai"])
    assert [fabric.leaves_of(host) for host in fabric.hosts] == [("sw6", "sw7")] * 2
    assert [link.rate_bps // 10**6 for link in fabric.links] == [20, 20, 20, 20, 80, 80, 80]
    assert skip_reasons(fabric) == {"an NVSwitch, which is inside a host": 2}


def test_hpcc_s_text_is_read_only_as_far_as_its_header_says(imported):
    links = "".join(f"0 {n} 25000000000.0 1000ns 0.000000\n" for n in (1, 2, 3))
    fabric = imported(f"3 1 2\n0\n{links}\nFirst line: total node #, switch node #, link #\n")
    assert cables(fabric) == {("h1:eth1", "sw0:swp1", 25 * G), ("h2:eth1", "sw0:swp2", 25 * G)}
    assert fabric.skipped == ["1 of the links: past the 2 of the header"]


def test_slurm_s_ranges_comments_and_continued_lines(imported):
    fabric = imported(TEXTS["racks.conf"])
    assert fabric.hosts == ["gpu08", "gpu09", "gpu10", "login", "r1n1", "r1n3", "r2n1", "r2n3"]
    assert fabric.leaves_of("login") == ("rack1", "rack2")
    assert fabric.nodes["top"].role == "spine"


def test_scontrol_s_nodes_under_a_spine_are_not_cabled_to_it(imported):
    text = "SwitchName=s0 Level=0 LinkSpeed=1 Nodes=n[1-2]\n"
    text += "SwitchName=s1 Level=1 LinkSpeed=1 Nodes=n[1-2] Switches=s0\n"
    assert len(imported(text).links) == 3


def test_graphml_from_networkx_keeps_parallel_cables(imported):
    graph = nx.MultiGraph([("a", "s"), ("b", "s"), ("b", "s")])
    fabric = imported("\n".join(nx.generate_graphml(graph)))
    assert [link.name for link in fabric.links] == ["a:eth1", "b:eth1", "b:eth2"]


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("graph { s -- {a b c} }", 3),
        ("graph { a -- s -- b; a -- s }", 3),
        ("strict graph { a -- s -- b; s -- a }", 2),
        ("digraph { a -> s -> a; b -> s -> b }", 2),
        ("graph { a -- s -- b; a -- b [style=invis] }", 2),
    ],
)
def test_dot_without_ports_has_the_edges_that_graphviz_would_draw(imported, text, links):
    assert len(imported(text).links) == links


@pytest.mark.parametrize(
    "table",
    [
        "StartDevice,StartPort,EndDevice,EndPort\nh1,p1,s1,p2",
        "Hostname,Interface,Neighbor,Neighbor Interface\nh1,p1,s1,p2\ns1,p2,h1,p1",
        "Peer Port,Peer,Local Port,Device\np2,s1,p1,h1",
        "side_a_device,side_a_type,side_a_name,side_b_device,side_b_name\nh1,interface,p1,s1,p2",
        "ID,Device A,Termination A,Device B,Termination B\n7,h1,p1,s1,p2",
        "Source,,,Destination,,\nRack,Name,HCA/Port,Rack,Name,Port\nr1,h1,p1,r2,s1,p2",
        "Src Rack,Src Host,Src Port,Port Type,Dst Switch,Dst Port\nr1,h1,p1,QSFP,s1,p2",
        "A End Device,A End Port,B End Device,B End Port\nh1,p1,s1,p2",
        "Host,Host Port,Switch,Switch Port\nh1,p1,s1,p2",
        "node1|port1|node2|port2\nh1|p1|s1|p2",
        "From\tTo\nh1:p1\ts1:p2",
        "Host | Interface | Remote Host | Remote Port\nh1 | p1 | s1 | p2",
        'sep=;\nCabling, hall 2\n\n;;;\nNODE ; Port;PEER;peer_port\n h1 ;"p1";s1;p2\nH1;P1;S1;P2',
    ],
)
def test_a_table_may_have_any_of_the_usual_headings(imported, table):
    assert [tuple(map(str, link.ends)) for link in imported(table).links] == [("h1:p1", "s1:p2")]


def test_unusual_headings_can_be_named(imported):
    fabric = imported("von,vp,nach,np\nh1,p1,leaf1,p2", columns=["Von", "vp", "nach", "np"])
    assert fabric.links[0].name == "h1:p1"


def test_a_workbook_gives_the_cables_of_all_its_sheets(imported):
    headings, *rows = (line.split(",") for line in TEXTS["pair.csv"].splitlines())
    rows = [[*row[:-1], float(row[-1])] for row in rows]
    titled = [["Hall 2"], [], headings, *rows[:4]]
    fabric = imported(workbook(Notes=[["draft"]], Hosts=titled, Trunks=[headings, *rows[4:]]))
    assert cables(fabric) == PAIR
    assert 'sheet "Notes": no headings for cables' in fabric.skipped


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(imported, name, encoding):
    saved = (TEXTS[name].replace("\n", " \r\n") + "\r\n").encode(encoding)
    assert cables(imported(saved)) == cables(imported(TEXTS[name]))


@pytest.mark.parametrize("name", sorted(TEXTS.keys() - {"pair.csv"}))
def test_a_file_pasted_with_its_prompt_and_a_code_fence_reads_like_a_clean_one(imported, name):
    pasted = f"```text\n\x1b[32mme@desk\x1b[0m:~$ cat {name}\n{TEXTS[name]}```\n"
    assert cables(imported(pasted)) == cables(imported(TEXTS[name]))


def zip_bomb():
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(limits.UNPACKED_BYTES + 1))
    return saved.getvalue()


CLAB = "topology:\n  nodes: {a: , b: }\n  links:\n"
ENTITY_BOMB = "".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9}]\n" for n in range(1, 12))
REFUSALS = [
    (HEADINGS + "h1,a,s,1\nh2,a,s,1", ':3: port "s:1" is used twice: line 2 cables it to "h1:a"'),
    (HEADINGS + "h1,a,s,1\nh2,a,s", ":3: the row is cut short"),
    (HEADINGS + "h1,a,s,1\n,b,s,2", ":3: a node or a port is blank"),
    (HEADINGS + 'h1,a,s,"1\nh2,a,s,2\n', ":2: a quote is never closed"),
    (HEADINGS + "h1,a,s\x1b[2J,1", ':2: "s\\x1b[2J" is not a name'),
    (HEADINGS, "it has no cables"),
    ("a node,a host,a port,z node,z port\n", ':1: "a node" and "a host" are ambiguous'),
    ("from,to,speed\na:1,b:1,100G\nb:1,a:1,40G", ":3: line 2 gives b:1 to a:1 another speed"),
    ("from,to,speed\na:1,b:1,fast", ':2: "fast" is not a link speed'),
    ("from,to,speed\nh1,s,400G\nh2,s,1k", "do not fit a lab's 100kbit to 10Gbit"),
    (TEXTS["pair.csv"].replace("A-Node Name", "Rack"), "no row has headings"),
    ("name,price\nbolt,3", "no row has headings such as"),
    (lambda: workbook(S=[["from", "to"], ["a", date(2026, 1, 2)]]), "[S]:2: the spreadsheet has"),
    (lambda: workbook(S=[["from", "to"]])[:-30], "not a whole workbook"),
    (lambda: HEADINGS + "\n" * limits.CABLING_LINES, "longer than the limit"),
    (zip_bomb, "unpacks to more than the limit"),
    (CLAB + "  - endpoints: [a:e1, c:e1]", ':4: there is no node "c"'),
    (CLAB + "  - endpoints: [a:e1]", ":4: a link needs two endpoints"),
    (CLAB + '  - endpoints: ["a:e1", "b', ":4: not valid YAML"),
    (CLAB + "{{- range $i := seq 1 4 }}", ":4: this is a Go template"),
    (CLAB + "k0: &k0 x\n" + ENTITY_BOMB, "expands to more than the limit"),
    ("graph {\n a -- b\n", ":3: the file is cut short"),
    ('graph {\n a -- "b\n}', ":2: a string or a comment is never closed"),
    ("graph { a -- b }\ngraph { c -- d }", ":2: expected the end of the file"),
    ("strict graph { {N} -- {N} }".replace("N", " ".join(map(str, range(400)))), "50,000 links"),
    ("graph " + "{" * 5000, "nested deeper than the limit"),
    (TEXTS["pair.graphml"][:-30], "not valid XML, or cut short"),
    ('<!DOCTYPE g [\n<!ENTITY a "b">]>\n<graphml>&a;</graphml>', ":2: it declares entities"),
    ('<graphml>\n<edge source="a" target="b"/></graphml>', ':2: the edge\'s source "a" is not'),
    (TEXTS["pair.ibnet"].rpartition("Ca\t")[0], ":14: port H-00000000000000c1:1, at the far end"),
    (TEXTS["pair.ibnet"].replace('[2]\t"H', '[1]\t"H'), ":11: port S-00000000000000a1:1 is used"),
    (TEXTS["pair.simai"].rpartition("7 8")[0], ":12: the header promises 11 links"),
    ("3 1 1\n0\n0 9 1Gbps 1us 0", ":3: node 9 is past the header's 3 nodes"),
    ("999999999999 1 1\n0\n", ":1: past the limit"),
    ("SwitchName=s Nodes=n[1-999999999999]", "past the limit of 50,000 names"),
    ("SwitchName=s Nodes=n[1-999]x[1-999]", "past the limit of 50,000 names"),
    ("SwitchName=s Nodes=n[1-", ':1: "n[1-" has a bracket without its partner'),
    ("SwitchName=s Switches=t", ':1: no line defines the switch "t"'),
    ("BlockName=b1 Nodes=n[1-4]", ":1: topology/block has no cables"),
    (BLOCK, 'has "nvl" (block); only a tree has cables'),
    (TREE + TREE, "none is the cluster_default"),
    (TREE.replace("nodes", "node"), ':2: unknown key "node"; did you mean "nodes"?'),
    (HEADINGS + "h1,a,s,1\nh2,a,n/a,n/a", ':3: "n/a" is not a device or a port'),
    (HEADINGS + "h1,a,s,1\n#REF!,a,s,2", ':3: "#REF!" is not a device or a port'),
    (HEADINGS + "h1,a,s,1\nh2,-,s,2", ':3: "-" is not a device or a port'),
    ('graph { h1:"TBD" -- s:1 }', ':1: "TBD" is not a device or a port'),
    ("from,to,speed\na:1,b:1,TBD", ':2: "TBD" is not a link speed'),
    ("from,to,speed\na:1,b:1,n/a", ':2: "n/a" is not a link speed'),
    (HEADINGS + 'h1,"eth1, eth2",s,1', ':2: "eth1, eth2" is several ports'),
    (HEADINGS + "h1,a,s,1\npeer port,peer,port,node\n2,s,a,h2", ":3: a second table"),
    (CLAB + "  - {type: vet, endpoint: {node: a}}", ":4: a link needs two endpoints"),
    (CLAB + "  - endpoints: [a:e1, b:$PORT]", ':4: "b:$PORT" has a variable'),
    (TEXTS["pair.air.json"].replace('"outbound"', '"out"'), ':25: "[{"node": "top", "interface'),
    (TEXTS["pair.air.json"].replace('"node": "beta"', '"node": "bet"'), ":18: there is no node"),
    (TEXTS["pair.iblinkinfo"].rpartition("CA: ")[0], ':7: port 1 of "beta HCA-1", at the far end'),
    (TEXTS["pair.iblinkinfo"][:-20], ":25: the far end of this port cannot be read"),
    (TEXTS["pair.iblinkinfo"][:-60], '25.78125 Gbps Acti" is cut short'),
    (TEXTS["pair.iblinkinfo"].replace("106.25", "400"), ":4: 400 Gbps is not the rate of"),
    ("nodes: [a, b]\nlinks:\n- a:\n  c:", ':3: a link names "c", which is no node'),
    ("plugin: [fabric]\nfabric.leafs: 4", 'plugin "fabric" needs netlab to expand it'),
    ("components: {pod: {nodes: [a]}}\nnodes: {p: {include: pod}}", '"components" needs netlab'),
]


@pytest.mark.parametrize(("content", "says"), REFUSALS, ids=[says for _, says in REFUSALS])
def test_a_bad_file_is_refused_with_its_line_and_the_cause(imported, content, says):
    with pytest.raises(InputError) as refusal:
        imported(content() if callable(content) else content)
    assert says in str(refusal.value)


OTHER_FILES = {
    "a log": "Mar  3 10:00:00 leaf1 Ebra: %LINEPROTO-5-UPDOWN: Interface Ethernet1, changed state",
    "a reading of optics": "\tIdentifier : 0x11 (QSFP28)\n\tLaser bias current : 6.7 mA",
    "a Kubernetes manifest": "apiVersion: v1\nkind: Pod\nspec:\n  endpoints: [a]\n  topology: x",
    "an Ansible playbook": "- hosts: leaves\n  tasks: []",
    "an Ansible inventory": "all:\n  hosts: {leaf1: }",
    "a GNS3 project": '{"project_id": "7", "topology": {"nodes": [], "links": []}}',
    "NetBox JSON": '{"count": 1, "next": null, "results": [{"id": 1}]}',
    "node-link JSON": '{"directed": false, "nodes": [{"id": 1}], "links": []}',
    "ibstat": "CA 'mlx5_0'\n\tCA type: MT4129\n\tNumber of ports: 1",
    "nvidia-smi topo": "\t\x1b[4mGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tNV18\t0-55",
    "LLDP output": '{"lldp": {"interface": []}}',
    "slurm.conf": "ClusterName=a\nNodeName=gpu[1-2] CPUs=8",
    "YAML or JSON": "colour: red\nsize: 3",
}


@pytest.mark.parametrize("seems", OTHER_FILES)
def test_a_refusal_names_what_the_file_seems_to_be(imported, seems):
    with pytest.raises(InputError, match=seems) as refusal:
        imported(OTHER_FILES[seems])
    assert "is missing" not in str(refusal.value)


def test_our_own_yaml_keeps_its_own_errors(imported):
    with pytest.raises(InputError, match='the key "kind" is missing'):
        imported("hosts: 8\nrails: 2")


@pytest.mark.parametrize("name", TEXTS)
@settings(max_examples=25)
@given(data=st.data())
def test_a_damaged_file_gives_a_sound_fabric_or_a_message(imported, name, data):
    text = TEXTS[name]
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.sampled_from([0, 1, 7, 60, len(text)]))
    noise = data.draw(st.text('"[]{}<>:,;=-#\\\n 0a\0²', max_size=3))
    try:
        fabric = imported(text[:start] + noise + text[end:])
    except InputError as error:
        message = str(error)
    else:
        message = None
        assert all(fabric.port(link.name).link is link for link in fabric.links)
        assert all(fabric.ports.values())
    assert message is None or "plan" in message


@pytest.mark.parametrize(
    "name",
    ["pair.air.json", "pair.dot", "pair.graphml", "pair.iblinkinfo", "pair.ibnet", "pair.simai"],
)
def test_a_format_that_shows_truncation_is_never_read_in_part(imported, name):
    lines = TEXTS[name].splitlines(keepends=True)
    for kept in range(1, len(lines)):
        with pytest.raises(InputError):
            imported("".join(lines[:kept]))


@given(
    st.lists(st.tuples(st.integers(0, 120), st.integers(0, 9)), min_size=1, max_size=4),
    st.integers(1, 4),
)
@settings(max_examples=40)
def test_a_hostlist_gives_every_number_of_its_ranges_padded_as_written(spans, width):
    ranges = ",".join(f"{first:0{width}}-{first + more:0{width}}" for first, more in spans)
    numbers = [first + n for first, more in spans for n in range(more + 1)]
    assert expand(f"a,n[{ranges}]-ib") == ["a", *(f"n{n:0{width}}-ib" for n in numbers)]
