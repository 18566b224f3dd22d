"""Impairments as data: what is refused, how they add up, and which mechanism gets each."""

from random import Random

import pytest

from testbed.errors import InputError, MachineError
from testbed.faults.quality import Bursts, Quality, compose
from testbed.inject.impair import mechanisms
from testbed.inject.impair.fates import Fates
from testbed.spec.units import MS, US, S

NO_NETEM = {"netem": "this kernel has no sch_netem"}
PLAIN_USER = NO_NETEM | {"bpf": "BPF needs root"}


def fault(settings):
    return f'{{at: 0s, link: "h0:rail0", kind: {settings}}}'


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ("loss, ratio: 101%", 'ratio: "101%" is outside 0% to 100%'),
        ("loss, ratio: -1%", 'ratio: "-1%" is outside 0% to 100%'),
        ("corrupt, ratio: 5", "did you mean 5%?"),
        ("duplicate, ratio: some", "is not a ratio"),
        ("duplicate, ratio: true", "is not a ratio"),
        ("loss", 'the key "ratio" is missing'),
        ("loss, ratio: 90%, burst: 2", "would lose only 66.67%"),
        ("loss, ratio: 1%, density: 50%", "also give burst"),
        ("loss, ratio: 1%, direction: out", "choose from both, tx, rx"),
        ("loss, ratio: 1%, repeat: 2", "never ends cannot repeat"),
        ("delay, delay: -1ms", 'delay: "-1ms" is negative'),
        ("delay, delay: 2s", "past the limit of 1s"),
        ("delay, delay: 1ms, jitter: 2ms", "jitter: must be at most delay (1ms)"),
        ("reorder, ratio: 0.01%", "below the limit of 0.1%"),
        ("slow, rate: 20Mbit", "must be below the rate of h0:rail0 (20Mbit)"),
        ("ber, ber: 0.7", "past the limit of 0.5"),
        ("ber, ber: 1e-4, over: 1s", "also give to"),
    ],
)
def test_an_invalid_impairment_is_refused_with_its_cause(plan_of, settings, says):
    with pytest.raises(InputError) as raised:
        plan_of(faults=fault(settings))
    assert says in str(raised.value)


@pytest.mark.parametrize(
    ("key", "value", "says"),
    [
        ("delay", "-1ms", "is negative"),
        ("ports", '{"h0:rail9": {debounce: 1ms}}', "h0 has ports rail0 to rail3"),
        ("ports", '{"h0:rail0": {delay: 1ms}, "leaf0:swp1": {delay: 2ms}}', "another delay"),
    ],
)
def test_an_invalid_physical_layer_is_refused(plan_of, key, value, says):
    with pytest.raises(InputError, match=says):
        plan_of(**{f"topology__{key}": value})


@pytest.mark.parametrize(
    ("ratio", "expected"), [("0%", "stress"), ("1e-6", "degraded"), ("100%", "hard")]
)
def test_a_link_that_loses_nothing_is_healthy_and_one_that_loses_all_is_dead(
    plan_of, ratio, expected
):
    (loss,) = plan_of(faults=fault(f"loss, ratio: {ratio}")).trials[0].schedule
    assert (loss.classify(S), loss.duration_ns) == (expected, None)


def test_each_repeat_and_each_seed_loses_different_frames_and_each_detector_the_same(plan_of):
    repeated = fault("loss, ratio: 1%, duration: 1s, repeat: 2")
    plan = plan_of(faults=repeated, seeds="[1, 2]", detectors="[none, token]")
    assert len({loss.action for trial in plan.trials for loss in trial.schedule}) == 4


def test_training_lengthens_only_the_flaps_that_take_the_signal_away(plan_of):
    modes = ("carrier", "one-end", "silent", "one-way")
    flaps = ", ".join(fault(f"flap, duration: 100ms, mode: {mode}") for mode in modes)
    schedule = plan_of(topology__training="3s", faults=f"[{flaps}]").trials[0].schedule
    assert [flap.duration_ns // MS for flap in schedule] == [3100, 3100, 100, 100]
    assert schedule[0].classify(3 * S) == "disruptive"


def test_detectors_allow_for_the_longest_standing_delay(plan_of):
    plan = plan_of(topology__delay="1ms", topology__ports='{"leaf0--spine0": {delay: 20ms}}')
    assert plan.fabric.round_trip_ns == 40 * MS + 100 * US
    assert plan.detectors["token"].bound_ns > 2 * 40 * MS


def test_a_long_delay_and_not_the_rate_sets_the_ideal_step(plan_of):
    """Four hosts pass a sum on six times, over two links each time."""
    assert plan_of(topology__delay="10ms").ideal_step_ns == 6 * 2 * 10 * MS
    assert plan_of(topology__delay="1ms").ideal_step_ns == plan_of().ideal_step_ns


def test_bursts_on_one_link_lose_frames_independently_of_each_other():
    chains = [Bursts.covering(0.1, 4, 1), Bursts.covering(0.4, 10, 0.5)]
    fates = Fates(compose([Quality(loss=0.05), *(Quality(bursts=chain) for chain in chains)]))
    arrived = sum(len(fates.delays_ns(100)) for _ in range(200_000))
    assert arrived / 200_000 == pytest.approx(0.95 * 0.9 * 0.8, abs=0.01)


def test_bursts_keep_their_ratio_however_often_a_ramp_starts_them_afresh():
    seeds, bursts = Random(1), Bursts.covering(0.2, 50, 1)
    fresh = (Fates(Quality(bursts=bursts, seed=seeds.getrandbits(64))) for _ in range(5000))
    assert sum(not fates.delays_ns(100) for fates in fresh) == pytest.approx(1000, rel=0.1)


def test_the_lowest_of_several_rates_applies():
    assert compose([Quality(rate_bps=5), Quality(), Quality(rate_bps=3)]).rate_bps == 3


@pytest.mark.parametrize(
    ("lacks", "wanted", "expected"),
    [
        ({}, None, ["netem", "netem", "bpf"]),
        ({"bpf": "BPF needs root"}, None, ["netem", "netem", "relay"]),
        (NO_NETEM, None, ["bpf", "relay", "bpf"]),
        (PLAIN_USER, None, ["relay", "relay", "relay"]),
        ({}, "bpf", ["bpf", "relay", "bpf"]),
    ],
)
def test_netem_is_chosen_wherever_it_can_apply_the_impairment(lacks, wanted, expected):
    chosen = mechanisms.choose(lacks, wanted)
    assert [chosen[kind] for kind in ("loss", "delay", "ber")] == expected


@pytest.mark.parametrize(
    ("settings", "lacks", "says"),
    [
        ({"topology__impair_with": "netem"}, NO_NETEM, "asks for netem, but this kernel has no"),
        ({"faults": "delayed-link"}, NO_NETEM | {"relay": "no sockets"}, "sch_netem; no sockets"),
        ({"faults": "lossy-link", "topology__rate": "5Gbit"}, PLAIN_USER, "past the relay's limit"),
        ({"topology__delay": "1ms", "topology__mtu": 1500}, NO_NETEM, "80,000 frames a second"),
    ],
)
def test_an_impairment_is_refused_only_on_a_machine_that_lacks_its_mechanism(
    plan_of, settings, lacks, says
):
    plan = plan_of(**settings)
    with pytest.raises(MachineError, match=says):
        mechanisms.require(plan.fabric, plan.trials[0].schedule, lacks)
    mechanisms.require(plan.fabric, plan.trials[0].schedule, {})


def test_the_relays_limit_is_on_all_that_it_carries_at_one_time(plan_of):
    def require(second_at):
        delay = "{{kind: delay, delay: 1ms, duration: 1s, link: 'h0:rail{}', at: {}}}".format
        plan = plan_of(
            faults=f"[{delay(0, '0s')}, {delay(1, second_at)}]", topology__rate="500Mbit"
        )
        mechanisms.require(plan.fabric, plan.trials[0].schedule, NO_NETEM)

    require(second_at="1s")
    with pytest.raises(MachineError, match="27,777 frames a second"):
        require(second_at="999ms")


def test_reorderings_that_overlap_must_hold_frames_equally_long(plan_of):
    def both(settings):
        return f"[{fault('reorder, ratio: 50%, direction: tx')}, {fault(settings)}]"

    assert plan_of(faults=both("reorder, ratio: 1%"))
    assert plan_of(faults=both("reorder, ratio: 1%, delay: 1s, direction: rx"))
    with pytest.raises(InputError, match="h0:rail0 is already reordered by 10ms"):
        plan_of(faults=both("reorder, ratio: 1%, delay: 1s"))


def test_a_detectors_frames_do_not_change_which_packets_the_relay_holds_back():
    alone, beside = (Fates(Quality(held=0.2, hold_ns=10**6, seed=7)) for _ in range(2))
    held = []
    for _ in range(200):
        beside.delays_ns(64, is_control=True)
        held.append(alone.delays_ns(9000))
        assert beside.delays_ns(9000) == held[-1]
    assert set(held) == {(0,), (10**6,)}
