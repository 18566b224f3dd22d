"""The table of rules, at each of its edges."""

from dataclasses import replace

import pytest

from testbed.fabric.graph import Port
from testbed.fabric.physical import Wear
from testbed.health.optics.reading import Flag, Limits, Reading
from testbed.health.optics.rules import judge
from testbed.monitor.sensor import Sensor
from tests.machine import modules_imported_by


def lanes(usual, of_lane_1=None):
    return {0: usual, 1: usual if of_lane_1 is None else of_lane_1, 2: usual, 3: usual}


NEW = Reading(
    "rail0",
    "A1",
    temperature_c=45,
    ber=lanes(1e-10),
    symbol_errors=lanes(100),
    rx_dbm=lanes(-1.88),
    bias_ma=lanes(60),
    esnr_db=lanes(22),
    uncorrectables=0,
    flaps=0,
    speed_bps=400,
    rated_bps=400,
)


@pytest.mark.parametrize(
    ("change", "verdict", "rule"),
    [
        ({"ber": lanes(0, 9.9e-8)}, "healthy", None),
        ({"ber": lanes(0, 1e-7)}, "watch", "ber"),
        ({"ber": lanes(0, 1e-5)}, "watch", "ber"),
        ({"ber": lanes(0, 1.1e-5)}, "replace", "ber"),
        ({"link_ber": 2e-5}, "replace", "ber"),
        ({"uncorrectables": 1}, "replace", "uncorrectables"),
        ({"symbol_errors": lanes(100, 10**5)}, "healthy", None),
        ({"symbol_errors": lanes(100, 10**5), "ber": lanes(0, 5e-8)}, "watch", "symbol-errors"),
        ({"symbol_errors": lanes(1, 99), "counted_s": 1e6}, "watch", "symbol-errors"),
        ({"rx_dbm": lanes(-2.88)}, "healthy", None),
        ({"rx_dbm": lanes(-2.89)}, "watch", "rx-power"),
        ({"rx_dbm": lanes(-0.5)}, "watch", "rx-power"),
        ({"rx_dbm": lanes(-3.87)}, "watch", "rx-power"),
        ({"rx_dbm": lanes(-3.88)}, "replace", "rx-power"),
        ({"bias_ma": lanes(60, 63)}, "healthy", None),
        ({"bias_ma": lanes(60, 68.9)}, "watch", "bias"),
        ({"bias_ma": lanes(60, 69)}, "replace", "bias"),
        ({"bias_ma": lanes(60, 0)}, "watch", "bias"),
        ({"temperature_c": 59.9}, "healthy", None),
        ({"temperature_c": 60}, "watch", "temperature"),
        ({"temperature_c": 65}, "watch", "temperature"),
        ({"temperature_c": 65.1}, "replace", "temperature"),
        ({"esnr_db": lanes(22, 21.1)}, "healthy", None),
        ({"esnr_db": lanes(22, 21)}, "watch", "esnr"),
        ({"esnr_db": lanes(22, 18)}, "replace", "esnr"),
        ({"flaps": 1}, "replace", "flaps"),
        ({"speed_bps": 200}, "replace", "speed"),
        ({"width": 2, "rated_width": 4}, "replace", "speed"),
        ({"fec_histogram": {0: 9, 11: 1, 15: 0}}, "healthy", None),
        ({"fec_histogram": {0: 9, 12: 1}}, "watch", "fec-margin"),
        ({"tx_dbm": lanes(1, -40)}, "watch", "tx-power"),
        ({"limits": {"temperature_c": Limits(0, 5, 44, 50)}}, "watch", "threshold"),
        ({"limits": {"rx_dbm": Limits(-1, 0, 3, 4)}}, "replace", "threshold"),
        ({"limits": {"rx_dbm": Limits(0, 0, 0, 0)}}, "healthy", None),
        ({"limits": {"rx_dbm": Limits(4, 3, 0, -1)}}, "healthy", None),
        ({"flags": (Flag("module state Fault", True),)}, "replace", "flag"),
        ({"ber": {}}, "unknown", "missing"),
        ({"temperature_c": None}, "unknown", "missing"),
        ({"rx_dbm": {0: -1.88}}, "unknown", "missing"),
    ],
)
def test_each_rule_turns_where_the_table_says(change, verdict, rule):
    judgement = judge(replace(NEW, **change), [NEW])
    assert judgement.verdict == verdict
    assert {reason.rule for reason in judgement.reasons} == {rule} - {None}


LOW_ALARM = Flag("Rx power low alarm", True, 1, "rx_dbm", "low_alarm")
TX_FAULT = Flag("Tx fault", True, 1, "tx_dbm")
OWN = {"rx_dbm": Limits(-13, -11, 4, 5)}


@pytest.mark.parametrize(
    ("flag", "change", "verdict"),
    [
        (LOW_ALARM, {"limits": OWN}, "watch"),
        (LOW_ALARM, {"limits": OWN, "rx_dbm": lanes(-12.9)}, "watch"),
        (LOW_ALARM, {"limits": OWN, "rx_dbm": lanes(-13)}, "replace"),
        (LOW_ALARM, {"limits": OWN, "rx_dbm": lanes(-14, -1)}, None),
        (LOW_ALARM, {"rx_dbm": lanes(-5.9)}, "watch"),
        (LOW_ALARM, {"rx_dbm": lanes(-15)}, "replace"),
        (LOW_ALARM, {"rx_dbm": lanes(-1, -40)}, None),
        (LOW_ALARM, {"rx_dbm": {}}, "watch"),
        (TX_FAULT, {"tx_dbm": lanes(1)}, "watch"),
        (TX_FAULT, {"tx_dbm": lanes(-40, 1)}, "watch"),
        (TX_FAULT, {"tx_dbm": lanes(1, -40)}, "replace"),
    ],
)
def test_a_flag_says_replace_only_if_its_own_lanes_reading_bears_it_out(flag, change, verdict):
    reasons = judge(replace(NEW, flags=(flag,), **change)).reasons
    assert [it.verdict for it in reasons if it.rule == "flag"] == [verdict] * bool(verdict)
    assert reasons


def test_lanes_may_differ_by_two_decibels_and_no_more():
    assert judge(replace(NEW, rx_dbm=lanes(-1.88, -3.88))).verdict == "healthy"
    (reason,) = judge(replace(NEW, rx_dbm=lanes(-1.88, -3.9))).reasons
    assert (reason.verdict, reason.lane) == ("watch", 1)


def test_a_module_is_compared_with_the_median_of_its_neighbours():
    neighbours = [replace(NEW, temperature_c=celsius) for celsius in (20, 35, 58, None)]
    assert judge(NEW, (), neighbours).verdict == "replace"
    assert judge(replace(NEW, temperature_c=44.9), (), neighbours).verdict == "healthy"


def test_a_ber_is_called_rising_only_when_its_history_shows_it():
    worn = replace(NEW, ber=lanes(0, 3e-6))
    assert "rising" in judge(worn, [NEW]).reasons[0].text
    assert "rising" not in judge(worn, [worn]).reasons[0].text


def test_a_count_that_day_one_already_had_is_only_watched():
    old = replace(NEW, uncorrectables=7)
    assert judge(old, [old, old]).verdict == "watch"
    assert judge(replace(NEW, uncorrectables=8), [old]).verdict == "replace"
    after_clearing = replace(NEW, uncorrectables=2)
    assert judge(after_clearing, [old]).verdict == "replace"


@pytest.mark.parametrize("counter", ["uncorrectables", "flaps"])
def test_a_count_is_not_softened_by_a_day_one_that_had_none(counter):
    blank, counted = replace(NEW, **{counter: None}), replace(NEW, **{counter: 500})
    for count in (500, 501):
        (reason,) = judge(replace(NEW, **{counter: count}), [blank, counted]).reasons
        assert (reason.verdict, "day one" in reason.text) == ("replace", False)


@pytest.mark.parametrize(
    ("gap", "worn"),
    [
        ({"rx_dbm": {0: -1.88}}, {"rx_dbm": lanes(-1.88, -3.88)}),
        ({"rx_dbm": lanes(-1.88, -40)}, {"rx_dbm": lanes(-1.88, -3.88)}),
        ({"bias_ma": lanes(60, 0)}, {"bias_ma": lanes(60, 70)}),
        ({"esnr_db": {}}, {"esnr_db": lanes(22, 18)}),
        ({"rx_dbm": lanes(-1.88, -40), "esnr_db": lanes(22, 3)}, {"esnr_db": lanes(22, 18)}),
    ],
)
def test_each_lane_takes_its_day_one_from_its_first_usable_reading(gap, worn):
    first, now = replace(NEW, **gap), replace(NEW, **worn)
    assert judge(NEW, [first]).verdict == "healthy"
    (reason,) = judge(now, [first, first, NEW, *[now] * 5]).reasons
    assert (reason.verdict, reason.lane) == ("replace", 1)


def test_filling_a_gap_in_day_one_moves_no_other_lane():
    first, dim = replace(NEW, rx_dbm={0: -1.88}), replace(NEW, rx_dbm=lanes(-4))
    assert [reason.lane for reason in judge(dim, [first, dim]).reasons] == [0]


@pytest.mark.parametrize("power", ["rx_dbm", "tx_dbm"])
def test_faint_light_is_watched_unless_the_modules_own_limits_allow_it(power):
    faint = replace(NEW, **{power: lanes(-20.01)})
    assert judge(replace(NEW, **{power: lanes(-20)})).verdict == "healthy"
    assert judge(faint).verdict == "watch"
    assert judge(replace(faint, limits={power: Limits(0, 0, 0, 0)})).verdict == "watch"
    assert judge(replace(faint, limits={power: Limits(-28, -26, 0, 1)})).verdict == "healthy"


def test_known_harm_outranks_a_missing_reading():
    judgement = judge(replace(NEW, temperature_c=61, flaps=1, missing=("no reading of bias",)))
    assert [reason.verdict for reason in judgement.reasons] == ["replace", "watch", "unknown"]


def test_a_reading_of_nothing_is_unknown():
    assert judge(Reading("rail0")).verdict == "unknown"


def test_another_modules_history_is_ignored():
    judgement = judge(replace(NEW, serial="B2", rx_dbm=lanes(-6)), [NEW])
    assert judgement.verdict == "healthy"
    assert judgement.not_judged["rx-power-drift"] == "no day one"


def test_noise_never_flags_a_sound_modelled_module(plan_of):
    def reading(event):
        by_lane = ("ber", "symbol_errors", "rx_dbm", "bias_ma", "esnr_db")
        read = {name: dict(enumerate(getattr(event, name))) for name in by_lane}
        return Reading("", event.serial, event.temperature_c, **read)

    port = Port(plan_of().fabric.links[0], side=0, number=0)
    neighbours = []
    for seed in range(100):
        sensor, history = Sensor(port, seed), []
        for second in range(1, 30):
            now = reading(sensor.read(second * 10**9, Wear(), True, 400 * 10**9))
            assert judge(now, history, neighbours[-3:]).reasons == []
            history.append(now)
        neighbours.append(now)


def test_the_rules_import_nothing_heavy():
    loaded = modules_imported_by("testbed.health.optics.rules")
    assert not {"pydantic", "pandas", "numpy", "sqlite3"} & set(loaded)
