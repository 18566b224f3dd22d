from itertools import pairwise

import pytest

from testbed.fabric.generators import generate
from testbed.faults import fec
from testbed.faults.kinds.ber import Ber
from testbed.faults.schedule import Scheduler
from testbed.spec.topology import Rail
from testbed.spec.units import MS, S


def schedule(seconds=100, seed=1, training="0s", **settings):
    scheduler = Scheduler(generate(Rail(training=training)), seconds * S, 3 * S)
    return scheduler.schedule([Ber(**{"at": "0s", "link": "h0:rail0"} | settings)], seed)


def stages(faults):
    return list(dict.fromkeys((fault.classify(3 * S), fault.mode) for fault in faults))


@pytest.mark.parametrize(
    ("ber", "uncorrectable"),
    [(1e-4, 1.36e-18), (2.4e-4, 8.15e-13), (5e-4, 2.79e-8), (1e-3, 1.53e-4), (2e-3, 7.94e-2)],
)
def test_the_share_of_uncorrectable_codewords_is_that_of_rs_544_514(ber, uncorrectable):
    assert fec.codeword_loss(ber) == pytest.approx(uncorrectable, rel=0.005, abs=0)


def test_a_frame_is_lost_with_any_codeword_that_it_touches():
    assert fec.frame_loss(1e-6, 64) == pytest.approx(1.1e-6, rel=0.001)
    assert fec.frame_loss(1e-6, 6400) == pytest.approx(11e-6, rel=0.001)
    assert fec.frame_loss(fec.codeword_loss(0.5), 64) == pytest.approx(1)


def test_a_marginal_module_goes_from_clean_through_corrected_loss_and_flaps_to_dead():
    faults = schedule(ber=1e-9, to=1e-2)
    assert stages(faults) == [
        ("stress", "clean"),
        ("stress", "corrected"),
        ("degraded", "both"),
        ("self-healing", "carrier"),
        ("hard", "carrier"),
    ]
    clean, corrected, lossy, *_, dead = faults
    for earlier, later in pairwise([clean, corrected, lossy, dead]):
        assert earlier.at_ns + earlier.duration_ns == later.at_ns
    assert corrected.at_ns / S == pytest.approx(100 * 2 / 7, abs=0.2)
    losses = [level.quality.codeword_loss for level in lossy.action.levels]
    assert len(losses) > 10
    assert losses == sorted(set(losses))


@pytest.mark.parametrize(
    ("settings", "stage"),
    [
        ({"ber": 1e-12}, ("stress", "clean")),
        ({"ber": 2.4e-4}, ("stress", "corrected")),
        ({"ber": 7e-4, "direction": "rx"}, ("degraded", "rx")),
        ({"ber": 2e-3}, ("hard", "carrier")),
        ({"ber": 2e-3, "duration": "1s"}, ("self-healing", "carrier")),
        ({"ber": 2e-3, "flapping": False}, ("degraded", "both")),
    ],
)
def test_a_constant_rate_is_one_stage(settings, stage):
    assert [(f.classify(3 * S), f.mode) for f in schedule(**settings)] == [stage]


def test_lock_is_lost_at_the_models_rate_and_only_while_the_link_has_lock():
    _, *flaps = schedule(seconds=1000, ber=1.3e-3, training="150ms")
    per_s = 400e9 / 5120 * fec.codeword_loss(1.3e-3) ** 3
    assert len(flaps) == pytest.approx(1000 / (1 / per_s + 0.2), rel=0.1)
    assert {flap.duration_ns for flap in flaps} == {200 * MS}
    assert all(b.at_ns >= a.at_ns + a.duration_ns for a, b in pairwise(flaps))


def test_the_seed_fixes_the_flaps():
    def onsets(seed):
        return [fault.at_ns for fault in schedule(ber=1.3e-3, seed=seed)]

    assert onsets(1) == onsets(1) != onsets(2)


def test_a_ramp_may_fall_and_holds_its_last_rate():
    *_, last = faults = schedule(ber=3e-3, to=1e-5, over="10s")
    assert (faults[0].action.severity, last.mode, last.duration_ns) == ("dead", "corrected", None)


def test_nothing_of_a_ramp_begins_after_the_trial():
    assert stages(schedule(seconds=1, ber=1e-5, to=1e-2, duration="1h")) == [
        ("stress", "corrected")
    ]


def test_a_module_that_keeps_its_lock_is_dead_once_nothing_gets_through():
    faults = schedule(ber=1e-3, to=2e-2, flapping=False)
    assert stages(faults) == [("degraded", "both"), ("hard", "both")]
