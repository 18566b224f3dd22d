from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.fabric.generators import generate
from testbed.faults.kinds.fail import Fail
from testbed.faults.kinds.flap import Flap
from testbed.faults.kinds.random import Random
from testbed.faults.schedule import Scheduler
from testbed.spec.topology import Rail
from testbed.spec.units import MS, S

FABRIC = generate(Rail())
MIX = {"self-healing": 0.7, "disruptive": 0.2, "hard": 0.1}
SEEDS = st.integers(0, 2**63 - 1)


def schedule(*entries, seed=1, seconds=60):
    return Scheduler(FABRIC, seconds * S, stall_limit_ns=3 * S).schedule(entries, seed)


def test_each_repeat_is_a_fault_of_its_own_numbered_in_order_of_onset():
    bounce = Flap(at="1s", link="h0:rail0", duration="20ms", repeat=3, every="70ms")
    faults = schedule(bounce, Fail(at="1.1s", node="spine0"))
    assert [(f.id, f.at_ns // MS, f.target) for f in faults] == [
        (0, 1000, "h0:rail0"),
        (1, 1070, "h0:rail0"),
        (2, 1100, "spine0"),
        (3, 1140, "h0:rail0"),
    ]


@given(SEEDS)
def test_the_same_seed_gives_the_same_schedule_and_another_gives_another(seed):
    entry = Random(rate="1/s", mix=MIX)
    assert schedule(entry, seed=seed) == schedule(entry, seed=seed)
    assert schedule(entry, seed=seed) != schedule(entry, seed=seed + 1)


def test_a_seeds_schedule_is_the_same_in_every_release():
    first = schedule(Random(rate="6/min"))[0]
    assert (first.at_ns, first.target, first.duration_ns) == (
        7_891_202_000,
        "h0:rail3",
        788_058_000,
    )


@given(SEEDS, st.sampled_from([{}, {"mode": "silent"}, {"links": "fabric"}]))
def test_adding_an_entry_leaves_the_others_faults_unchanged(seed, difference):
    def unnumbered(*entries):
        return {replace(fault, id=0) for fault in schedule(*entries, seed=seed)}

    entry = Random(rate="1/s")
    assert unnumbered(entry) < unnumbered(Random(rate="1/s", **difference), entry)


def test_arrivals_keep_their_rate_mix_links_and_lengths():
    faults = schedule(Random(rate="1/s", mix=MIX), seconds=5000)
    assert len(faults) == pytest.approx(5000, abs=4 * 5000**0.5)
    classes = Counter(fault.classify(3 * S) for fault in faults)
    assert {name: n / len(faults) for name, n in classes.items()} == pytest.approx(MIX, abs=0.025)
    assert {f.target for f in faults} == {f"h{h}:rail{r}" for h in range(4) for r in range(4)}
    assert not [f for f in faults if f.duration_ns and S <= f.duration_ns <= 3 * S]


def test_arrivals_keep_to_their_window_and_their_named_links():
    lengths = {"self-healing": ["5ms", "6ms"]}
    window = {"at": "10s", "until": "20s", "mix": {"self-healing": 1}, "durations": lengths}
    faults = schedule(Random(rate="10/s", links=["leaf0--spine1"], **window))
    assert {fault.target for fault in faults} == {"leaf0--spine1"}
    assert all(10 * S <= f.at_ns < 20 * S and 5 * MS <= f.duration_ns <= 6 * MS for f in faults)


def test_lengths_that_contradict_their_class_are_refused():
    with pytest.raises(InputError, match="a disruptive flap is at least stall_limit"):
        schedule(Random(rate="1/s", durations={"disruptive": ["1s", "9s"]}))
