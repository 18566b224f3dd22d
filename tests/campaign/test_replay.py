"""A switch's log, replayed on a live fabric."""

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial
from testbed.spec.units import MS

pytestmark = pytest.mark.live

LOG = """\
Dec 31 22:10:00.100 leaf0.dc.example %LINK-3-UPDOWN: Interface swp1, changed state to down
Dec 31 22:10:00.300 leaf0.dc.example %LINK-3-UPDOWN: Interface swp1, changed state to up
Dec 31 23:59:59.800 h1 kernel: mlx5_core 0000:18:00.0 rail1: Link down
Jan  1 00:00:00.600 h1 kernel: mlx5_core 0000:18:00.0 rail1: Link up
"""


def test_a_log_replays_with_its_flap_lengths_kept(plan_of, write):
    plan = plan_of(
        topology="{kind: rail, hosts: 2, rails: 2, spines: 1}",
        workload="none",
        faults=f"{{kind: replay, file: {write(LOG, 'syslog')}, at: 100ms, gap: 300ms}}",
        detectors="carrier",
        duration="1.8s",
    )
    events = run_trial(plan, plan.trials[0]).events
    # Less the injector's lateness, which depends on the machine.
    due_ms = [(event.t_ns - event.late_ns) / MS for event in events if event.type == "fault"]
    assert due_ms == [100, 100 + 200, 600, 600 + 800]
    faults = analyse([events]).faults
    assert list(faults.target) == ["leaf0:swp1", "h1:rail1"]
    heard = [e.state for e in events if e.type == "verdict" and e.node == "h1" and e.t_ns > 0]
    assert heard == ["down", "up"]
