"""Skipping changes no result, and a long quiet stretch is a few lines of the journal."""

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign import csv_tables
from testbed.spec import limits
from tests.books import check_books
from tests.sim.campaigns import TWO_PODS, flap, job, journals, tables, varied


def as_text(found):
    return csv_tables.dump(found.faults), csv_tables.dump(found.trials)


@pytest.mark.parametrize("seed", range(24))
def test_skipping_steps_and_rounds_changes_no_result(seed):
    (skipped,), (in_full,) = (journals(skips, **varied(seed)) for skips in (True, False))
    assert as_text(analyse([skipped])) == as_text(analyse([in_full]))
    assert {event.count for event in in_full if event.type == "steps"} == {1}
    news = [[it for it in events if it.type != "steps"] for events in (skipped, in_full)]
    assert news[0] == news[1]
    check_books(skipped)


def test_a_quiet_month_of_short_steps_is_a_few_lines():
    keys = {"workload": job(size="1MiB"), "detectors": {"kind": "token", "runtime": "hardware"}}
    (events,) = journals(duration="720h", responses="failover", **keys)
    trial = analyse([events]).trials.iloc[0]
    assert len(events) < 30
    assert trial.steps == pytest.approx(720 * 3600e3 / trial.baseline_step_ms, rel=0.1)
    assert (trial.goodput, trial.outcome) == (1, "unaffected")


@pytest.mark.parametrize("response", ["reroute", "failover"])
def test_routes_that_are_worked_out_when_used_are_those_of_the_whole_tables(monkeypatch, response):
    faults = [flap("1s", "leaf0--spine1"), flap("2s", "h2:rail1", at="1.5s"), flap("1s", at="4s")]
    keys = {"topology": TWO_PODS | {"spines": 2}, "workload": job(qps=4), "duration": "8s"}
    written = tables(faults=faults, responses=response, **keys).faults
    monkeypatch.setattr(limits, "JOURNALLED_ROUTES_LINKS", 0)
    unwritten = tables(faults=faults, responses=response, **keys).faults
    assert written.path_ghost_s.notna().all()
    assert unwritten.path_ghost_s.isna().all()
    others = [name for name in written if name not in ("path_ghost_s", "reroute_ms")]
    assert written[others].equals(unwritten[others])
