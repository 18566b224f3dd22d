"""The engines, for real, under the same faults. test_roce.py has what is particular to RoCE."""

import re

import pytest

from testbed.campaign.trial import run_in
from testbed.errors import MachineError
from testbed.jobs.settings import JobSettings
from testbed.lab.client import open_lab
from testbed.spec.engines import ENGINES
from testbed.transport.tcp import Tcp
from tests.lab.wires import ask, output, signal_node
from tests.machine import eventually

pytestmark = pytest.mark.live
on_every_engine = pytest.mark.parametrize("engine", ENGINES)
OVER_TCP = [name for name, engine in ENGINES.items() if engine.transport == "TCP"]

NIC_DIES = '{kind: fail, at: 100ms, link: "h1:rail0", mode: silent}'


@on_every_engine
def test_a_job_fills_every_rail_evenly_and_leaves_the_spines_alone(plan_of, engine):
    workload = f"{{kind: allreduce, engine: {engine}, stall_limit: 3s}}"
    plan = plan_of(workload=workload, faults="none", detectors="none", duration="500ms")
    with open_lab(plan.fabric) as lab:
        events = run_in(lab, plan, plan.trials[0]).events
        sent = lab.sent_bytes()
    steps = [event for event in events if event.type == "step"]
    assert all(step.ok for step in steps)
    ring_bytes = len(steps) / 4 * 2 * 3 / 4 * 256 * 1024 / 4
    for link in plan.fabric.links:
        if plan.fabric.is_access(link):
            assert sent[link.name] == pytest.approx((ring_bytes, ring_bytes), rel=0.2)
        else:
            assert sum(sent[link.name]) < ring_bytes / 100


def all_engines(stall_limit):
    """A job on each engine that uses TCP, side by side."""
    job = f"{{0}}: {{{{engine: {{0}}, size: 64KiB, stall_limit: {stall_limit}}}}}".format
    return f"{{kind: shared, jobs: {{{', '.join(map(job, OVER_TCP))}}}}}"


def test_unaided_a_job_stalls_under_a_third_of_stall_limit_and_dies_over_it(run):
    flap = '{{kind: flap, at: 100ms, link: "h1:rail0", duration: {}, mode: {}}}'.format
    scenarios = f"{{short: {flap('600ms', 'silent')}, long: {flap('2.3s', 'carrier')}}}"
    changes = {"workload": all_engines("2s"), "responses": "none"}
    tables = run(scenarios=scenarios, detectors="token", duration="2.6s", **changes)
    short = tables.faults.query("scenario == 'short'")
    assert list(tables.faults.outcome) == ["absorbed"] * 3 + ["died"] * 3
    assert list(tables.faults["class"]) == ["self-healing"] * 3 + ["disruptive"] * 3
    assert (short.recovery_ms > 1000 * short.duration_s).all()
    assert list(tables.trials.wrong_steps) == [0] * 6


def test_a_silent_nic_failure_kills_every_job_under_none_and_none_under_token(run):
    changes = {"workload": all_engines("1.5s"), "duration": "2.2s"}
    tables = run(faults=NIC_DIES, detectors="[none, token]", **changes)
    none, token = tables.trials[:3], tables.trials[3:]
    assert list(none.ending) == ["stalled"] * 3
    assert list(tables.faults.outcome) == ["died"] * 3 + ["absorbed"] * 3
    assert list(token.ending) == [None] * 3
    assert token.wrong_steps.sum() == token.false_alarms.sum() == 0
    assert (token.steps.to_numpy() > none.steps.to_numpy() + 3).all()


def test_cutting_all_of_a_hosts_links_stalls_every_job(run):
    cuts = ", ".join(f'{{kind: fail, at: 100ms, link: "h2:rail{rail}"}}' for rail in range(4))
    tables = run(faults=f"[{cuts}]", detectors="token", workload=all_engines("1s"), duration="1.5s")
    assert list(tables.faults.outcome) == ["died"] * 12
    assert list(tables.trials.ending) == ["no-path"] * 3


@pytest.mark.parametrize(
    ("topology", "fault", "endings"),
    [
        ("rail-only", 'link: "h0:rail3"', ["stalled", None]),
        ("leaf-spine-4", "node: h3", ["host-lost", "host-lost"]),
    ],
)
def test_rerouting_saves_the_job_wherever_a_path_is_left(run, topology, fault, endings):
    fail = f"{{kind: fail, at: 100ms, mode: silent, {fault}}}"
    changes = {"topology": topology, "workload__stall_limit": "1.5s", "duration": "2s"}
    trials = run(faults=fail, detectors="token", responses="[none, reroute]", **changes).trials
    assert (list(trials.ending), trials.wrong_steps.sum()) == (endings, 0)


def test_after_repair_traffic_moves_back_to_its_rail(plan_of):
    flap = '{kind: flap, at: 100ms, link: "h1:rail0", duration: 400ms}'
    plan = plan_of(faults=flap, detectors="token", duration="1.5s")
    with open_lab(plan.fabric) as lab:
        events = run_in(lab, plan, plan.trials[0]).events
        assert ask(lab, "h0", "ip route get 10.0.0.2")[0]["dev"] == "rail0"
    counts = [event.sent_bytes for event in events if event.type == "traffic"]
    at_onset, at_end = counts[-2:]
    assert at_end["leaf1--spine0"][0] + at_end["leaf1--spine1"][0] > 0  # the detour
    assert at_end["h1:rail0"][0] > at_onset["h1:rail0"][0] + 256 * 1024


def start_job(lab, engine="ring"):
    hosts = ("h0", "h1", "h2", "h3")
    job = JobSettings("job", engine, size_bytes=256 * 1024, step_limit_ns=10**9, hosts=hosts)
    lab.launch("job", "testbed.jobs.coordinator", job)
    lab.wait_ready("job")


@pytest.mark.parametrize("engine", OVER_TCP)
def test_a_watchdog_ends_a_job_whose_rank_hangs_and_records_it(plan_of, engine):
    with open_lab(plan_of().fabric) as lab:
        start_job(lab, engine)
        signal_node(lab, "h2", "STOP")
        eventually(lambda: [e.state for e in lab.events() if e.type == "job"] == ["start", "died"])
        lab.stop("job")
        eventually(lambda: not output(lab, "h2", "ss", "-H", "--tcp", "state", "established"))


def test_a_rank_that_crashes_is_an_error_and_not_a_result(plan_of):
    with open_lab(plan_of().fabric) as lab:
        start_job(lab)
        signal_node(lab, "h2", "KILL")
        eventually(lambda: not output(lab, "h0", "ss", "-H", "--tcp", "state", "established"))
        with pytest.raises(MachineError, match=r"^job: "):
            lab.stop("job")


def test_the_jobs_sockets_get_the_campaigns_tcp_settings(plan_of):
    with open_lab(plan_of().fabric, Tcp(rto_min_ns=700_000_000, congestion_control="cubic")) as lab:
        start_job(lab)
        sockets = output(lab, "h1", "ss", "-H", "--tcp", "--info", "state", "established")
    timeouts_ms = [float(rto) for rto in re.findall(r"cubic .*?rto:([\d.]+)", sockets)]
    assert len(timeouts_ms) == 8
    assert min(timeouts_ms) >= 700
