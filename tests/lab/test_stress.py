"""Stress on a live fabric: it does what it says, clears, and leaves every link healthy."""

import time

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial
from testbed.lab.client import open_lab
from tests.lab.wires import output, reaches
from tests.machine import eventually

pytestmark = pytest.mark.live

PAIR = "{kind: rail, hosts: 2, rails: 1, spines: 0, rate: 10Mbit}"


def schedule(plan_of, faults):
    plan = plan_of(topology=PAIR, faults=faults)
    return plan.fabric, plan.trials[0].schedule


def spinning(lab):
    """How many of the stress program's children are running, and not stopped."""
    script = "grep -la 'programs[.]stress' /proc/[0-9]*/cmdline | sed s/cmdline/stat/ | xargs cat"
    processes = [line.split() for line in output(lab, "h0", "sh", "-c", script).splitlines()]
    pids = {fields[0] for fields in processes}
    return sum(fields[2] != "T" for fields in processes if fields[3] in pids)


def test_busy_cores_add_up_and_stop_with_their_faults(plan_of):
    busy = "{{kind: cpu, at: 0s, duration: 1s, cores: {}}}".format
    fabric, (one, two) = schedule(plan_of, f"[{busy(1)}, {busy(2)}]")
    with open_lab(fabric) as lab:
        lab.inject(one)
        lab.inject(two)
        assert spinning(lab) == 3
        lab.heal(one.id)
        eventually(lambda: spinning(lab) == 2)
        lab.heal(two.id)
        eventually(lambda: spinning(lab) == 0)


def test_saturation_fills_only_the_named_link_both_ways_and_then_clears(plan_of):
    fabric, (fault,) = schedule(
        plan_of, '{kind: saturate, at: 0s, duration: 1s, links: "h0:rail0"}'
    )

    def sent_in(seconds):
        before = lab.sent_bytes()
        time.sleep(seconds)
        return {
            n: [b - a for a, b in zip(before[n], sent, strict=True)]
            for n, sent in lab.sent_bytes().items()
        }

    with open_lab(fabric) as lab:
        lab.inject(fault)
        eventually(lambda: min(sent_in(0.3)["h0:rail0"]) > 0.95 * 0.3 * 10e6 / 8)
        assert lab.sent_bytes()["h1:rail0"] == (0, 0)
        assert reaches(lab, "h0", "h1")
        lab.heal(fault.id)
        eventually(lambda: sent_in(0.1)["h0:rail0"] == [0, 0])


@pytest.mark.parametrize(
    ("scope", "fooled"), [("software", ["heartbeat"]), ("node", ["heartbeat", "token"])]
)
def test_a_pause_fools_the_detectors_that_it_stops_and_they_rejoin(plan_of, scope, fooled):
    pause = f"{{kind: pause, at: 100ms, node: leaf0, scope: {scope}, duration: 400ms}}"
    detectors = "[carrier, {kind: heartbeat, interval: 50ms}, token]"
    plan = plan_of(topology=PAIR, workload="none", faults=pause, detectors=detectors, duration="1s")
    journals = [run_trial(plan, trial).events for trial in plan.trials]
    tables = analyse(journals)
    for events in journals:
        views = sorted((e for e in events if e.type == "view"), key=lambda view: view.t_ns)
        assert events[-1].error is None
        assert "down" not in {(view.node, view.link): view.state for view in views}.values()
    trials = tables.trials.set_index("detector")
    assert list(trials.query("false_alarms > 0").index) == fooled
    assert list(trials.query("ghost_down_s > 0").index) == fooled
    assert (trials.ghost_up_s == 0).all()
    assert (trials.missed_faults == 0).all()
    assert set(tables.faults["class"]) == {"stress"}
    assert tables.faults.detected.isna().all()


def test_a_paused_host_stalls_the_job_until_the_last_of_its_pauses_ends(run):
    pause = "{{kind: pause, at: {}ms, node: h0, duration: 400ms}}".format
    faults = run(faults=f"[{pause(100)}, {pause(300)}]", detectors="token", duration="1.2s").faults
    assert faults.outcome[0] == "absorbed"
    assert faults.recovery_ms[0] > 1000 * (faults.onset_s[1] + 0.39 - faults.onset_s[0])


def test_busy_cores_and_full_links_do_not_fool_the_token(run):
    tables = run(workload="none", faults="busy-machine", detectors="token", duration="2.3s")
    (trial,) = tables.trials.itertuples()
    assert (trial.false_alarms, trial.ghost_down_s) == (0, 0)
