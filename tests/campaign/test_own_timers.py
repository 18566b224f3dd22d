"""`own_timers` gives each node a phase, a drift and pauses, and every detector the same ones."""

from collections import defaultdict
from itertools import pairwise

import pytest

from testbed import journal
from testbed.analysis.tables import analyse
from testbed.bench.campaigns import plan_campaign, run_checked
from testbed.errors import InputError
from testbed.spec.units import MS, US

IDLE = {"topology": "rail-4x4", "workload": "none", "responses": "none"}


def test_each_node_pauses_at_its_own_times_and_every_detector_meets_the_same_pauses():
    plan = plan_campaign(
        **IDLE, own_timers={"every": "1s"}, detectors=["token", "heartbeat"], duration="100s"
    )
    first, second = (trial.schedule for trial in plan.trials)
    assert first == second
    by_node = defaultdict(list)
    for pause in first:
        assert (pause.kind, pause.mode) == ("pause", "node")
        assert 200 * US <= pause.duration_ns <= 10 * MS
        by_node[pause.target].append(pause)
    assert by_node.keys() == plan.fabric.nodes.keys()
    assert len({pauses[0].at_ns for pauses in by_node.values()}) == len(by_node)
    for pauses in by_node.values():
        assert 60 < len(pauses) < 140
        assert all(one.end_ns < other.at_ns for one, other in pairwise(pauses))


def test_too_many_pauses_are_refused_by_name():
    with pytest.raises(InputError, match="pauses of own_timers"):
        plan_campaign(**IDLE, own_timers={"every": "10ms"}, detectors="token", duration="1h")


@pytest.mark.live
@pytest.mark.parametrize("runtime", ["kernel", "user"])
def test_a_dead_switchs_neighbours_give_up_in_step_only_if_they_share_a_timer(runtime):
    """Its links are cut one by one, so a round that falls among the cuts puts some a round later.

    The spread is therefore the shortest part of a round that holds all four verdicts.
    """
    round_ns = 50 * MS
    token = {"kind": "token", "runtime": runtime, "interval": "50ms", "hurry": False}
    failure = {"kind": "fail", "at": "100ms", "node": "spine0", "mode": "silent"}

    def spread_ns(own_timers):
        plan = plan_campaign(
            **IDLE,
            own_timers=own_timers,
            detectors=token,
            faults=failure,
            warmup="200ms",
            duration="500ms",
        )
        events = run_checked(plan, plan.trials[0], "trial")
        assert analyse([events]).trials["false_alarms"][0] == 0
        times_ns = [it.t_ns for it in events if type(it) is journal.Verdict and it.t_ns > 0]
        assert len(times_ns) == 4
        assert max(times_ns) - min(times_ns) < round_ns + 10 * MS
        return min(max((t_ns - first) % round_ns for t_ns in times_ns) for first in times_ns)

    assert spread_ns(None) < 10 * MS < spread_ns({"pause": "0s", "drift": "0ppm"})
