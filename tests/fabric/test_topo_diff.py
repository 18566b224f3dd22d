"""`testbed topo diff`: the plan against what was seen."""

import json
import random

import pytest
from click.testing import CliRunner

from testbed.api import InputError, export_fabric, load_fabric
from testbed.cli.topo import command
from tests.fabric.lldp_tables import TRANSCRIPT, eos, ios
from tests.fabric.summaries import FIXTURES

PLAN = """From,To
gpu1:ens1,leaf1:Ethernet1
gpu2:ens1,leaf1:Ethernet2
gpu1:ens2,leaf2:swp1
gpu2:ens2,leaf2:swp2
leaf1:Ethernet49/1,spine1:Ethernet1/1
leaf1:Ethernet50/1,spine2:Ethernet0
leaf2:swp31,spine1:Ethernet1/2
leaf2:swp32,spine2:Ethernet8
leaf1:Management1,oob1:swp7
"""
KINDS = ("miswired", "missing", "unplanned", "not_judged")


@pytest.fixture
def diff(tmp_path):
    def diff(plan, *, as_json=True, **seen):
        for name, text in {"plan": plan, **seen}.items():
            (tmp_path / name).write_text(text)
        arguments = ["diff", *(str(tmp_path / name) for name in ("plan", *seen))]
        result = CliRunner().invoke(
            command, arguments + ["--json"] * as_json, catch_exceptions=False
        )
        return result.exit_code, json.loads(result.stdout) if as_json else result.stdout

    return diff


def findings(report):
    return {kind: report[kind] for kind in KINDS if report[kind]}


def test_other_spellings_and_management_cables_are_no_difference(diff):
    status, report = diff(PLAN + "leaf2:eth0,outofband:swp8\n", seen=TRANSCRIPT)
    assert (status, report["as_planned"], findings(report)) == (0, 8, {})
    assert report["not_observed"] == ["gpu2", "outofband"]


def test_a_cable_that_two_files_show_is_one_cable(diff):
    status, report = diff(PLAN, lldp=TRANSCRIPT, table=PLAN)
    assert (status, report["as_planned"], report["not_observed"]) == (0, 8, [])


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
def test_no_file_differs_from_itself(diff, name):
    text = (FIXTURES / name).read_text()
    status, report = diff(text, seen=text)
    assert (status, findings(report)) == (0, {})
    assert report["as_planned"] >= len(load_fabric(FIXTURES / name).links)


def test_a_swap_a_missing_cable_and_an_unplanned_one(diff):
    rows = [("Et1", "gpu2", "0200.0000.0201"), ("Et2", "gpu1", "0200.0000.0101")]
    rows += [("Et3", "gpu9", "ens1"), ("Et49/1", "spine1", "Eth1/1")]
    status, text = diff(PLAN, as_json=False, leaf1=eos(*rows))
    assert status == 1
    assert text.startswith(
        "1 cable as planned, 2 miswired, 1 missing, 1 not in the plan, 4 not judged\n\n"
        "miswired:\n"
        "  leaf1:Ethernet1 leads to gpu2, not gpu1 (swapped with leaf1:Ethernet2)\n"
        "  leaf1:Ethernet2 leads to gpu1, not gpu2 (swapped with leaf1:Ethernet1)\n\n"
        "missing:\n  leaf1:Ethernet50/1 to spine2:Ethernet0\n\n"
        "not in the plan:\n  leaf1:Et3 to gpu9:ens1\n\n"
        "not observed, so judged only by what their neighbours saw:\n"
        "  gpu1 gpu2 leaf2 spine1 spine2\n"
    )


@pytest.mark.parametrize("narrowed", ["Ethernet1", "| exclude spine"])
def test_a_table_of_only_some_ports_shows_nothing_to_be_missing(diff, narrowed):
    seen = f"leaf2#\n{eos()}leaf1#show lldp neighbors {narrowed}\n{eos(('Et1', 'gpu1', 'ens1'))}"
    _, report = diff(PLAN, seen=seen)
    assert (report["as_planned"], len(report["missing"]), len(report["not_judged"])) == (1, 4, 3)
    assert all("leaf2" in a + b for a, b in report["missing"])


def test_a_cable_in_the_wrong_port_of_the_right_switch(diff):
    status, report = diff(PLAN.replace("leaf2:swp2", "leaf2:swp3"), seen=TRANSCRIPT)
    moved = {"port": "gpu2:ens2", "planned": "leaf2:swp3", "seen": "leaf2:swp2"}
    assert (status, findings(report)) == (1, {"miswired": [moved | {"swapped_with": None}]})


def test_ports_that_the_import_numbered_are_never_compared(diff):
    plan = "SwitchName=leaf1 Nodes=gpu[1-2]\nSwitchName=leaf2 Nodes=gpu3\n"
    seen = "From,To\ngpu1:eth1,leaf1:swp2\ngpu2:eth1,leaf1:swp1\ngpu3:eth1,leaf2:swp1\n"
    assert diff(plan, seen=seen)[0] == 0
    status, report = diff(plan, seen=seen.replace("leaf1:swp1", "leaf2:swp2"))
    moved = {"port": "gpu2", "planned": "leaf1", "seen": "leaf2", "swapped_with": None}
    assert (status, findings(report)) == (1, {"miswired": [moved]})


def test_a_neighbour_that_cannot_be_identified_is_not_judged(diff):
    plan = "From,To\n" + "".join(f"hall-two-row-nine-gpu{n}:e1,leaf1:Gi{n}\n" for n in (1, 2))
    rows = [("Gi1", "hall-two-row-nine-gpu1", "e1"), ("Gi2", "0200.0000.0001", "0200.0000.0001")]
    status, report = diff(plan, leaf1=ios(*rows))
    assert (status, list(findings(report)), len(report["not_judged"])) == (4, ["not_judged"], 2)


def test_iblinkinfo_against_ibnetdiscover_and_one_switch_of_it(diff):
    plan, seen = ((FIXTURES / name).read_text() for name in ("pair.ibnet", "pair.iblinkinfo"))
    status, report = diff(plan, seen=seen)
    assert (status, report["as_planned"], report["not_observed"]) == (0, 7, [])
    one_switch = seen[seen.index("Switch: 0x00000000000000a2") : seen.index("CA: alpha mlx5_1")]
    status, report = diff(plan, seen=one_switch.replace("alpha mlx5_1", "gamma mlx5_1"))
    assert (status, [it["seen"] for it in report["miswired"]]) == (1, ["gamma:mlx5_1"])
    assert report["missing"] == report["unplanned"] == []


def test_another_fabric_s_tables_are_refused(diff):
    with pytest.raises(InputError, match="no device that was observed is in the plan"):
        diff(PLAN, lldp="tor9#\n" + eos(("Et1", "gpu1", "ens1")))


@pytest.mark.parametrize("seed", range(5))
def test_every_random_swap_is_found_and_nothing_else(diff, seed):
    fabric = load_fabric({"kind": "rail", "hosts": 8, "pods": 2})
    cables = [list(map(str, link.ends)) for link in fabric.links if fabric.is_access(link)]
    random.Random(seed).shuffle(cables)
    swaps = [(cables[n], cables[n + 1]) for n in (0, 2, 4)]
    for first, second in swaps:
        first[1], second[1] = second[1], first[1]
    cables += [list(map(str, link.ends)) for link in fabric.links if not fabric.is_access(link)]
    seen = "From,To\n" + "".join(f"{a},{b}\n" for a, b in cables)
    _, report = diff(export_fabric(fabric, "dot"), seen=seen)
    assert list(findings(report)) == ["miswired"]
    assert {frozenset((it["port"], it["swapped_with"])) for it in report["miswired"]} == {
        frozenset((first[0], second[0])) for first, second in swaps
    }
