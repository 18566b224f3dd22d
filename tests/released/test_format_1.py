"""What commit 80b7882 stored still opens whole. That commit wrote the files in format-1/."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from testbed import api
from testbed.journal import stored
from tests.books import check_books

STORED = Path(__file__).with_name("format-1")
REDEFINED = {"stall_ms", "recovery_ms", "degraded_ratio", "failback_ms", "overlaps", "goodput"}
REDEFINED |= {"outcome", "censored", "missed_faults", "baseline_step_ms", "busbw_mbit"}


@pytest.fixture(autouse=True)
def copies(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def without_journals(folder):
    return shutil.copytree(folder, f"{folder}-tables", ignore=shutil.ignore_patterns("trials"))


@pytest.mark.parametrize("name", ["lossy", "bouncing"])
def test_report_keeps_every_journal_and_every_figure_that_was_right(testbed, tmp_path, name):
    assert testbed("report", name).returncode == 1
    assert (tmp_path / name / "report.html").exists()
    for table in ("faults.csv", "trials.csv"):
        old, new = (pd.read_csv(root / name / table) for root in (STORED, tmp_path))
        kept = [column for column in old if column not in REDEFINED]
        pd.testing.assert_frame_equal(new[kept], old[kept])
    for path in (STORED / name).glob("trials/*/events.jsonl"):
        assert (tmp_path / path.relative_to(STORED)).read_bytes() == path.read_bytes()
        events = stored.load(path)
        assert len(events) == len(path.read_bytes().splitlines())
        check_books(events)


def test_report_charges_the_loss_with_the_deaths_that_it_had_been_spared(testbed, tmp_path):
    assert list(pd.read_csv(STORED / "lossy/faults.csv").outcome) == [
        "died",
        "unaffected",
        "absorbed",
    ]
    assert (
        "FAIL: max stall_ms below 300: the job died in 3 of 3" in testbed("report", "lossy").stdout
    )
    faults = pd.read_csv(tmp_path / "lossy/faults.csv")
    assert list(faults.outcome) == ["died"] * 3
    assert list(faults.lost_ms.round()) == [2783, 2623, 1773]


def test_a_gate_that_passed_on_zeros_now_fails(testbed):
    done = testbed("check", "bouncing")
    assert (done.returncode, "2 left out as already down" in done.stdout) == (1, True)


def test_a_baseline_with_journals_is_worked_out_afresh(testbed, tmp_path):
    shutil.copytree(tmp_path / "bouncing", tmp_path / "again")
    testbed("report", "again")
    done = testbed("check", "again", "--baseline", "bouncing", "--tolerance", 0, "--json")
    compared = [j for j in json.loads(done.stdout)["judgements"] if "baseline" in j["expectation"]]
    stalls = [j["detail"].split(", against ") for j in compared if "stall_ms" in j["expectation"]]
    assert [now == before for now, before in stalls] == [True, True]
    assert {j["verdict"] for j in compared} == {"pass"}


def test_old_tables_alone_open_whole_but_their_old_figures_are_never_compared(testbed, tmp_path):
    tables = without_journals(tmp_path / "bouncing")
    results, old = api.load(tables), pd.read_csv(STORED / "bouncing/faults.csv")
    assert list(results.faults.stall_ms) == list(old.stall_ms)
    assert set(results.faults) > set(old)
    assert "earlier definition" in results.summary

    for run, baseline in (("bouncing", tables), (tables, "bouncing")):
        done = testbed("check", run, "--baseline", baseline, "--json")
        verdicts = {
            (j["expectation"].split()[1], j["verdict"])
            for j in json.loads(done.stdout)["judgements"]
        }
        assert {metric for metric, verdict in verdicts if verdict == "inconclusive"} == {
            "stall_ms",
            "recovery_ms",
            "missed_faults",
            "lost_share",
        }
        assert {metric for metric, verdict in verdicts if verdict == "pass"} == {
            "detect_ms",
            "agree_ms",
            "false_alarms",
            "deaths",
            "wrong_steps",
            "baseline_step_ms",
        }


def test_a_finished_run_is_still_its_campaigns_to_resume(testbed):
    done = testbed(
        "run", "lossy.yaml", "--out", "lossy", "--resume", "--set", "workload.engine=ring"
    )
    assert (done.returncode, "3 trials already done" in done.stderr) == (1, True)


def test_the_optics_database_gives_the_same_history_and_still_judges_by_day_one(testbed, write):
    history = testbed("optics", "history", "--db", "modules.db", "--json").stdout
    assert json.loads(history) == json.loads((STORED / "history.json").read_text())
    dump = (STORED.parents[1] / "health/optics/dumps/sfp.txt").read_text()
    worn = write(dump.replace("30.000 mA", "36.000 mA"), "worn.txt")
    done = testbed("optics", "check", worn, "--db", "modules.db")
    assert "bias is 20% above day one" in done.stdout
