"""A live lab records when it falls behind. Here a signal stands in for a busy CPU."""

import time
from contextlib import contextmanager

import pytest

from testbed.lab.client import open_lab
from testbed.node.node import NodeSettings
from tests.lab.meter import Meter
from tests.lab.wires import output
from tests.machine import eventually

pytestmark = pytest.mark.live

PAIR = "{kind: rail, hosts: 2, rails: 1, spines: 0, impair_with: relay}"
AGENTS = "node[.]daemon"


@contextmanager
def stopped(lab, command_line):
    """The lab's /proc shows only its own processes."""
    pids = f"$(grep -la '{command_line}' /proc/[0-9]*/cmdline | cut -d/ -f3)"
    output(lab, "h0", "sh", "-c", f"kill -STOP {pids}")
    yield
    output(lab, "h0", "sh", "-c", f"kill -CONT {pids}")


def next_cost(lab):
    """A count that is taken a while from now, so that every late timer has fired."""
    after_ns = time.monotonic_ns() + 50_000_000
    return eventually(lambda: [e for e in lab.events() if e.type == "cost" and e.t_ns > after_ns])[
        0
    ]


@pytest.mark.parametrize(
    ("detector", "command_line"),
    [
        ("kind: heartbeat", AGENTS),
        ("kind: token, runtime: kernel", AGENTS),
        ("kind: probe, flows: 2", AGENTS),
        ("kind: bird-bfd", "bird[.]conf"),
    ],
)
def test_frames_fall_due_while_a_detector_gets_no_cpu(plan_of, detector, command_line):
    plan = plan_of(topology=PAIR, detectors=f"{{{detector}, name: it, interval: 20ms}}")
    with open_lab(plan.fabric) as lab:
        lab.launch("agents", "testbed.node.daemon", NodeSettings(plan.detectors["it"], "none", 1))
        lab.wait_ready("agents")
        before = next_cost(lab)
        with stopped(lab, command_line):
            time.sleep(0.5)
        after = next_cost(lab)
    sent, due = after.periodic_sent - before.periodic_sent, after.periodic_due - before.periodic_due
    # Four ends, or four flows of probes, owe a frame each in every interval, and 25 went by.
    assert due <= 4 * ((after.t_ns - before.t_ns) / 20e6 + 10)
    assert 0 < sent < due - 4 * 10


def test_no_frames_are_due_from_a_daemon_while_the_campaign_has_paused_its_node(plan_of):
    nodes = ("h0", "h1", "leaf0")
    pauses = [{"kind": "pause", "at": "0s", "node": node, "duration": "1s"} for node in nodes]
    plan = plan_of(topology=PAIR, detectors="{kind: bird-bfd, interval: 20ms}", faults=pauses)
    with open_lab(plan.fabric) as lab:
        settings = NodeSettings(plan.detectors["bird-bfd"], "none", 1)
        lab.launch("agents", "testbed.node.daemon", settings, acts_for_nodes=True)
        lab.wait_ready("agents")
        assert next_cost(lab).periodic_due > 0
        for pause in plan.trials[0].schedule:
            lab.inject(pause)
        assert next_cost(lab).periodic_due == next_cost(lab).periodic_due


def test_the_relay_journals_how_late_it_was_in_a_delay_fault(plan_of):
    plan = plan_of(topology=PAIR, faults='{kind: delay, at: 0s, link: "h0:rail0", delay: 5ms}')
    with open_lab(plan.fabric) as lab:
        meter = Meter(lab)
        lab.inject(plan.trials[0].schedule[0])
        with stopped(lab, "impair[.]relay_program"):
            assert meter.send("h0:rail0", 30, quiet_s=0.12).arrivals == []
        lag = eventually(lambda: [event for event in lab.events() if event.type == "lag"])[0]
    assert lag.delay_ns == 5_000_000
    assert sum(frames for late_us, frames in lag.late_us if late_us >= 100_000) == 30
