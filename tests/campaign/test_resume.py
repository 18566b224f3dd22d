"""Whatever ends a run, what had finished is kept, and only the rest is run again."""

import errno
import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from testbed import api, journal
from testbed.campaign import live_trial, local
from testbed.campaign.results import Folder
from testbed.campaign.trial_result import TrialResult, failure
from tests.machine import eventually, whole_journals

QUICK = """\
topology: {kind: rail, hosts: 2, rails: 1, spines: 0}
workload: none
faults: {kind: fail, at: 10ms, link: "h0:rail0"}
detectors: carrier
duration: 100ms
sweep: {topology.mtu: [1500, 4000, 9000]}
"""


@pytest.fixture
def ran(monkeypatch):
    """The trials that have been run. They are given a journal without a lab."""
    names = []

    def run_trial(plan, one, *_):
        names.append(one.name[0])
        header, end = failure(plan, one, "").events
        return TrialResult([header, journal.End(end.t_ns)], {})

    monkeypatch.setattr(local, "run_trial", run_trial)
    monkeypatch.setattr(local.doctor, "require", lambda *_: None)
    return names


def test_only_what_is_missing_or_cut_short_is_run_and_what_it_replaces_is_kept(
    ran, write, tmp_path
):
    campaign, out = write(QUICK), tmp_path / "out"
    api.run(campaign, out=out, resume=True)
    first, _, third = sorted(out.glob("trials/*/events.jsonl"))
    first.write_bytes(half := first.read_bytes()[:-10])
    shutil.rmtree(third.parent)
    for _ in range(2):
        results = api.run(campaign, out=out, resume=True)
        assert (ran, list(results.trials["topology.mtu"])) == (list("12313"), [1500, 4000, 9000])
    assert results.passed
    assert [path.read_bytes() for path in out.glob("replaced/*/events.jsonl")] == [half]
    assert len(pd.read_csv(out / "replaced/1-trials.csv")) == 3


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"settings": {"faults.0.at": "20ms"}}, "faults.0.at was 10ms and is now 20ms"),
        ({"settings": {"seeds": [1, 2]}}, r"seeds was \[1\] and is now \[1, 2\]"),
        ({"backend": "mininet"}, "backend was netns and is now mininet"),
    ],
)
def test_a_campaign_that_has_changed_is_refused(ran, write, tmp_path, change, says):
    api.run(write(QUICK), out=tmp_path / "out")
    with pytest.raises(api.InputError, match=says):
        api.run(write(QUICK), out=tmp_path / "out", resume=True, **change)
    assert len(ran) == 3


def test_the_same_values_in_other_units_are_the_same_campaign(ran, write, tmp_path):
    api.run(write(QUICK), out=tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"100ms"', '"0.1 seconds"'))
    respelt = QUICK.replace("10ms", "10000us").replace("100ms", "0.1s")
    assert api.run(write(respelt), out=tmp_path, resume=True).passed
    assert len(ran) == 3


def test_a_setting_that_the_manifest_lacks_is_taken_to_have_had_its_default(ran, write, tmp_path):
    api.run(write(QUICK), out=tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    del manifest["campaign"]["workload"]["rto_min"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert api.run(write(QUICK), out=tmp_path, resume=True).passed
    with pytest.raises(api.InputError, match="rto_min was 20ms and is now 1s"):
        api.run(write(QUICK), out=tmp_path, resume=True, settings={"workload.rto_min": "1s"})


def test_jobs_in_another_order_are_another_campaign(ran, write, tmp_path):
    def run(jobs):
        shared = QUICK.replace("workload: none", f"workload: {{kind: shared, jobs: {jobs}}}")
        api.run(write(shared), out=tmp_path, resume=True)

    run("{a: {}, b: {}}")
    with pytest.raises(api.InputError, match=r"workload.jobs was in the order \['a', 'b'\]"):
        run("{b: {}, a: {}}")


@pytest.mark.parametrize(
    "edited", ["ratio: 2%, duration: 10ms", "ratio: 1%", "ratio: 1%, burst: 3"]
)
def test_a_change_in_a_file_that_the_sweep_names_is_refused(ran, write, tmp_path, edited):
    def run(settings):
        write(f'- {{kind: loss, at: 10ms, link: "h0:rail0", {settings}}}', "lossy.yaml")
        campaign = write(QUICK.replace("topology.mtu: [1500, 4000, 9000]", "faults: [lossy.yaml]"))
        return api.run(campaign, out=tmp_path / "out", resume=True)

    run("ratio: 1%, duration: 10ms")
    assert run("ratio: 0.01, duration: 0.01s").passed
    with pytest.raises(api.InputError, match="a file that it names"):
        run(edited)
    assert len(ran) == 1


def test_on_another_machine_a_pair_that_was_half_done_is_run_whole(
    ran, write, tmp_path, monkeypatch
):
    how = {"settings": {"detectors": ["none", "carrier"]}, "out": tmp_path / "out", "resume": True}
    api.run(write(QUICK), **how)
    shutil.rmtree(next(tmp_path.glob("out/trials/6-*")))
    monkeypatch.setenv("TESTBED_MACHINE", "another")
    assert (
        list(api.run(write(QUICK), **how).trials.machine == "another") == [False] * 4 + [True] * 2
    )


def test_two_runs_cannot_write_to_one_folder(ran, write, tmp_path):
    api.run(write(QUICK), out=tmp_path / "out")
    with Folder(tmp_path / "out").locked(), pytest.raises(api.InputError, match="another run"):
        api.run(write(QUICK), out=tmp_path / "out", resume=True)


@pytest.mark.parametrize("writes", range(8))
def test_a_disk_that_fills_at_any_write_leaves_a_folder_that_resumes(
    ran, write, tmp_path, monkeypatch, writes
):
    out, allowed = tmp_path / "out", iter(range(writes))

    def fsync(_):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fsync)
        with pytest.raises(api.MachineError, match="No space left"):
            api.run(write(QUICK), out=out)
    kept = [path.parent.name[0] for path in out.glob("trials/*/events.jsonl")]
    assert list(out.rglob("*.part")) == []
    ran.clear()
    assert api.run(write(QUICK), out=out, resume=True).passed
    assert sorted(kept + ran) == list("123")


def test_one_failed_trial_does_not_end_the_campaign(write, monkeypatch):
    def open_lab(fabric, *_, **__):
        raise (api.MachineError if fabric.mtu < 9000 else KeyError)(fabric.mtu)

    monkeypatch.setattr(live_trial, "open_lab", open_lab)
    monkeypatch.setattr(local.doctor, "require", lambda *_: None)
    results = api.run(write(QUICK))
    assert (list(results.trials.reason), results.passed) == (
        ["1500", "4000", "KeyError: 9000"],
        False,
    )


@pytest.mark.live
@pytest.mark.system
def test_a_real_run_survives_sigkill_and_then_a_disk_that_is_really_full(testbed, write, tmp_path):
    command, out = ["run", write(QUICK), "--out", "out", "--resume"], tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "testbed", *command], cwd=tmp_path) as run:
        (first,) = eventually(lambda: whole_journals(out)[:1])
        run.kill()
    before = first.read_bytes()

    # The copy has room for the journals, and not for the report.
    small = 'mv out was; mkdir out; mount -t tmpfs -o size=1m tmpfs out; cp -r was/. out; "$@"'
    back = "status=$?; rm -r was; cp -r out now; umount out; mv -T now out; exit $status"
    full = testbed(*command, under=["unshare", "-rm", "sh", "-c", f"{small}; {back}", "sh"])
    assert (full.returncode, "No space left" in full.stderr) == (3, True), full.stderr
    assert "3 of 3 trials finished, and are kept" in full.stderr

    done = testbed(*command)
    assert (done.returncode, "0 trials" in done.stderr) == (0, True)
    assert (first.read_bytes(), (out / "report.html").exists()) == (before, True)
    assert list(pd.read_csv(out / "faults.csv").detected) == ["yes"] * 3
