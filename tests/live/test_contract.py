"""What every backend must do alike. Each runs against the real thing."""

import os
import signal
import subprocess
import sys

import pytest

from testbed import api
from tests.machine import eventually

pytestmark = pytest.mark.live

PODS = {"kind": "rail", "hosts": 2, "rails": 2, "pods": 2, "spines": 2}
CUT = {"kind": "fail", "link": "h0:rail0", "mode": "silent"}


@pytest.fixture(
    scope="module",
    params=["netns", *(pytest.param(it, marks=pytest.mark.system) for it in ("mininet", "docker"))],
)
def backend(request):
    image = request.getfixturevalue("image") if request.param == "docker" else None
    return {"backend": request.param, "image": image}


@pytest.fixture(scope="module")
def shared_lab(backend):
    with api.open_lab(PODS, **backend) as lab:
        yield lab


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.heal()


def reaches(lab, node, name):
    return lab.exec(node, ["ping", "-c1", "-W1", name]).returncode == 0


def test_the_backend_is_recorded(lab, backend):
    assert lab.mechanisms["backend"].startswith(backend["backend"])


def test_nodes_know_their_own_names_their_hosts_rails_and_their_switches(lab):
    assert [lab.exec(node, "uname -n").stdout for node in ("h1", "spine0")] == ["h1\n", "spine0\n"]
    assert all(reaches(lab, "h0", name) for name in ("h1", "h1-rail1", "leaf0"))


def test_a_host_has_its_ports_and_no_other_network(lab):
    devices = lab.exec("h0", "ls /sys/class/net").stdout.split()
    assert [name for name in devices if not name.startswith("addr")] == ["lo", "rail0", "rail1"]
    assert "default" not in lab.exec("h0", "ip route").stdout


def test_a_command_has_its_input_output_and_status(lab):
    done = lab.exec("h0", "cat; echo complaint >&2; exit 7", stdin="héllo\n" * 20_000)
    assert (done.returncode, done.stdout, done.stderr) == (7, "héllo\n" * 20_000, "complaint\n")
    assert lab.exec("h0", ["echo", "$HOME; *"]).stdout == "$HOME; *\n"
    reopened = lab.exec("h0", "echo one; echo two >/proc/self/fd/1; echo three")
    assert reopened.stdout == "one\ntwo\nthree\n"
    assert lab.exec("h0", ["no-such-program"]).returncode == 127


def test_a_command_gets_signals_and_ends_with_its_handle(lab):
    with lab.start("h0", "echo ready; exec sleep 600") as sleeper:
        eventually(lambda: sleeper.stdout)
        sleeper.send_signal(signal.SIGTERM)
        assert sleeper.finish().returncode == 128 + signal.SIGTERM
    with lab.start("h0", "echo $$; exec sleep 600") as sleeper:
        pid = int(eventually(lambda: sleeper.stdout))
    eventually(lambda: lab.exec("h0", f"kill -0 {pid}").returncode)
    assert (int(sleeper.stdout), sleeper.poll()) == (pid, 128 + signal.SIGKILL)


@pytest.mark.parametrize("mode", ["carrier", "silent", "one-way"])
def test_a_fault_is_in_force_at_once_hurts_only_its_rail_and_heals(lab, mode):
    number = lab.inject(CUT | {"mode": mode})
    carrier = lab.exec("h0", "cat /sys/class/net/rail0/carrier").stdout
    assert carrier == ("0\n" if mode == "carrier" else "1\n")
    assert (reaches(lab, "h0", "h1-rail0"), reaches(lab, "h0", "h1-rail1")) == (False, True)
    assert lab.heal(number) == [number]
    eventually(lambda: reaches(lab, "h0", "h1-rail0"))


def test_an_impairment_reaches_a_hosts_software(lab):
    lab.inject({"kind": "delay", "link": "h0:rail0", "delay": "50ms"})
    said = lab.exec("h0", "ping -c1 h1-rail0").stdout
    assert float(said.partition("time=")[2].split()[0]) >= 100


def test_a_paused_hosts_software_stops_and_resumes(lab):
    with lab.start("h1", "echo $$; exec sleep 600") as sleeper:
        stat = f"cat /proc/{int(eventually(lambda: sleeper.stdout))}/stat"
        lab.inject({"kind": "pause", "node": "h1", "duration": "10min"})
        eventually(lambda: ") T " in lab.exec("h1", stat).stdout)
        lab.heal("h1")
        eventually(lambda: ") S " in lab.exec("h1", stat).stdout)
        lab.inject({"kind": "fail", "node": "h1"})
        sleeper.send_signal(signal.SIGINT)
        assert sleeper.finish().returncode == 128 + signal.SIGKILL


def test_a_link_can_be_captured(lab, tmp_path):
    with lab.capture("h0:rail1", tmp_path / "ping.pcap") as capture:
        assert reaches(lab, "h0", "h1-rail1")
    assert (capture.frames, capture.missed) == (2, 0)


def test_a_campaign_gives_the_same_findings(backend):
    flap = CUT | {"kind": "flap", "at": "100ms", "duration": "300ms"}
    campaign = {"topology": PODS, "faults": flap, "detectors": ["carrier", "token"]}
    results = api.run(campaign, settings={"duration": "1.2s", "workload.size": "64KiB"}, **backend)
    assert results.passed
    assert list(results.faults.detected) == ["missed", "yes"]
    unaided, rescued = results.faults.itertuples()
    assert (unaided.outcome, rescued.outcome) == ("absorbed", "absorbed")
    assert results.trials.wrong_steps.sum() == results.trials.false_alarms.sum() == 0


def test_sigkill_leaves_nothing(backend, leftovers):
    options = [f"--{key}={value}" for key, value in backend.items() if value]
    command = [sys.executable, "-m", "testbed", "lab", "rail", "--set=hosts=2", *options]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "--", "sh", "-c", "echo up; read -r _"], **pipes) as caller:
        assert caller.stdout.readline() == b"up\n"
        assert leftovers()
        os.kill(caller.pid, signal.SIGKILL)
    eventually(lambda: not leftovers())
