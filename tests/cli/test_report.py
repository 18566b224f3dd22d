"""`report` and `check` on folders that were made by hand, and on what can befall them."""

import json
import shutil
from itertools import pairwise
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from testbed import api
from tests.analysis.story import Story, dies, keep, survives

NASTY = "=1+1 <b>&amp; *x* | [a](b) `c` @d #1 www.e.org :f:"


@pytest.fixture
def results(tmp_path):
    journals = [Story(job=False, seed=seed).fault("h0-s0", 10, 20).events for seed in (1, 2)]
    return keep(tmp_path / "out", journals, [{"metric": "detect_ms", "below": 5}], planned=3)


def test_report_says_that_a_run_is_partial_and_exits_as_its_expectations_decide(testbed, results):
    (results / "report.html").unlink()
    done = testbed("report", results)
    assert (done.returncode, (results / "report.html").exists()) == (1, True)
    assert "FAIL: median detect_ms below 5: never" in done.stdout
    assert "INCONCLUSIVE: every trial has run: 2 of 3 have" in done.stdout


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (shutil.rmtree, "finished 2 trials, but 1 have a journal"),
        (lambda trial: shutil.copytree(trial, f"{trial} copy"), "out of its place"),
        (lambda trial: (trial / "../../manifest.json").write_text("{}"), "is damaged"),
        (lambda trial: (trial / "../../manifest.json").write_text('{"format": 2}'), "newer"),
    ],
)
def test_a_damaged_folder_is_named_and_its_tables_are_kept(testbed, results, damage, says):
    table = (results / "faults.csv").read_text()
    damage(next((results / "trials").iterdir()))
    done = testbed("report", results)
    assert (done.returncode, (results / "faults.csv").read_text()) == (2, table)
    assert says in done.stderr


@pytest.mark.parametrize(("share", "detect_ms"), [(0.8, [15]), (0.05, []), (0.001, []), (0, [])])
def test_a_half_written_journal_is_read_as_far_as_it_goes_and_marked(
    testbed, tmp_path, share, detect_ms
):
    results = keep(tmp_path / "out", [survives(15)])
    whole, (path,) = (results / "trials.csv").read_text(), results.glob("trials/*/*")
    path.write_bytes((data := path.read_bytes())[: int(share * len(data))] + bytes(9))
    done = testbed("report", results)
    assert (done.returncode, "error: the journal is cut short" in done.stdout) == (3, True)
    assert list(pd.read_csv(results / "trials.csv").reason) == ["the journal is cut short"]
    assert list(pd.read_csv(results / "faults.csv").detect_ms) == detect_ms
    assert (results / "replaced/1-trials.csv").read_text() == whole


def test_many_journals_are_read_on_every_core_to_the_same_tables(testbed, tmp_path):
    results = keep(tmp_path / "out", [survives(seed, seed=seed) for seed in range(20)])
    table = (results / "faults.csv").read_text()
    (results / "faults.csv").unlink()
    assert (testbed("report", results).returncode, (results / "faults.csv").read_text()) == (
        0,
        table,
    )


@pytest.mark.parametrize(
    ("bounds", "status", "tags"),
    [
        ({"below": 20}, 0, []),
        ({"below": 10}, 1, ["failure"]),
        ({"below": 20, "mode": "one-way"}, 4, ["skipped"]),
    ],
)
def test_check_exits_by_its_verdict_and_writes_junit(testbed, tmp_path, bounds, status, tags):
    expect = [{"metric": "agree_ms", "detector": NASTY, **bounds}]
    results = keep(tmp_path / "out", [survives(15, detector=NASTY)], expect, name=NASTY + "\x01")
    assert testbed("check", results, "--junit", "new/junit.xml").returncode == status
    (suite,) = ElementTree.parse(tmp_path / "new/junit.xml").getroot()
    (case,) = suite.iter("testcase")
    assert (suite.get("tests"), suite.get("failures")) == ("1", str(status % 2))
    assert [child.tag for child in case] == tags
    assert case.get("name") in suite.findtext("system-out")
    assert NASTY in case.get("name")


def test_check_does_not_pass_with_nothing_to_check_or_with_a_failed_trial(testbed, tmp_path):
    assert testbed("check", keep(tmp_path / "bare", [survives(15)])).returncode == 4
    broken = [survives(15), survives(15, seed=2)[:1]]
    done = testbed("check", keep(tmp_path / "out", broken, [{"metric": "agree_ms", "below": 99}]))
    assert (done.returncode, done.stdout.splitlines()[-1]) == (3, "error")


def test_a_baseline_serves_even_without_its_journals(testbed, tmp_path):
    def run(name, ms):
        journals = [survives(ms + n, seed=n, detector=NASTY, sweep={"x.y": 2}) for n in range(3)]
        expect = [{"metric": "agree_ms", "below": 99, "sweep": {"x.y": 2}}]
        return keep(tmp_path / name, journals, expect)

    shutil.rmtree((baseline := run("before", 10)) / "trials")
    assert api.load(baseline).passed
    assert list(api.load(baseline).faults.detector) == [NASTY] * 3
    assert list(pd.read_csv(baseline / "faults.csv").detector) == [f"'{NASTY}"] * 3
    assert testbed("check", run("same", 11), "--baseline", baseline).returncode == 0
    done = testbed("check", slower := run("slower", 40), "--baseline", baseline)
    assert (done.returncode, "FAIL: median detect_ms no worse" in done.stdout) == (1, True)
    assert testbed("check", slower, "--baseline", baseline, "--tolerance", 400).returncode == 0


def test_names_stay_text_in_markdown(testbed, tmp_path):
    journals = [survives(15, detector=NASTY, scenario=NASTY, seed=seed) for seed in range(3)]
    journals += [dies(scenario=NASTY, seed=seed) for seed in range(3)]
    done = testbed("report", keep(tmp_path / "out", journals, name=NASTY), "--markdown")
    tokens = MarkdownIt("commonmark").enable("table").parse(done.stdout)
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close"}
    texts = [token.content for token in inline]
    assert [text.replace("\u2060", "") for text in texts].count(NASTY) == 6
    assert not any(magic in "".join(texts) for magic in ("@d", "#1", "www.", ":f:"))


def test_a_perfetto_trace_has_the_fault_the_ghost_and_the_steps_on_tracks_that_do_not_overlap(
    testbed, tmp_path
):
    results = keep(tmp_path / "out", [survives(15)])
    assert "did you mean" in testbed("report", results, "--perfetto", "flaps-token").stderr
    events = json.loads(testbed("report", results, "--perfetto", "flaps-token-reroute-1").stdout)
    events = pd.DataFrame(events["traceEvents"])
    groups = events[events.name == "process_name"].set_index("pid")["args"].str["name"]
    slices = events[events.ph == "X"].assign(group=lambda rows: rows.pid.map(groups))
    (fault,), (ghost,) = (slices[slices.group == g].itertuples() for g in ("Faults", "Ghosts"))
    assert (fault.ts, ghost.ts, ghost.dur) == (3e6, 3e6, 15e3)
    assert slices[slices.group == "Job job"].dur.max() == 115e3
    for _, track in slices.sort_values("ts").groupby("tid"):
        assert all(a.ts + a.dur <= b.ts for a, b in pairwise(track.itertuples()))
