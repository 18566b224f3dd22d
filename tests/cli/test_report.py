"""`report` on folders that were made by hand, and on what can befall them."""

import shutil

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.results import Folder
from tests.analysis.story import Story


@pytest.fixture
def results(tmp_path):
    folder = Folder(tmp_path / "out")
    folder.create()
    journals = [Story(job=False, seed=seed).fault("h0-s0", 10, 20).events for seed in (1, 2)]
    for events in journals:
        folder.write_journal(events[0].trial, events)
    folder.write_tables(analyse(journals))
    expect = [{"metric": "detect_ms", "below": 5}]
    folder.write_manifest({"campaign": {"expect": expect}, "trials": {"planned": 3, "finished": 2}})
    return folder.path


def test_report_says_that_a_run_is_partial_and_exits_as_its_expectations_decide(testbed, results):
    done = testbed("report", results)
    assert (done.returncode, done.stderr) == (1, "a partial run: 2 of 3 trials finished\n")
    assert "FAIL: median detect_ms below 5: never" in done.stdout


def cut_short(trial):
    journal = trial / "events.jsonl"
    journal.write_text(journal.read_text().splitlines(keepends=True)[0])


@pytest.mark.parametrize(
    ("damage", "status", "says"),
    [
        (shutil.rmtree, 2, "finished 2 trials, but 1 have a journal"),
        (lambda trial: shutil.copytree(trial, f"{trial} copy"), 2, "out of its place"),
        (lambda trial: (trial / "../../manifest.json").write_text("{}"), 2, "is damaged"),
        (lambda trial: (trial / "../../manifest.json").write_text('{"format": 2}'), 2, "newer"),
        (cut_short, 3, "a journal is cut short"),
    ],
)
def test_a_damaged_folder_is_named_and_its_tables_are_kept(testbed, results, damage, status, says):
    table = (results / "faults.csv").read_text()
    damage(next((results / "trials").iterdir()))
    done = testbed("report", results)
    assert (done.returncode, (results / "faults.csv").read_text()) == (status, table)
    assert says in done.stderr
