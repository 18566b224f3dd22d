"""The rules that blame hosts, on made-up reports."""

import math
from random import Random

import numpy as np
import pytest

from testbed import journal
from testbed.health.hosts.audit import Audit, peak
from testbed.health.hosts.ecc import EccTrend
from testbed.health.hosts.shadow import arbitrate
from testbed.health.hosts.stragglers import STEPS, Stragglers, Timing

MS = 10**6


def slow_hosts(steps, work=(1, 1, 1)):
    """Each step is the hosts' compute times, and then the fabric's, in ms."""
    rule, accused = Stragglers(dict(zip("abc", work, strict=True))), {}
    for *computes, wire in steps:
        timings = [Timing(ms * MS, (max(computes) + wire - ms) * MS) for ms in computes]
        accused |= rule.on_step(dict(zip("abc", timings, strict=True)))
    return accused


def test_a_host_that_keeps_its_peers_waiting_is_a_straggler():
    evidence = "computed for 61 ms against its peers' 20 ms, while they waited 41 ms longer"
    assert slow_hosts([(20, 61, 20, 40)] * STEPS) == {"b": evidence}


def test_a_slow_fabric_and_a_noisy_machine_make_no_straggler_and_hide_none():
    draws = Random(1)

    def noisy(*computes):
        for _ in range(2000):
            delays = (draws.uniform(10, 80) * (draws.random() < 0.1) for _ in computes)
            yield *map(sum, zip(computes, delays, strict=True)), draws.choice([40, 400, 4000])

    assert slow_hosts(noisy(20, 20, 20)) == {}
    assert list(slow_hosts(noisy(20, 20, 30))) == ["c"]


def test_a_host_that_has_more_of_the_batch_may_take_longer():
    assert slow_hosts([(40, 20, 20, 5)] * STEPS, work=(2, 1, 1)) == {}
    assert list(slow_hosts([(80, 20, 20, 5)] * STEPS, work=(2, 1, 1))) == ["a"]


@pytest.mark.parametrize("wild", [math.nan, math.inf, -1e30, 2.0])
def test_the_audit_accuses_the_rank_whose_gradient_is_unlike_its_peers(wild):
    gradients = {"a": [0.01, -0.04], "b": [0.03, wild], "c": [0.1, 0]}
    peaks = {host: peak(np.array(values, np.float32)) for host, values in gradients.items()}
    assert list(Audit().on_step(0, peaks)) == ["b"]


@pytest.mark.parametrize("wild", [math.nan, 1e30])
def test_the_audit_accuses_nobody_while_the_weights_are_corrupted(wild):
    audit, aftermath = Audit(), {"a": math.nan, "b": 0.1, "c": 64}
    assert list(audit.on_step(7, {"a": 0.1, "b": wild, "c": 0.1})) == ["b"]
    assert audit.on_step(8, aftermath) == {}
    audit.on_restore(8)
    assert audit.on_step(8, aftermath) == {}
    audit.on_restore(7)
    assert list(audit.on_step(7, {"a": 0.1, "b": 0.1, "c": wild})) == ["c"]


def test_a_nan_in_every_gradient_is_no_one_hosts_doing():
    assert Audit().on_step(0, dict.fromkeys("abc", math.nan)) == {}


@pytest.mark.parametrize(
    ("count", "accused"),
    [
        (lambda s: s // 3, False),
        (lambda s: 50 * s, False),
        (lambda s: 10 * max(0, s - 5) ** 2, True),
        (lambda s: s**2, True),
    ],
)
def test_ecc_errors_accuse_a_host_only_when_they_are_many_and_rising(count, accused):
    trend = EccTrend()
    readings = [journal.Ecc(250 * MS * n, "a", int(count(n / 4))) for n in range(40)]
    assert any(map(trend.on_reading, readings)) == accused


def test_the_errors_of_a_long_silence_are_not_a_burst():
    trend = EccTrend()
    for seconds, corrected in [(0, 0), (1, 0), (2, 0), (300, 60)]:
        assert trend.on_reading(journal.Ecc(1000 * MS * seconds, "a", corrected)) == {}


@pytest.mark.parametrize(
    ("redone", "accused"),
    [
        ([[1], [2], [3]], []),
        ([[1], [9, 9], [3]], ["b"]),
        ([[1], [9, 2], [3]], ["spare"]),
        ([[1], [9, 8], [3]], ["spare"]),
        ([[7, 7], [8, 8], [9, 9]], ["spare"]),
    ],
)
def test_a_mismatch_tells_a_bad_rank_from_a_bad_spare(redone, accused):
    assert list(arbitrate("spare", {"a": 1, "b": 2, "c": 3}, redone)) == accused
