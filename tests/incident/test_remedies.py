"""What would have saved the job."""

import pytest

from tests.incident.logs import T_S, error, job_end, nic_flap, watchdog

DEATH_S = 10 + 8 * T_S


@pytest.mark.parametrize(
    ("length_s", "options", "says"),
    [
        (None, {}, "never comes back"),
        (3 * 86_400, {}, "outlast the watchdog's 10 min"),
        (59.9, {"watchdog": "1min"}, "outlast the watchdog's 60.0 s"),
    ],
)
def test_no_timeout_outlives_a_dead_link_or_the_watchdog(explain, length_s, options, says):
    result = explain(nic_flap(10, length_s), error(DEATH_S), **options)
    assert result.data["saved_by"]["ib_timeout"] is None
    assert says in result.data["answer"]["remedy"]
    assert "NCCL's port failover" in result.data["saved_by"]["others"]


def test_no_timeout_is_named_for_an_outage_whose_end_was_not_logged(explain):
    result = explain(nic_flap(10, None), error(DEATH_S), nic_flap(500, 1))
    assert result.data["cause"]["up_unlogged"]
    assert result.data["saved_by"]["ib_timeout"] is None
    assert "never comes back" not in result.summary


def test_a_timeout_that_survives_only_by_a_lucky_retry_is_not_recommended(explain):
    """At 19, the fifth retry comes 10.7 s after the first down, when the link is briefly up."""
    result = explain(nic_flap(10, 10.6), error(DEATH_S), nic_flap(20.9, 10))
    saved = result.data["saved_by"]
    assert (saved["tried"][0]["outcome"], saved["ib_timeout"]) == ("survived", 20)
    assert "NCCL_IB_TIMEOUT=19 survives only because" in result.data["answer"]["remedy"]


def test_no_timeout_is_sure_of_a_link_that_bounces_past_what_is_replayed(explain, monkeypatch):
    monkeypatch.setattr("testbed.incident.schedule.MOST_FAULTS", 5)
    result = explain(*(nic_flap(10 + 2.1 * n, 2) for n in range(400)), error(DEATH_S))
    assert (len(result.campaign["faults"]), result.data["saved_by"]["ib_timeout"]) == (6, None)
    assert "leaves out 394 less related faults" in " ".join(result.data["notes"])


def test_a_low_retry_count_is_raised_before_the_timeout(explain):
    result = explain(nic_flap(10, 5), error(10 + 3 * T_S), ib_retry_cnt=2)
    saved = result.data["saved_by"]
    assert (saved["ib_timeout"], saved["ib_retry_cnt"]) == (18, 7)


def test_a_job_that_hung_until_its_watchdog_is_traced_to_the_outage_that_began_its_step(explain):
    lines = nic_flap(10, 40), nic_flap(1500, 50, "gpu-a01"), watchdog(1810.2, 1800)
    result = explain(*lines, ib_timeout=None)
    assert (result.data["cause"]["duration_s"], result.data["saved_by"]["ib_timeout"]) == (40, 21)


def test_the_scheduler_s_word_alone_makes_an_older_default_only_a_suggestion(explain):
    result = explain(nic_flap(10, 9.2), job_end(25, 1), ib_timeout=None)
    assert (result.data["cause"]["confirmed"], result.verdict) == (False, "fail")
    assert "the default of NCCL 2.14 to 2.22" in result.data["answer"]["agreement"]


def test_an_outage_past_the_watchdog_keeps_its_length_and_a_longer_watchdog_saves_it(explain):
    result = explain(nic_flap(10, 900), watchdog(610.2), ib_timeout=25)
    assert result.campaign["faults"][0]["duration"] == "15min"
    title = "NCCL_IB_TIMEOUT=25 and a watchdog of 19 min"
    (tried,) = (it for it in result.data["saved_by"]["tried"] if it["title"] == title)
    assert tried["seeds"][0]["stall_s"] == pytest.approx(7 * 128 * T_S, abs=0.05)
    assert "The watchdog's 10 min run out before the retries" in result.data["answer"]["cause"]


def test_a_later_outage_that_the_remedy_would_not_outlive_is_named(explain):
    later = nic_flap(25, 14, "gpu-a04"), nic_flap(100, 45, "gpu-a01")
    remedy = explain(nic_flap(10, 9.2), error(DEATH_S), *later).data["answer"]["remedy"]
    assert "It would not have outlived gpu-a01:enp24s0np0" in remedy
