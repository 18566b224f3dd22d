import json
from dataclasses import replace
from random import Random

import pandas as pd
import pytest
from click.testing import CliRunner

from testbed import journal
from testbed.analysis.scoring import totals
from testbed.analysis.scoring.decoys import DECOYS, with_decoys
from testbed.cli import testbed as cli
from testbed.errors import InputError
from testbed.journal import stored
from tests.analysis.story import keep
from tests.health.fake_trial import MS, FakeTrial
from tests.health.test_diagnosis import worn


def right(**how):
    trial = FakeTrial(**how).until(300).injected("flap", "h0:rail0", effect="dead").until(400)
    return trial.down("h0:rail0").until(600)


def wrong(**how):
    trial = FakeTrial(**how).until(300).injected("flap", "h0:rail0", effect="dead")
    return trial.down("h1:rail1").until(600)


def unseen(**how):
    return FakeTrial(**how).until(300).injected("bit-flip", node="h2", effect="stress").until(600)


@pytest.mark.parametrize(
    ("make", "row"),
    [
        (right, ("right", "h0:rail0", 1, 0, 100)),
        (wrong, ("wrong", "h1:rail1", 0, 1, None)),
        (unseen, ("unseen", None, 0, 0, None)),
        (lambda: FakeTrial().until(300), ("quiet", None, None, 0, None)),
        (
            lambda: FakeTrial().until(100).down("h0:rail0").until(300),
            ("false", "h0:rail0", None, 1, None),
        ),
    ],
    ids=["right", "wrong", "unseen", "quiet", "false"],
)
def test_the_likeliest_finding_is_graded_against_what_was_injected(make, row):
    columns = ("diagnosis", "culprit", "right_culprit", "false_accusations", "diagnose_ms")
    assert make().card.row().values == dict(zip(columns, row, strict=True))


def test_naming_the_link_before_its_fault_began_is_a_lucky_guess():
    trial = (
        FakeTrial()
        .until(100)
        .down("h0:rail0")
        .until(300)
        .injected("flap", "h0:rail0", effect="dead")
    )
    assert trial.until(400).card.grades["diagnosis"] == "wrong"


def test_an_accusation_long_after_the_repair_is_not_explained_by_it():
    trial = FakeTrial().until(0).injected("flap", "h0:rail0", effect="dead").until(100)
    (start,) = (it for it in trial.events if it.type == "fault")
    trial.add(journal.Fault, start.fault, "end", start.links, []).until(3200).down("h0:rail0")
    assert trial.card.grades["diagnosis"] == "wrong"


@pytest.mark.parametrize(("method", "names_trouble"), [("straggler", True), ("audit", False)])
def test_the_kind_of_trouble_is_scored_beside_the_culprit(method, names_trouble):
    trial = FakeTrial().until(100).injected("straggler", node="h2", effect="stress")
    card = trial.add(journal.Alarm, method, "h2", "").card
    assert (card.grades["diagnosis"], card.names_trouble) == ("right", names_trouble)


def test_a_busy_machine_and_a_healthy_error_rate_are_no_faults():
    trial = FakeTrial().until(100).injected("cpu", effect="stress")
    assert (
        trial.injected("ber", "h0:rail0", effect="stress", mode="clean").until(300).card.truth == []
    )


def test_a_method_is_scored_on_all_that_it_names_and_the_faults_that_it_is_for():
    scores = {
        it.method: it for it in totals.method_scores([it().card for it in (right, wrong, unseen)])
    }
    detector, whole = scores["detector"], scores["diagnosis"]
    assert (detector.precision, detector.recall, detector.detect_ms) == (0.5, 0.5, 100)
    assert (scores["carrier"].precision, scores["carrier"].recall) == (None, 0)
    assert (scores["loss"].recall, whole.seen, whole.due) == (None, 1, 3)
    assert (whole.cores, scores["diagnosis, no optics"].cores) == (0.03, 0.01)
    assert "audit" not in scores


def test_errors_that_only_the_modules_show_go_unseen_without_them():
    trial = FakeTrial().until(300).injected("ber", "h1:rail0", effect="stress", mode="corrected")
    grades = worn(trial, "h1:rail0", "dirt", 1e-4).until(800).card.grades
    assert (grades["diagnosis"], grades["diagnosis, no optics"]) == ("right", "unseen")


def test_decoys_fall_only_on_healthy_ports_and_fool_the_bare_rules():
    trial = FakeTrial().until(1000)
    readings, faulty = [it for it in trial.events if it.type == "optics"], {"h0:rail0", "h1:rail0"}
    originals = {(it.t_ns, it.node, it.port): it for it in readings}
    for seed in range(20):
        laid = with_decoys(readings, faulty, 900 * MS, Random(seed))
        changed = [it for it in laid if it != originals[it.t_ns, it.node, it.port]]
        assert len({(it.node, it.port) for it in changed}) == DECOYS
        assert all(it.link not in faulty and it.t_ns >= 0 for it in changed)
    counts = trial.card.counts
    assert (counts["optics"].false, counts["optics, decoys"].false > 0) == (0, True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    marked_up = unseen(seed=3, scenario="host")
    marked_up.add(journal.Alarm, "ecc", "h2", "<script>\x1b[2J").until(700)
    wards = [right(seed=1), unseen(seed=2), marked_up, FakeTrial(seed=4).until(300)]
    return keep(tmp_path_factory.mktemp("results") / "run", [trial.events for trial in wards])


def diagnose(*arguments):
    return (
        CliRunner().invoke(cli, ["diagnose", *map(str, arguments)], catch_exceptions=False).stdout
    )


def test_diagnose_lists_findings_likeliest_first_with_their_evidence(folder):
    first, second = json.loads(diagnose(folder, "--json"))["findings"]
    assert (first["trial"], first["culprit"], second["culprit"]) == ("1-fake", "h0:rail0", "h2")
    assert first["evidence"] == ["h0 found it down at 400 ms"]
    assert diagnose(folder, "--trial", 4) == "4-fake\n  nothing found wrong\n"
    assert "\x1b" not in diagnose(folder)


def test_what_went_unseen_is_reported_as_unseen(folder):
    assert "2-fake: bit-flip on h2: unseen" in diagnose(folder, "--score")
    grades = [it["grades"] for it in json.loads(diagnose(folder, "--score", "--json"))["trials"]]
    column = pd.read_csv(folder / "trials.csv").diagnosis
    assert (
        [it["diagnosis"] for it in grades] == list(column) == ["right", "unseen", "right", "quiet"]
    )


def test_the_report_holds_the_diagnosis_as_text(folder):
    page = (folder / "report.html").read_text()
    for words in ("h0 found it down at 400 ms", "&lt;script&gt;", "bit-flip on h2: unseen"):
        assert words in page


def test_results_without_journals_cannot_be_diagnosed(folder, tmp_path):
    (tmp_path / "manifest.json").write_bytes((folder / "manifest.json").read_bytes())
    with pytest.raises(InputError, match="has no journals"):
        diagnose(tmp_path)


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("counters", {"link": "h9:rail0"}, 'no link "h9:rail0"'),
        ("optics", {"node": "spine0"}, '"spine0" is not an end'),
        ("counters", {"tx_bytes": 2**64}, "too large"),
        ("trial", {"job_hosts": {"job": ["h0", "h9"]}}, 'no host "h9"'),
    ],
    ids=["link", "node", "count", "host"],
)
def test_telemetry_that_cannot_be_true_is_refused_by_its_line(write, kind, change, cause):
    events = FakeTrial().until(100).events
    line, event = next((n, it) for n, it in enumerate(events) if it.type == kind)
    events[line] = replace(event, **change)
    with pytest.raises(InputError, match=f":{line + 1}: .*{cause}"):
        stored.load(write(stored.dump(events)))
