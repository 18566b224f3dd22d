import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.spec.units import MS, TIME, S
from testbed.text.durations import format_countdown, format_duration

NCCL_BUDGET_NS = 7 * 4096 * 2**18


@pytest.mark.parametrize(
    "text", ["0s", "300us", "3.3ms", "500ms", "1.5s", "90s", "99s", "10min", "90min", "2h"]
)
def test_a_setting_comes_back_as_a_person_wrote_it(text):
    for style in ("setting", "exact"):
        assert format_duration(int(TIME.parse(text)), style) == text


def test_nccls_budget_is_in_seconds():
    assert format_duration(NCCL_BUDGET_NS, "setting") == "7.516s"
    assert format_duration(NCCL_BUDGET_NS, "exact") == "7.516192768s"


@pytest.mark.parametrize(
    ("ns", "text"),
    [
        (1_783_000, "1.8 ms"),
        (368.2 * MS, "368 ms"),
        (999.6 * MS, "1.00 s"),
        (99 * S, "99.0 s"),
        (150 * S, "2.5 min"),
        (12 * 3600 * S, "12 h"),
        (348 * 86_400 * S, "348 days"),
        (-2 * MS, "-2.0 ms"),
        (math.inf, "never"),
    ],
)
def test_a_measured_time_is_rounded_to_what_a_reader_can_use(ns, text):
    assert format_duration(ns) == text


@given(st.integers(0, 10**17))
def test_an_exact_duration_reads_back_as_it_was(ns):
    assert TIME.parse(format_duration(ns, "exact")) == ns


@given(st.integers(0, 10**17))
def test_a_setting_reads_back_within_its_rounding(ns):
    assert TIME.parse(format_duration(ns, "setting")) == pytest.approx(ns, rel=5e-4)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0:00"), (59.6, "1:00"), (3599, "59:59"), (3900, "1:05:00")]
)
def test_a_countdown_reads_like_a_stopwatch(seconds, text):
    assert format_countdown(seconds) == text
