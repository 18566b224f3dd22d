"""A results folder that an earlier commit wrote can be resumed, and only by its own campaign.

Commit 80b7882 wrote format-1/. Commit e6dee03 wrote text-digest/: each folder there is a run that
stopped before its first trial, but for half-done/, which has the journal of one trial out of two.
"""

import json
import shutil
from pathlib import Path

import pytest

from testbed import api, journal
from testbed.campaign import local
from testbed.campaign.trial_result import TrialResult, failure

RELEASED = Path(__file__).parent
STORED = RELEASED / "text-digest"
RING = {"workload.engine": "ring"}
"""The upgrade step for a campaign that named no engine."""
UPGRADES = {"spellings": RING | {"workload.stall_limit": "7.516192768s"}, "swept-values": RING}


@pytest.fixture
def ran(monkeypatch):
    """The names of the trials that have been run. They are given a journal without a lab."""
    names = []

    def run_trial(plan, one, *_):
        names.append(one.name)
        header, end = failure(plan, one, "").events
        return TrialResult([header, journal.End(end.t_ns)], {})

    monkeypatch.setattr(local, "run_trial", run_trial)
    monkeypatch.setattr(local.doctor, "require", lambda *_: None)
    monkeypatch.setattr(local, "describe", lambda _: {})
    return names


@pytest.fixture
def copy(tmp_path):
    return lambda folder: shutil.copytree(folder, tmp_path / "out")


def three_hosts(spines=1):
    return api.load_fabric({"kind": "rail", "hosts": 3, "rails": 2, "spines": spines})


@pytest.mark.parametrize(("name", "trials"), [("spellings", 6), ("swept-values", 8)])
def test_a_run_is_resumed_although_its_durations_are_spelt_otherwise(ran, copy, name, trials):
    out = copy(STORED / name)
    assert json.loads((out / "manifest.json").read_text())["campaign"]["duration"] == "1.65min"
    for _ in range(2):
        results = api.run(STORED / f"{name}.yaml", out=out, resume=True, settings=UPGRADES[name])
        assert len(results.trials) == trials
    assert len(ran) == trials


def test_a_sweep_over_whole_workloads_detectors_and_faults_is_resumed(ran, copy, monkeypatch):
    """This fails if one of those models changes the order of its keys, or gains a default."""

    def stop(*_):
        raise api.MachineError("the first trial began")

    monkeypatch.setattr(local, "run_trial", stop)
    with pytest.raises(api.MachineError, match="the first trial began"):
        api.run(STORED / "swept-kinds.yaml", out=copy(STORED / "swept-kinds"), resume=True)


def test_a_run_on_a_given_fabric_is_resumed_only_on_that_fabric(ran, copy):
    campaign, out = STORED / "swept-values.yaml", copy(STORED / "given-fabric")
    with pytest.raises(api.InputError, match="gives another fabric"):
        api.run(campaign, out=out, resume=True, fabric=three_hosts(spines=2), settings=RING)
    results = api.run(campaign, out=out, resume=True, fabric=three_hosts(), settings=RING)
    assert len(results.trials) == 8


def test_another_value_is_refused_and_named_in_todays_spelling(ran, copy):
    out = copy(STORED / "spellings")
    with pytest.raises(api.InputError, match="duration was 99s and is now 100s"):
        api.run(
            STORED / "spellings.yaml",
            out=out,
            resume=True,
            settings=UPGRADES["spellings"] | {"duration": "100s"},
        )


def test_only_the_missing_trial_of_a_released_run_is_run(ran, copy):
    out = copy(RELEASED / "format-1/lossy")
    shutil.rmtree(out / "trials/3-default-carrier-reroute-s3")
    campaign = RELEASED / "format-1/lossy.yaml"
    with pytest.raises(api.InputError, match="engine was ring and is now roce"):
        api.run(campaign, out=out, resume=True)
    assert len(api.run(campaign, out=out, resume=True, settings=RING).trials) == 3
    assert ran == ["3-default-carrier-reroute-s3"]


def test_a_half_done_run_opens_and_keeps_the_journal_that_it_has(ran, copy):
    out = copy(STORED / "half-done")
    (first,) = out.glob("trials/*/events.jsonl")
    before = first.read_bytes()
    assert list(api.load(out).faults.detected) == ["yes"]
    assert len(api.run(STORED / "half-done.yaml", out=out, resume=True).trials) == 2
    assert (ran, first.read_bytes()) == (["2-default-carrier-reroute-s2"], before)


def test_the_digest_that_is_written_stays_the_same(ran, tmp_path):
    """If this value changes, no folder that has been written with it can be resumed."""
    api.run(STORED / "swept-values.yaml", out=tmp_path, settings=RING)
    digest = json.loads((tmp_path / "manifest.json").read_text())["digest"]
    assert digest == "03055dd1dd0ab832ff054a77bd045fc89bbb939ee84a1f1a2baafe5f30c1b250"
