"""The verbs that build nothing."""

import json

import pytest


def test_init_writes_a_copy_that_plans_and_never_overwrites_it(testbed, tmp_path):
    assert testbed("init", "demo").stdout == "demo.yaml\n"
    assert testbed("plan", "demo.yaml").stdout == testbed("plan", "demo").stdout
    (tmp_path / "demo.yaml").write_text("mine")
    assert testbed("init", "demo").returncode == 2
    assert (tmp_path / "demo.yaml").read_text() == "mine"


def test_a_folder_named_after_a_library_entry_does_not_hide_it(testbed, tmp_path):
    (tmp_path / "demo").mkdir()
    assert testbed("plan", "demo").stdout.startswith("demo: 16 trials, about ")


def test_plan_shows_the_schedule_that_the_seed_fixes(testbed):
    plan = json.loads(testbed("plan", "production", "--json").stdout)
    assert plan == json.loads(testbed("plan", "production", "--json").stdout)
    assert (len(plan["trials"]), len(plan["schedules"])) == (12, 3)
    assert plan["estimated_s"] > 12 * 60


def test_list_describes_each_entry_within_100_columns(testbed):
    assert max(map(len, testbed("list").stdout.splitlines())) <= 100
    sections = json.loads(testbed("list", "--json").stdout)
    names = [entry["name"] for entry in sections["workloads"]]
    assert names == ["gloo", "ledger", "mpi", "ring", "roce", "training", "two-jobs"]


def test_topo_show_counts_nodes_links_and_roles(testbed):
    shown = json.loads(testbed("topo", "show", "two-pods", "--set", "hosts=6", "--json").stdout)
    assert (shown["nodes"], shown["links"], shown["skipped"]) == (16, 40, [])
    assert shown["roles"] == {"host": 6, "leaf": 8, "spine": 2}
    assert "4 hosts, 4 leaves, 2 spines" in testbed("topo", "show", "rail-4x4").stdout


def test_schema_is_json(testbed):
    assert json.loads(testbed("schema").stdout)["required"] == ["topology", "detectors", "duration"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["run", "dmeo"], 'did you mean "demo"?'),
        (["run", "empty.yaml"], "empty.yaml:1: the file is empty"),
        (["run", "."], "cannot be read"),
        (["run", "demo", "--set", "duration=100ms"], "not before the end of the trial"),
        (["run", "demo", "--set", "workload.size=256"], "256 needs a unit"),
        (["run", "demo", "--backend", "vm"], "netns"),
        (["init", "rail4x4"], 'did you mean "rail-4x4"?'),
        (["topo", "show", "{kind: rail, rails: 0}"], "rails: must be at least 1"),
        (["report", "nowhere"], "nowhere holds no results"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_writes_nothing(testbed, write, arguments, says):
    empty = write("", "empty.yaml")
    done = testbed(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert says in done.stderr
    assert list(empty.parent.iterdir()) == [empty]
