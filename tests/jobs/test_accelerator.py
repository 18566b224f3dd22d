"""What each accelerator defect does to results, and which of them a rank's checks detect."""

import time
from dataclasses import replace

import numpy as np
import pytest

from testbed.campaign.trial import _stages
from testbed.jobs.settings import World
from testbed.jobs.train.accelerator import Accelerator, EccCounter
from testbed.jobs.train.rank_checks import RankChecks
from testbed.runtime.gpu_defects import SIZE, Defect, Defects

RIGHT = np.random.default_rng(1).normal(0, 0.01, 1000).astype(np.float32)
S = 10**9


def with_defects(*defects):
    state = Defects(bytearray(SIZE))
    for defect in defects:
        state.add(defect)
    return state


def gradients(defects, count):
    """Compute each gradient on a new accelerator, as after a restart."""
    return [Accelerator(defects).gradient(RIGHT.copy) for _ in range(count)]


@pytest.mark.parametrize("bit", [0, 22, 30, 31])
def test_a_flip_changes_one_bit_of_one_gradient_and_the_seed_picks_the_element(bit):
    def flipped(seed):
        first, second = gradients(with_defects(Defect("bit-flip", bit, seed=seed)), 2)
        assert np.array_equal(second, RIGHT)
        changes = first.view(np.uint32) ^ RIGHT.view(np.uint32)
        (element,) = changes.nonzero()[0]
        assert changes[element] == 1 << bit
        return element

    assert flipped(1) == flipped(1) != flipped(2)


def test_a_defect_with_a_ratio_recurs_until_it_is_removed():
    defects = with_defects()
    slot = defects.add(Defect("nan", ratio=1))
    assert [np.isnan(it).sum() for it in gradients(defects, 3)] == [1, 1, 1]
    defects.remove(slot)
    assert np.array_equal(gradients(defects, 1)[0], RIGHT)


def test_a_share_of_the_results_are_slightly_wrong_and_no_two_alike():
    results = gradients(with_defects(Defect("miscompute", ratio=0.25)), 400)
    wrong = [result for result in results if not np.array_equal(result, RIGHT)]
    assert 70 < len(wrong) == len({result.tobytes() for result in wrong}) < 130
    assert np.abs(wrong - RIGHT).max() < np.abs(RIGHT).max() / 10


def test_a_straggler_is_right_and_late():
    start_ns = time.monotonic_ns()
    result = Accelerator(with_defects(Defect("straggler", 3))).gradient(RIGHT.copy, S // 100)
    assert time.monotonic_ns() - start_ns >= 3 * S // 100
    assert np.array_equal(result, RIGHT)


def test_ecc_errors_are_few_until_a_defect_makes_their_rate_grow():
    counter = EccCounter(with_defects(Defect("ecc", 100, onset_ns=10 * S)), seed=1, now_ns=0)
    healthy, first, second = np.diff([0, *(counter.read(s * S) for s in (10, 11, 12))])
    assert healthy < 10 < first < second / 2


def test_healthy_ecc_noise_follows_the_trials_seed_and_differs_between_hosts(plan_of):
    plan = plan_of(topology="{kind: rail, hosts: 4}", workload="train", detectors="token")

    def noise(seed, host):
        _, job = _stages(plan, replace(plan.trials[0], seed=seed))[1][
            f"job {plan.jobs[0].settings.name}"
        ]
        counter = EccCounter(with_defects(), World(job, plan.fabric).seed_of(host), now_ns=0)
        return tuple(counter.read(s * S) for s in range(100))

    assert noise(1, "h0") == noise(1, "h0")
    assert len({noise(seed, host) for seed in (0, 1, 2) for host in ("h0", "h1")}) == 6


@pytest.mark.parametrize(
    ("defect", "fails"),
    [(Defect("ecc", 100), False), (Defect("nan"), False), (Defect("miscompute", ratio=0.25), True)],
)
def test_known_answers_show_only_a_host_that_computes_wrongly(defect, fails):
    tests = []
    RankChecks(
        ["known-answer"], "a", Accelerator(with_defects(defect)), tests.append
    ).run_known_answer_test(0)
    assert [test.wrong > 0 for test in tests] == [fails]
