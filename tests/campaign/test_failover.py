"""The mesh, the detour and the ledger, live. These assert order and logic, never speed."""

import pandas as pd
import pytest

from testbed.campaign.trial import run_in
from testbed.errors import InputError
from testbed.faults.fault import Fault
from testbed.lab.client import open_lab
from testbed.node.node import NodeSettings
from tests.lab.wires import drop_flooded_frames, output, reaches
from tests.machine import eventually

SMALL_MESH = "{kind: mesh, rows: 2, columns: 2}"


@pytest.mark.live
@pytest.mark.parametrize(
    ("topology", "link", "response", "repaired"),
    [
        ("mesh", "h4--h5", "detour", True),
        ("rail-4x4", "h0:rail1", "detour", True),
        ("two-pods", "leaf0--spine1", "detour", True),
        ("rail-4x4", "h0:rail1", "reroute", False),
    ],
)
def test_with_flooded_frames_dropped_the_ends_detour_alone(
    plan_of, topology, link, response, repaired
):
    fault = {"kind": "fail", "at": "100ms", "link": link, "mode": "silent"}
    settings = {"detectors": "token", "workload": "none", "duration": "700ms", "stream": "1ms"}
    plan = plan_of(topology=topology, faults=fault, responses=response, **settings)
    with open_lab(plan.fabric) as lab:
        drop_flooded_frames(lab, plan.fabric)
        events = run_in(lab, plan, plan.trials[0]).events
    ends = {end.node for end in plan.fabric.port(link).link.ends}
    assert {event.node for event in events if event.type in ("view", "route")} == ends
    (gap,) = (event for event in events if event.type == "gap")
    assert gap.open != repaired, "the link stays dead, so only a detour can end the stream's gap"


@pytest.mark.live
def test_after_overlapping_flaps_a_detour_leaves_every_table_as_it_was(plan_of):
    plan = plan_of(topology="{kind: rail, hosts: 2, rails: 2, pods: 2}")
    names = [link.name for link in plan.fabric.links]

    def tables():
        shown = {
            n: output(lab, n, "ip", "route", "show", "table", "all") for n in plan.fabric.nodes
        }
        return {node: sorted(text.splitlines()) for node, text in shown.items()}

    with open_lab(plan.fabric) as lab:
        settings = NodeSettings(plan.detectors["token"], "detour", seed=1)
        lab.launch("agents", "testbed.node.daemon", settings, acts_for_nodes=True)
        lab.wait_ready("agents")
        before = tables()
        for number in range(100):
            lab.inject(Fault("flap", names[number * 5 % len(names)], id=number))
            if number:
                lab.heal(number - 1)
        eventually(lambda: tables() != before)
        lab.heal(99)
        eventually(lambda: tables() == before)
        assert reaches(lab, "h0", "h1")


@pytest.mark.live
def test_an_all_reduce_crosses_a_mesh_and_outlives_one_of_its_links(run):
    fault = {"kind": "fail", "at": "100ms", "link": "h0--h1", "mode": "silent"}
    tables = run(
        topology="{kind: mesh, rows: 2, columns: 3}",  # h2 reaches h3 through another host
        workload="{kind: allreduce, size: 64KiB, stall_limit: 1s}",
        faults=fault,
        detectors="token",
        responses="[none, detour]",
        duration="1.4s",
    )
    assert list(tables.trials.outcome == "died") == [True, False]
    assert tables.trials.wrong_steps.sum() == 0


@pytest.mark.live
def test_the_ledger_settles_every_doubt_and_its_audit_is_reported(testbed, tmp_path):
    # Half of some thirty cuts fall on a COMMIT, and the detector is slow enough for it to be lost.
    changes = {
        "workload": "{kind: ledger, round: 10ms, patience: 100ms}",
        "faults.0.rate": "25/s",
        "faults.0.until": "1.5s",
        "faults.0.durations": "{self-healing: [150ms, 200ms]}",
        "detectors": "{kind: token, interval: 10ms, hurry: false}",
        "duration": "2.2s",
    }
    settings = [word for key, value in changes.items() for word in ("--set", f"{key}={value}")]
    done = testbed("run", "atomic-transfer", "--out", "results", *settings)
    assert (done.returncode, done.stdout.count("PASS")) == (0, 4), done.stdout + done.stderr
    assert done.stdout.count("  four messages ") == 2
    none, detour = pd.read_csv(tmp_path / "results/trials.csv").itertuples()
    assert none.ledger_settled_rejoin == none.ledger_doubted > 0
    assert detour.ledger_settled_detour > 0
    assert detour.retry_in_doubt < none.retry_in_doubt


@pytest.mark.live
def test_a_failed_host_leaves_items_in_doubt_and_none_lost_or_duplicated(run):
    fault = "{kind: fail, at: 100ms, node: h3}"
    changes = {"topology": SMALL_MESH, "faults": fault, "detectors": "token", "duration": "600ms"}
    (trial,) = run(workload="ledger", responses="detour", **changes).trials.itertuples()
    assert trial.retry_in_doubt >= 3  # one for each neighbour
    assert (trial.ledger_lost, trial.ledger_duplicated, trial.ledger_altered) == (0, 0, 0)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"workload": "ledger"}, "neighbouring hosts: use `topology: mesh`"),
        ({"topology": "{kind: mesh, rate: 100kbit}", "workload": "ledger"}, "need at least 55"),
        ({"workload": "{kind: ledger, patience: 1ms}"}, "at least one round"),
        ({"topology": "{kind: mesh, rows: 22}"}, "66 hosts are past the limit of 64"),
        ({"topology": "mesh", "faults": "{kind: random, rate: 1/s, links: fabric}"}, "no fabric"),
        (
            {"topology": "{kind: rail, hosts: 200}", "workload": "none", "responses": "detour"},
            "past the limit of 640 for detour",
        ),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(plan_of, changes, error):
    with pytest.raises(InputError, match=error):
        plan_of(**{"faults": "none"} | changes)
