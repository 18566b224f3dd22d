"""What is done to a port by hand shows in `status`, and `heal` undoes it or says why not."""

import json
import os
import re
import sys

import pytest

from testbed import api
from testbed.spec import limits
from tests.machine import eventually

pytestmark = pytest.mark.live

HEALTHY = api.Status([], [], {})
SLOW = {"kind": "slow", "link": "h1:rail1", "rate": "1Mbit"}
TOKEN = {"kind": "token", "interval": "20ms"}
needs_bpf = pytest.mark.skipif(os.geteuid() != 0, reason="BPF needs root")


def do(lab, node, command):
    done = lab.exec(node, command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def reaches(lab, name="h1-rail1"):
    return lab.exec("h0", f"ping -c1 -W0.3 {name}").returncode == 0


def forwarding(lab, node):
    """A node's routes in every table, and its neighbours."""
    return sorted(do(lab, node, "ip -4 route show table all; ip -4 neighbour").splitlines())


def shaping(lab, node="h1", port="rail1"):
    return do(lab, node, f"tc class show dev {port}; tc qdisc show dev {port} | grep -o 'limit.*'")


@pytest.mark.parametrize(("node", "port"), [("h1", "rail1"), ("leaf1", "swp2")])
def test_a_port_that_is_down_is_dead_and_works_once_it_is_up(testbed_lab, node, port):
    lab, before = testbed_lab, forwarding(testbed_lab, node)
    do(lab, node, f"ip link set {port} down")
    link = lab.status().links["h1:rail1"]
    assert (link.truth, link.ends) == ("dead", ["h1:rail1", "leaf1:swp2"])
    assert link.changed_by_hand == [f"{node}:{port}: it is administratively down"]
    assert set(link.ghosts) == set(lab.fabric.nodes)
    do(lab, node, f"ip link set {port} up")
    assert (lab.status(), forwarding(lab, node), reaches(lab)) == (HEALTHY, before, True)
    do(lab, node, f"ip link set {port} down; ip link set {port} up")
    assert (lab.status(), forwarding(lab, node)) == (HEALTHY, before)


@pytest.mark.parametrize(
    "testbed_lab",
    [
        {"detector": "carrier", "response": "detour"},
        {"detector": "carrier", "response": "none"},
        {"detector": TOKEN},
    ],
    indirect=True,
)
def test_agents_learn_of_downed_ports_and_put_their_routes_back(testbed_lab):
    lab, nodes = testbed_lab, ("h1", "leaf1")
    before = [forwarding(lab, node) for node in nodes]
    do(lab, "leaf1", "ip link set swp5 down")
    do(lab, "h1", "for rail in 0 1 2 3; do ip link set rail$rail down; done")
    eventually(lambda: not lab.status().ghosts)
    link = lab.status().links["h1:rail1"]
    assert (link.truth, link.believed_up) == ("dead", [])  # the leaf saw it too
    do(lab, "h1", "for rail in 0 2 3; do ip link set rail$rail up; done")
    eventually(lambda: reaches(lab, "h1-rail1" if lab.response != "none" else "h1-rail0"))
    do(lab, "h1", "ip link set rail1 up")
    do(lab, "leaf1", "ip link set swp5 up")
    eventually(lambda: lab.status() == HEALTHY)
    eventually(lambda: [forwarding(lab, node) for node in nodes] == before)


@pytest.mark.testbed(detector="carrier", response="none")
def test_a_port_that_comes_up_while_its_switch_reboots_gets_its_routes(testbed_lab):
    lab, before = testbed_lab, forwarding(testbed_lab, "leaf1")
    do(lab, "leaf1", "ip link set swp2 down")
    lab.inject({"kind": "reboot", "node": "leaf1", "duration": "10min"})
    assert lab.repair() == ([1], ["h1:rail1"])
    eventually(lambda: forwarding(lab, "leaf1") == before)


def test_every_change_to_a_port_shows_and_heal_undoes_it(testbed_lab):
    lab = testbed_lab
    before = forwarding(lab, "h1"), shaping(lab)
    peer = do(lab, "h1", "ip neighbour show dev rail1").split()[0]
    rate = re.search(r"rate (\S+)", shaping(lab))[1]
    for command, truth, says in [
        ("ip link set rail1 down", "dead", "administratively down"),
        ("ip link set rail1 mtu 1500", "degraded", "MTU is 1500, not 9000"),
        ("ip link set rail1 address 02:00:00:00:99:99", "dead", "MAC address"),
        ("ip address flush dev rail1", "dead", "address 172.16."),
        ("ip link set rail1 down; ip link set rail1 name x up", "degraded", "renamed x"),
        ("ip link set rail1 arp off", "dead", "ARP was turned off"),
        (f"ip neighbour replace {peer} lladdr 2:0:0:0:0:99 dev rail1", "dead", "wrong MAC"),
        (f"ip neighbour del {peer} dev rail1", "degraded", f"entry for {peer} was removed"),
        ("ip address flush dev addr1", "dead", "was removed from addr1"),
        ("ip link set addr1 down", "degraded", "addr1 is down"),
        (f"tc class change dev rail1 classid 1:1 htb rate {rate} burst 1mb", "degraded", "altered"),
        ("tc qdisc del dev rail1 root", "degraded", "root qdisc was removed"),
        ("tc qdisc replace dev rail1 root handle 1f: pfifo", "degraded", "replaced by pfifo"),
        ("tc class change dev rail1 classid 1:1 htb rate 1mbit", "degraded", "altered"),
        ("tc qdisc change dev rail1 handle 2: bfifo limit 9", "degraded", "altered"),
        ("tc filter del dev rail1 parent 1:", "degraded", "altered"),
        (
            "tc qdisc add dev rail1 ingress; tc filter add dev rail1 ingress u32 match u8 0 0",
            "degraded",
            "not the lab's",
        ),
    ]:
        do(lab, "h1", command)
        link = lab.status().links["h1:rail1"]
        assert (link.truth, says in link.changed_by_hand[0]) == (truth, True), link
        if truth == "dead" and "MAC address" not in says:
            assert not reaches(lab), command
        assert lab.repair("h2") == ([], [])
        assert lab.repair("leaf1:swp2") == ([], ["h1:rail1"])
        assert (lab.status(), forwarding(lab, "h1"), shaping(lab)) == (HEALTHY, *before), command
    assert reaches(lab)


def test_a_change_that_is_undone_by_hand_leaves_nothing_to_heal(testbed_lab):
    lab, before = testbed_lab, forwarding(testbed_lab, "h1")
    mac = re.search(r"link/ether (\S+)", do(lab, "h1", "ip link show rail1"))[1]
    for there, back in [
        ("rail1 arp off", "rail1 arp on"),
        ("rail1 address 2:0:0:0:99:99", f"rail1 address {mac}"),
        ("dev addr down", "dev addr up"),
    ]:
        do(lab, "h1", f"ip link set {there}; ip link set {back}")
        assert (lab.status(), forwarding(lab, "h1")) == (HEALTHY, before), there
        do(lab, "h1", f"ip link set {there}")
        assert lab.status() != HEALTHY
        do(lab, "h1", f"ip link set {back}")
        assert (lab.status(), forwarding(lab, "h1")) == (HEALTHY, before), there


@pytest.mark.testbed(detector="carrier")
def test_an_agent_reroutes_without_its_hosts_addresses_and_gets_its_routes_back(testbed_lab):
    lab, before = testbed_lab, forwarding(testbed_lab, "h1")
    do(lab, "h1", "ip address flush dev addr1; ip address flush dev addr")
    truths = {name: link.truth for name, link in lab.status().links.items()}
    assert truths == {f"h1:rail{n}": "dead" if n == 1 else "degraded" for n in range(4)}
    number = lab.inject({"kind": "fail", "link": "h1:rail1"})
    eventually(lambda: "h1" in lab.status().links["h1:rail1"].believed_down)
    assert lab.repair("h1:rail0") == ([], ["h1:rail0"])
    assert lab.heal() == [number]
    eventually(lambda: (lab.status(), forwarding(lab, "h1")) == (HEALTHY, before))
    for _ in range(10):  # each address goes while the agent is installing routes for the last one
        do(lab, "h1", "for n in 0 1 2 3; do ip address flush dev addr$n; done")
        lab.heal()
    eventually(lambda: forwarding(lab, "h1") == before)


SEND = "import socket; socket.socket(2, 2).sendto(b'x', ('{}', 9))"


def test_a_port_that_is_down_even_briefly_takes_the_frames_that_a_delay_holds(testbed_lab):
    """Frames keep their order, so one that was spared would arrive before the later ping does."""
    lab = testbed_lab

    def received():
        counts = (do(lab, host, "grep Udp: /proc/net/snmp").splitlines() for host in ("h0", "h1"))
        return [int(values.split()[2]) for _, values in counts]  # the datagrams for a closed port

    lab.inject({"kind": "delay", "link": "h1:rail1", "delay": "1s"})
    send = f'{sys.executable} -Sc "{SEND}"'
    do(lab, "h0", send.format("h1-rail1"))
    do(lab, "h1", send.format("h0-rail1") + "; ip link set rail1 down; ip link set rail1 up")
    assert lab.status().links["h1:rail1"].changed_by_hand == []
    at_the_cut = received()
    eventually(lambda: lab.exec("h0", "ping -c1 -W3 h1-rail1").returncode == 0)
    assert received() == at_the_cut


def test_faults_start_and_end_on_a_port_that_was_changed_by_hand(testbed_lab):
    lab, before = testbed_lab, shaping(testbed_lab)
    number = lab.inject(SLOW)
    slowed = shaping(lab)
    assert lab.status().links["h1:rail1"].changed_by_hand == []
    do(lab, "h1", "tc qdisc del dev rail1 root")
    assert (lab.heal(), lab.status(), shaping(lab)) == ([number], HEALTHY, before)

    do(lab, "h1", "tc qdisc replace dev rail1 root handle 1f: pfifo")
    lab.inject(SLOW)
    assert shaping(lab) == slowed
    lab.heal()

    do(lab, "h1", "ip link set rail1 down")
    lab.inject({"kind": "flap", "link": "h1:rail1", "duration": "10ms"})
    eventually(lambda: not lab.status().injections)
    assert lab.status().links["h1:rail1"].truth == "dead"
    lab.inject({"kind": "fail", "link": "h1:rail1"})
    do(lab, "h1", "ip link set rail1 up")
    assert (lab.status().links["h1:rail1"].truth, reaches(lab)) == ("dead", False)
    lab.heal()
    assert (lab.status(), reaches(lab)) == (HEALTHY, True)


@needs_bpf
@pytest.mark.testbed(detector=TOKEN, settings={"ecn": "30KB"})
def test_the_labs_programs_come_back_after_their_clsact_is_removed(testbed_lab):
    lab, listing = testbed_lab, "tc filter show dev swp2 ingress; tc filter show dev swp2 egress"
    before = do(lab, "leaf1", listing)
    assert before.count(" id ") == 2
    do(lab, "leaf1", "tc qdisc del dev swp2 clsact")
    link = lab.status().links["h1:rail1"]
    assert (link.truth, len(link.changed_by_hand)) == ("degraded", 2)
    eventually(lambda: lab.status().links["h1:rail1"].believed_down)
    lab.heal()
    assert do(lab, "leaf1", listing) == before
    eventually(lambda: lab.status() == HEALTHY)


@pytest.mark.testbed(detector="carrier")
def test_a_deleted_port_is_named_by_every_heal_and_breaks_nothing_else(testbed_lab, testbed):
    lab = testbed_lab
    lab.inject([SLOW, {"kind": "mtu", "link": "h1:rail1", "mtu": 1500}])
    lab.inject({"kind": "fail", "node": "leaf1"})
    do(lab, "h1", "ip link del rail1")
    for _ in range(2):
        done = testbed("heal", "--lab", lab.name)
        assert (done.returncode, "h1:rail1: its device was deleted" in done.stderr) == (3, True)
    eventually(lambda: list(lab.status().links) == ["h1:rail1"] and not lab.status().ghosts)
    status = lab.status()
    assert (status.injections, status.failed_nodes) == ([], [])
    eventually(lambda: reaches(lab) and reaches(lab, "h1"))

    (cause,) = status.links["h1:rail1"].changed_by_hand
    assert cause in testbed("status", "--lab", lab.name).stdout
    data = json.loads(testbed("status", "--json", "--lab", lab.name).stdout)
    assert data["links"] == {"h1:rail1": vars(status.links["h1:rail1"])}


@needs_bpf
def test_a_light_cable_is_watched_and_healed_too(monkeypatch):
    monkeypatch.setattr(limits, "EMULATED_LINKS", 0)
    with api.open_lab() as lab:
        assert "light cables" in lab.mechanisms
        do(lab, "h1", "ip link set rail1 down")
        assert len(lab.status().links["h1:rail1"].changed_by_hand) == 1
        (tbf,) = json.loads(do(lab, "h1", "tc -json -raw qdisc show dev rail1"))
        same = "rate {rate}bps limit {limit}".format(**tbf["options"])
        do(lab, "h1", f"tc qdisc change dev rail1 root tbf {same} burst 1mb")
        assert "tbf shaper was altered" in lab.status().links["h1:rail1"].changed_by_hand[1]
        do(lab, "h1", "tc qdisc del dev rail1 root")
        assert len(lab.status().links["h1:rail1"].changed_by_hand) == 2
        lab.heal()
        assert (lab.status(), reaches(lab)) == (HEALTHY, True)
