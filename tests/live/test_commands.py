"""The live lab's verbs, as a user types them."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys

import pytest

from testbed import api
from tests.machine import allows_user_namespaces, as_plain_user, eventually

pytestmark = pytest.mark.live

COMMAND = [sys.executable, "-m", "testbed"]
CUT = '{kind: fail, link: "h0:rail0", mode: silent}'


@pytest.fixture(scope="module")
def shared_lab():
    with api.open_lab("rail-4x4", detector="carrier") as lab:
        yield lab


@pytest.fixture
def lab(shared_lab, monkeypatch):
    """The lab that another terminal has opened."""
    monkeypatch.setenv("TESTBED_LAB", shared_lab.name)
    yield shared_lab
    shared_lab.heal()


class Terminal:
    def __init__(self, *command):
        self._near, far = pty.openpty()
        leader = ["setsid", "--ctty", *command]
        environment = os.environ | {"SHELL": "/bin/sh", "TERM": "dumb"}
        self.process = subprocess.Popen(leader, stdin=far, stdout=far, stderr=far, env=environment)
        os.close(far)
        self._shown = ""

    def type(self, keys, until):
        os.write(self._near, keys.encode())
        found = eventually(lambda: re.search(until, self._read()))
        self._shown = self._shown[found.end() :]
        return found

    def _read(self):
        if select.select([self._near], [], [], 0)[0]:
            self._shown += os.read(self._near, 65536).decode()
        return self._shown


def test_one_command_runs_in_the_lab_and_gives_its_status(testbed):
    script = f"""
        testbed exec h0 -- ping -c1 h1 &&
        testbed inject '{CUT}' &&
        ! testbed exec h0 -- ping -c1 -W0.2 h1-rail0 &&
        testbed heal &&
        testbed exec h0 sh -c 'ping -c1 h1-rail0 && exit 9'
    """
    done = testbed("lab", "rail-4x4", "--", "sh", "-c", script)
    assert (done.returncode, done.stderr) == (9, "")
    assert "\n1\n" in done.stdout
    assert "\nhealed 1\n" in done.stdout


def test_a_person_gets_a_shell_in_the_lab_and_one_on_a_node_and_ctrl_c_ends_neither():
    terminal = Terminal(*COMMAND, "lab", "rail", "--set", "hosts=2", "--name", "by-hand")
    try:
        terminal.type("", r"Lab by-hand is up: 2 hosts, 16 links, detector none")
        terminal.type("testbed exec h1 sh\n", r"exec h1 sh\s")
        terminal.type('echo "on $(uname -n)"; ping h0\n', r"(?s)on h1\s.*icmp_seq=1 ")
        terminal.type("\x03", "packets transmitted")
        terminal.type('echo "still $(uname -n)"; exit 5\n', r"still h1\s+[#$] ")
        terminal.type('echo "status $?"; exit 4\n', r"(?s)status 5.*Lab by-hand has ended")
        assert terminal.process.wait(30) == 4
    finally:
        terminal.process.kill()


def test_status_marks_the_ghost_and_not_the_link_that_everybody_knows_about(lab, testbed):
    assert testbed("inject", CUT, "--json").returncode == 0
    lab.inject({"kind": "fail", "link": "leaf1--spine0"})
    eventually(lambda: lab.status().ghosts == ["h0:rail0"])
    rows = [line.split() for line in testbed("status").stdout.splitlines()]
    assert ["h0:rail0", "dead", "all", "10", "-", "h0:rail0", "leaf0:swp1", "GHOST"] in rows
    assert ["leaf1--spine0", "dead", "-", "all", "10", "leaf1:swp5", "spine0:swp2"] in rows
    assert len(json.loads(testbed("heal", "h0:rail0", "--json").stdout)["healed"]) == 1
    data = json.loads(testbed("status", "--json").stdout)
    assert (data["ghosts"], list(data["links"])) == ([], ["leaf1--spine0"])


def test_status_can_be_watched(lab):
    command = ["timeout", "--foreground", "60", *COMMAND, "status", "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        seen = (json.loads(line)["ghosts"] for line in watch.stdout)
        assert [] in seen
        lab.inject(CUT)
        assert ["h0:rail0"] in seen
        watch.send_signal(signal.SIGINT)
        assert watch.wait(30) == 0


def test_capture_prints_frames_decoded_and_writes_a_file_that_wireshark_opens(
    lab, testbed, tmp_path
):
    with lab.start("h0", "ping -i0.02 h1-rail2"):
        printed = testbed("capture", "h0:rail2", "--count", 2).stdout
        assert testbed("capture", "h0:rail2", "-c", 6, "-w", "ping.pcap").returncode == 0
    assert re.search(r"h0 +98 +IP / ICMP 10\.2\.0\.1 > 10\.2\.0\.2 echo-request", printed)
    assert re.search(r"leaf2 +98 .* echo-reply", printed)
    fields = ["-Tfields", "-eicmp.type", "-eframe.len", "-eframe.time_delta"]
    shown = subprocess.check_output(["tshark", "-nr", tmp_path / "ping.pcap", *fields], text=True)
    frames = [line.split() for line in shown.splitlines()]
    assert sorted(frame[:2] for frame in frames) == [["0", "98"]] * 3 + [["8", "98"]] * 3
    assert all(float(frame[2]) >= 0 for frame in frames)

    before = (tmp_path / "ping.pcap").read_bytes()
    again = testbed("capture", "h0:rail2", "-w", "ping.pcap")
    assert (again.returncode, "already exists" in again.stderr) == (2, True)
    assert (tmp_path / "ping.pcap").read_bytes() == before


def test_only_its_owner_can_control_a_lab(lab, testbed, tmp_path):
    """As root this is tried for real. A plain user cannot become another, so is let in."""
    done = testbed("inject", CUT, under=as_plain_user(tmp_path))
    refused = (done.returncode, "belongs to another user" in done.stderr, lab.status().ghosts)
    assert refused == ((3, True, []) if os.geteuid() == 0 else (0, False, ["h0:rail0"]))


def test_a_command_finds_the_only_lab_and_asks_which_of_several(lab, testbed, monkeypatch):
    monkeypatch.delenv("TESTBED_LAB")
    with api.open_lab("{kind: rail, hosts: 5}", name="second"):
        unsure = testbed("heal")
        assert (unsure.returncode, "choose one with --lab" in unsure.stderr) == (2, True)
        assert testbed("exec", "--lab", "second", "h4", "uname", "-n").stdout == "h4\n"
        with pytest.raises(api.InputError, match="already running"), api.open_lab(name="second"):
            pass
    assert testbed("heal").stdout == "nothing to heal\n"
    assert 'no lab named "second"' in testbed("heal", "--lab", "second").stderr


@pytest.mark.parametrize(
    ("options", "status", "says"),
    [
        (["--detector", "tokn"], 2, 'did you mean "token"'),
        (["--backend", "docker"], 2, "needs an image"),
        (["--set", "hosts=5000"], 2, "past the limit of 16,384"),
        (["--set", "hosts=600", "--detector", "carrier"], 2, "past the limit of 2,048"),
        (["--", "no-such-program"], 127, "no-such-program: No such file"),
    ],
)
def test_a_lab_that_cannot_be_opened_says_why(testbed, options, status, says):
    done = testbed("lab", "rail-4x4", *options)
    assert (done.returncode, says in done.stderr) == (status, True), done.stderr


@pytest.mark.system
def test_a_plain_user_has_a_live_lab_too(testbed, tmp_path):
    script = f"testbed inject '{CUT}' && testbed capture h1:rail0 -c1 && testbed exec h1 uname -n"
    options = ["--set=hosts=2", "--detector=token", "--", "sh", "-c", script]
    done = testbed("lab", "rail", *options, under=as_plain_user(tmp_path))
    if allows_user_namespaces(tmp_path):
        assert (done.returncode, done.stdout.splitlines()[::2]) == (0, ["1", "h1"]), done.stderr
    else:
        assert (done.returncode, "user namespaces" in done.stderr) == (3, True)
