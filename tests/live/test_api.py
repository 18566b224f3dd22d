import json
import subprocess
import sys

import pandas as pd
import pytest
from scapy.layers.inet import TCP
from scapy.utils import rdpcap

from testbed import api
from testbed.scapy import Token
from testbed.spec import limits

pytestmark = pytest.mark.live

CAMPAIGN = {
    "topology": {"kind": "rail", "hosts": 2, "rails": 2},
    "workload": {"kind": "allreduce", "engine": "ring", "size": "64KiB"},
    "faults": {"kind": "fail", "at": "200ms", "link": "h0:rail0", "mode": "silent"},
    "detectors": [{"kind": "token", "interval": "10ms"}],
    "duration": "500ms",
    "expect": [{"metric": "detect_ms", "stat": "max", "below": 0.001}],
}


def test_a_campaign_gives_frames_that_load_again_and_captures_that_line_up_with_them(tmp_path):
    settings = {"capture": ["h0:rail0", "leaf1:swp1"], "snaplen": 96}
    results = api.run(CAMPAIGN, settings=settings, out=tmp_path)
    assert (list(results.faults.detected), results.passed) == (["yes"], False)
    pd.testing.assert_frame_equal(api.load(tmp_path).faults, results.faults)
    with pytest.raises(api.InputError, match="already holds results"):
        api.run(CAMPAIGN, out=tmp_path)

    (trial,) = (tmp_path / "trials").iterdir()
    cut, spared = (rdpcap(str(path)) for path in sorted(trial.glob("*.pcap")))
    assert {len(p.original) for p in cut if p.wirelen > 9000} == {96}
    zero_s = json.loads((trial / "events.jsonl").read_text().split("\n")[0])["zero_unix_ns"] / 1e9
    onset_s = zero_s + results.faults.onset_s[0]
    answers_s = [p.time for p in cut if Token in p and p[Token].kind == 3]
    detected_s = onset_s + results.faults.detect_ms[0] / 1000
    assert zero_s < max(answers_s) < detected_s < max(p.time for p in spared if TCP in p)


def test_another_project_gets_the_fixture_by_installing_the_package(write, tmp_path):
    test = """if True:
        import pytest

        @pytest.mark.testbed("rail", settings={"hosts": 3})
        def test_theirs(testbed_lab):
            assert testbed_lab.fabric.hosts == ["h0", "h1", "h2"]
    """
    write(test, "test_theirs.py")
    command = [sys.executable, "-m", "pytest", "-q", "--strict-markers"]
    assert "1 passed" in subprocess.check_output(command, cwd=tmp_path, text=True)


def test_detaching_from_an_attached_lab_leaves_it_up_and_an_ended_one_says_so():
    with api.open_lab("rail-only") as lab:
        with api.attach(lab.name) as second:
            second.inject({"kind": "fail", "node": "leaf0"})
        assert lab.status().failed_nodes == ["leaf0"]
        with pytest.raises(api.MachineError, match=r"sleep ran on h0 for over 0\.1 s"):
            lab.exec("h0", ["sleep", "60"], timeout_s=0.1)
        second = api.attach(lab.name)
    for ended in (lab, second):
        with pytest.raises(api.MachineError, match="the lab has ended"):
            ended.status()


def test_a_very_large_labs_light_cables_are_shaped_and_take_faults_and_taps(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "EMULATED_LINKS", 0)
    with api.open_lab("{kind: rail, hosts: 4, rails: 3, pods: 4, rate: 1Mbit}") as lab:
        assert "light cables" in lab.mechanisms

        def ping(name, *options):
            return lab.exec("h0", ["ping", "-c1", "-W1", *options, name])

        def round_trip_ms():
            """Its second and third frames must wait their turns, for 72 ms each."""
            return float(ping("h3-rail0", "-s26000").stdout.partition("time=")[2].split()[0])

        assert round_trip_ms() > 200
        lab.inject({"kind": "fail", "link": "h3:rail0", "mode": "silent"})
        assert (ping("h3-rail0").returncode, ping("h2-rail0").returncode) == (1, 0)
        lab.heal()
        assert round_trip_ms() > 200
        with lab.capture("h0:rail1", tmp_path / "ping.pcap") as capture:
            assert ping("h3-rail1").returncode == 0
        assert capture.frames == 2
