"""The `failover` response, for real. Its speeds are in `testbed bench failover`."""

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial

pytestmark = pytest.mark.live

FLAP = '{{kind: flap, at: {}, link: "{}", duration: {}, mode: silent}}'.format


def play(plan_of, **changes):
    """The tables, and a function that gives the rails' shares at a time in seconds."""
    plan = plan_of(detectors="token", responses="failover", **changes)
    events = run_trial(plan, plan.trials[0]).events
    tables = analyse([events])
    assert events[-1].error is None
    assert (tables.trials.wrong_steps.sum(), set(tables.trials.ending)) == (0, {None})

    def shares_at(seconds):
        return [e.shares for e in events if e.type == "shares" and e.t_ns < seconds * 1e9][-1]

    return tables, shares_at


def idle(shares):
    return [rail for rail, share in enumerate(shares) if not share]


@pytest.mark.parametrize(("engine", "topology"), [("gloo", "rail-4x4"), ("ring", "rail-only")])
def test_the_load_leaves_a_lost_nic_and_a_lost_leaf_and_comes_back(plan_of, engine, topology):
    leaf = "{kind: reboot, at: 1.5s, node: leaf3, duration: 900ms}"
    faults = f"[{FLAP('0s', 'h1:rail0', '900ms')}, {leaf}]"
    changes = {"topology": topology, "workload": engine, "duration": "3s"}
    tables, shares_at = play(plan_of, faults=faults, **changes)
    assert [idle(shares_at(seconds)) for seconds in (0.9, 1.5, 2.4, 3)] == [[0], [], [3], []]
    assert list(tables.faults.outcome) == ["absorbed"] * 2


def test_nics_lost_on_two_hosts_cost_one_rail(plan_of):
    faults = f"[{FLAP('0s', 'h0:rail0', '2s')}, {FLAP('0s', 'h2:rail2', '2s')}]"
    tables, shares_at = play(plan_of, faults=faults, duration="1.2s")
    assert idle(shares_at(1.2)) in ([0], [2])
    assert tables.trials.steps[0] > 5


def test_a_slow_link_is_given_less_though_no_detector_gives_a_verdict(plan_of):
    slow = '{kind: slow, at: 0s, link: "h0:rail0b", rate: 3Mbit}'
    tables, shares_at = play(plan_of, topology="two-planes", faults=slow, duration="1.2s")
    assert tables.faults.detected[0] == "missed"
    assert shares_at(1.2)[1] == min(shares_at(1.2)) < 0.7


def test_every_other_collective_is_right_on_every_engine_across_a_lost_nic(plan_of):
    jobs = ", ".join(
        f"{kind}-{engine}: {{kind: {kind}, engine: {engine}, size: 12KiB}}"
        for kind in ("allgather", "reducescatter", "alltoall")
        for engine in ("ring", "gloo", "mpi")
    )
    tables, _ = play(
        plan_of,
        topology="{kind: rail, hosts: 3, rails: 2, spines: 1, rate: 20Mbit}",
        workload=f"{{kind: shared, jobs: {{{jobs}}}}}",
        faults=FLAP("0s", "h1:rail0", "4s"),
        duration="2s",
    )
    assert list(tables.trials.steps > 2) == [True] * 9
