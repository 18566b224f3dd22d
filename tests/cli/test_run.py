import csv
import json
import os
import secrets
import signal
import subprocess
import sys

import pytest

from tests.machine import (
    allows_user_namespaces,
    as_plain_user,
    eventually,
    marked_processes,
    whole_journals,
    without_namespaces,
)

pytestmark = pytest.mark.live

SMALL = """\
topology: {kind: rail, hosts: 2, rails: 2, spines: 1}
scenarios:
  "=SUM(1)/../x": {kind: fail, at: 100ms, link: "h0:rail0", mode: silent}
detectors: token
duration: 1s
"""


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_a_run_leaves_a_folder_that_report_recomputes_and_nothing_overwrites(testbed, write):
    campaign = write(SMALL)
    out = campaign.parent / "out"
    done = testbed("run", campaign, "--out", out)
    assert done.returncode == 0
    assert "left" in done.stderr

    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["format"], manifest["trials"]) == (1, {"planned": 1, "finished": 1})
    workload = manifest["campaign"]["workload"]
    assert (workload["engine"], workload["retransmit"], workload["qps"]) == ("roce", "fixed", 1)
    assert not {"rto_min", "congestion_control"} & workload.keys()
    assert manifest["mechanisms"]["detectors"]["token"]["runtime"] == "kernel"
    (fault,) = rows(out / "faults.csv")
    assert (fault["scenario"], fault["duration_s"]) == ("'=SUM(1)/../x", "")
    assert (out / "trials" / fault["trial"] / "events.jsonl").is_file()

    tables = {name: (out / name).read_text() for name in ("faults.csv", "trials.csv")}
    (out / "faults.csv").unlink()
    assert testbed("report", out).stdout == done.stdout
    assert testbed("run", campaign, "--out", out).returncode == 2
    assert {name: (out / name).read_text() for name in tables} == tables


@pytest.mark.parametrize(
    ("expect", "status", "verdict"),
    [("below: 1", 0, "pass"), ("above: 1", 1, "fail")],
)
def test_expectations_decide_the_exit_status(testbed, write, expect, status, verdict):
    quiet = "{topology: rail, workload: none, detectors: carrier, duration: 100ms}"
    setting = f"expect={{metric: false_alarms, {expect}}}"
    done = testbed("run", write(quiet), "--set", setting, "--json")
    assert done.returncode == status
    assert json.loads(done.stdout)["expectations"][0]["verdict"] == verdict


def test_an_expectation_that_matches_nothing_exits_4(testbed, write):
    expect = "expect={metric: agree_ms, mode: one-way, below: 1}"
    assert testbed("run", write(SMALL), "--set", expect).returncode == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_the_finished_trials_and_leaves_nothing_running(write, tmp_path, number):
    out, mark = tmp_path / "out", secrets.token_hex(8)
    campaign = write(SMALL + "seeds: [1, 2, 3, 4, 5, 6]")
    with subprocess.Popen(
        [sys.executable, "-m", "testbed", "run", campaign, "--out", out],
        env=os.environ | {"LAB_MARK": mark},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        eventually(lambda: whole_journals(out))
        eventually(lambda: len(marked_processes(mark)) >= 8)
        os.killpg(run.pid, number)
        stderr = run.communicate(timeout=60)[1]
    assert (run.returncode, marked_processes(mark)) == (130, [])
    kept = [row["trial"] for row in rows(out / "trials.csv")]
    assert kept == sorted(path.name for path in (out / "trials").iterdir())
    assert (out / "report.html").exists()
    assert f"{len(whole_journals(out))} of 6 trials finished" in stderr
    assert "Traceback" not in stderr


@pytest.mark.parametrize("engine", ["ring", "gloo", "mpi"])
@pytest.mark.system
def test_a_plain_user_can_run_a_campaign(testbed, write, tmp_path, engine):
    arguments = ["run", write(SMALL), "--set", f"workload.engine={engine}", "--out", "out"]
    done = testbed(*arguments, under=as_plain_user(tmp_path))
    if not allows_user_namespaces(tmp_path):
        assert done.returncode == 3
        assert "Run it with sudo" in done.stderr
        return
    assert done.returncode == 0, done.stderr + done.stdout
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["mechanisms"]["privileges"] == "user namespace"
    token = manifest["mechanisms"]["detectors"]["token"]
    assert (token["runtime"], token["why_not_kernel"]) == ("user", "BPF needs root")
    (trial,) = rows(tmp_path / "out/trials.csv")
    assert (trial["missed_faults"], trial["wrong_steps"]) == ("0", "0")
    assert trial["outcome"] != "died"


@pytest.mark.system
def test_a_plain_user_who_insists_on_the_kernel_runtime_is_told_why_not(testbed, write, tmp_path):
    arguments = ["run", write(SMALL), "--set", "detectors.token.runtime=kernel"]
    done = testbed(*arguments, under=as_plain_user(tmp_path))
    assert done.returncode == 3
    assert "BPF needs root; or set runtime: user" in done.stderr


def test_where_no_lab_is_allowed_doctor_and_run_say_what_to_do(testbed, tmp_path):
    doctor = testbed("doctor", under=without_namespaces())
    run = testbed("run", "demo", under=without_namespaces())
    assert (doctor.returncode, run.returncode) == (3, 3)
    assert all("Run it with sudo" in text for text in (doctor.stdout, run.stderr))
    assert list(tmp_path.iterdir()) == []
    assert testbed("plan", "demo", under=without_namespaces()).returncode == 0


def test_doctor_finds_a_lab_and_all_three_engines(testbed):
    report = json.loads(testbed("doctor", "--json").stdout)
    passed = {check["name"] for check in report["checks"] if check["ok"]}
    assert passed >= {"lab", "kernel runtime", "engine ring", "engine gloo", "engine mpi"}


@pytest.mark.parametrize(
    ("setting", "says"),
    [
        ("workload.engine=mpi", "apt-get install openmpi-bin"),
        ("workload={kind: allreduce, engine: ring, congestion_control: renno}", 'mean "reno"?'),
    ],
)
def test_what_the_machine_lacks_is_named_before_any_trial(testbed, tmp_path, setting, says):
    done = testbed("run", "demo", "--set", setting, env=os.environ | {"PATH": str(tmp_path)})
    assert (done.returncode, list(tmp_path.iterdir())) == (3, [])
    assert says in done.stderr
