from collections import Counter

import pytest

from testbed.campaign.series import make_series
from testbed.errors import InputError
from testbed.spec.load import load_campaign

SWEPT = """\
topology: rail-4x4
faults: silent-flap
detectors: [none, heartbeat, token]
duration: 3s
seeds: [1, 2, 3]
sweep:
  topology.hosts: [2, 3]
  faults.0.duration: [100ms, 1s]
"""


def test_a_sweep_changes_the_fabric_and_the_faults_of_each_point(write):
    trials = make_series(load_campaign(write(SWEPT))).trials
    seen = Counter(
        (*trial.sweep.values(), len(plan.fabric.hosts), trial.schedule[0].duration_ns // 10**6)
        for plan, trial in trials
    )
    lengths = (("100ms", 100), ("1s", 1000))
    assert seen == {(n, text, n, ms): 9 for n in (2, 3) for text, ms in lengths}
    assert len({trial.name for _, trial in trials}) == 36


def test_a_block_meets_one_schedule_and_each_detector_has_each_place_in_it(write):
    blocks = make_series(load_campaign(write(SWEPT))).blocks
    assert all(len({(t.seed, str(t.sweep), t.schedule) for _, t in b}) == 1 for b in blocks)
    assert [block[0].trial.seed for block in blocks] == [1] * 4 + [2] * 4 + [3] * 4
    places = Counter((n, t.detector, str(t.sweep)) for b in blocks for n, (_, t) in enumerate(b))
    assert (len(places), set(places.values())) == (3 * 3 * 4, {1})


def test_a_sweep_can_be_set_from_the_command_line_and_can_name_library_entries():
    series = make_series(
        load_campaign("gate", ["sweep.workload=[ring, none]", "sweep.topology.rails=3"])
    )
    assert [(len(plan.jobs), plan.fabric.rails) for plan in series.plans] == [(1, 3), (0, 3)]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("  topology.hots: [2]", r':9: .*did you mean "hosts"'),
        ("  duration: [3s, 200ms]", r"not before the end .*where the sweep has .*duration=200ms"),
        ("  detectors.bfd.interval: [1s]", r':9: the list has no item "bfd"'),
        ("  topology.mtu: []", ":9: .*must not be empty"),
        ("  topology.mtu: [1500, 1500]", ':9: .*"1500" appears twice'),
        ("  seeds: [1]", ":9: .*cannot vary"),
        (f"  topology.mtu: {list(range(1000, 1100))}", "400 points are past the limit"),
        ("expect: {metric: agree_ms, below: 1, sweep: {topology.hosts: 9}}", 'has no "9"'),
        ("expect: {metric: agree_ms, below: 1, over: token}", "a ratio needs two detectors"),
        ("expect: {metric: agree_ms, below: 1, detector: none, over: tokn}", 'mean "token"'),
        ("expect: {metric: agree_ms, below: 1, stat: p100}", "is not a statistic"),
    ],
)
def test_a_bad_sweep_or_expectation_is_refused_at_its_line(write, line, says):
    with pytest.raises(InputError, match=says):
        make_series(load_campaign(write(SWEPT + line)))
