"""One incident from end to end: the answer, its folder, and the commands that it prints."""

import json
import re
import shlex
import shutil

import pytest
from click.testing import CliRunner

from testbed import api, journal
from testbed.cli import testbed as cli
from testbed.journal import stored
from tests.incident.logs import CABLING, T_S, TUESDAY

SPAN_S = 19.250448 - 7.112901
"""From the first down to the last up."""


def command(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def tuesday():
    return api.incident(TUESDAY, topology=CABLING, ib_timeout=18)


def test_the_cause_is_the_nic_s_two_outages_and_not_the_faults_after_the_death(tuesday):
    cause = tuesday.data["cause"]
    assert (cause["place"], cause["confirmed"]) == (
        "gpu-a03:enp24s0np0 -- sjc1-lf01:Ethernet16",
        True,
    )
    assert [it["duration_s"] for it in cause["outages"]] == pytest.approx([2.29, 9.2], abs=0.01)
    assert cause["lines"][0] == {"file": str(TUESDAY), "line": 10}
    faults = [row for row in tuesday.data["timeline"] if row["kind"] == "fault"]
    assert [row["role"] for row in faults] == ["cause", "cause", None, None]
    assert "seen only by BFD" in faults[2]["what"]
    assert max(map(len, tuesday.summary.splitlines())) <= 100


def test_the_replay_keeps_the_gap_and_says_why_it_dies_sooner_than_the_real_job(tuesday):
    first, second = tuesday.campaign["faults"]
    assert (first["at"], second["at"]) == ("1s", "3.93787s")
    agreement = tuesday.data["agreement"]
    assert (agreement["verdict"], tuesday.verdict) == ("agrees", "pass")
    assert agreement["logged_after_replay_s"] == pytest.approx(17.801 - 7.113 - 8 * T_S, abs=0.01)
    assert "they spend one budget" in tuesday.data["answer"]["agreement"]


def test_the_next_timeout_saves_it_and_faster_detection_does_not(tuesday):
    saved = tuesday.data["saved_by"]
    assert saved["ib_timeout"] == 19
    assert saved["stall_s"] == pytest.approx(6 * 2 * T_S, abs=0.05)
    assert saved["margin_s"] == pytest.approx(7 * 2 * T_S - SPAN_S, abs=0.05)
    assert saved["others"] == ["NCCL's port failover", "a host that fails over at once"]
    assert "BGP came back 2.13 s after the link" in tuesday.data["answer"]["remedy"]


def test_a_wrong_assumption_disagrees_and_the_folder_works_wherever_it_is_moved(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CABLING, "mine.csv")
    done = command(
        "incident",
        TUESDAY,
        "--topology",
        "mine.csv",
        "--out",
        "the out",
        "--json",
        "--set",
        "seeds=1",
    )
    data = json.loads(done.stdout)
    assert done.exit_code == 0
    assert data == json.loads((tmp_path / "the out/incident.json").read_text())
    assert (data["settings"]["ib_timeout"]["value"], data["replay"]["outcome"]) == (20, "survived")
    agreement = data["agreement"]
    assert (agreement["verdict"], agreement["implied_ib_timeout"]) == ("disagrees", 18)
    assert agreement["explanation"]["outcome"] == "died"
    assert data["saved_by"]["ib_timeout"] == 19
    tried = api.load("the out/what-if").trials.groupby("scenario").outcome.agg(set)
    assert tried["NCCL_IB_TIMEOUT=18"] == {"died"}
    assert "died" not in tried["NCCL_IB_TIMEOUT=19"]

    (tmp_path / "mine.csv").unlink()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    shutil.move("the out", elsewhere)
    monkeypatch.chdir(elsewhere)
    assert command(*shlex.split(data["commands"]["run"])[1:], "--out", "again").exit_code == 0

    def retries(folder):
        journals = sorted((elsewhere / folder).glob("trials/*/events.jsonl"))
        return [[it for it in stored.load(j) if isinstance(it, journal.Retry)] for j in journals]

    assert all(retries("again"))
    assert retries("again") == retries("the out")
    # With BFD, most of the time would go on the margin against false alarms.
    tune = shlex.split(data["commands"]["tune"])[1:]
    tuned = command(*tune, "--set", "detectors=carrier", "--json")
    assert json.loads(tuned.stdout)["recommended"]["workload.stall_limit.ib_timeout"] in (19, 20)


def test_the_jobs_hosts_may_be_named_with_or_without_a_domain(write):
    cabling = write(re.sub(r"(gpu-a\d+)", r"\1.dc.example", CABLING.read_text()), "cabling.csv")
    found = api.incident(TUESDAY, topology=cabling, hosts="GPU-a[02-03]", settings={"seeds": 1})
    assert found.campaign["workload"]["hosts"] == ["gpu-a02.dc.example", "gpu-a03.dc.example"]


def test_a_folder_with_anything_in_it_is_refused_and_left_alone(write, tmp_path):
    mine = write("mine", "incident.yaml")
    with pytest.raises(api.InputError, match="is not empty"):
        api.incident(TUESDAY, topology=CABLING, out=tmp_path)
    assert [it.read_text() for it in tmp_path.iterdir()] == [mine.read_text()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"topology": "rail-4x4"}, "the topology has none of the logs' devices"),
        ({"hosts": "gpu-b*"}, "--hosts: no host matches"),
        ({"hosts": "gpu-a01"}, "--hosts: a job needs at least two"),
        ({"bfd": "fast"}, "--bfd: .* is not like 300msx3"),
        ({"bgp_hold": "1s"}, "--bgp-hold: must be from 3s"),
        ({"watchdog": "soon"}, "--watchdog: "),
        ({"since": "2026-12-23 00:00"}, "--since: the logs end before"),
        ({"until": "teatime"}, "--until: .* is not a time"),
        ({"shift": {"leaf9": "1h"}}, "--shift: no device in the logs matches"),
        ({"settings": {"faults": "none"}}, "the logs give the faults"),
        ({"settings": {"workload.stall_limit": "5s"}}, "NCCL's settings"),
        ({"settings": {"detectors": "[carrier, token]"}}, "the one detector"),
    ],
)
def test_bad_input_is_refused_by_name(options, says):
    with pytest.raises(api.InputError, match=says):
        api.incident(TUESDAY, **{"topology": CABLING} | options)
