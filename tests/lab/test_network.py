import pytest

from testbed.campaign.trial import run_in
from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.faults.fault import Fault
from testbed.lab.client import open_lab
from tests.lab.wires import ask, output, python, rail_lab, reaches

pytestmark = pytest.mark.live


def busy_links(lab):
    return {link for link, sent in lab.sent_bytes().items() if any(sent)}


def test_a_ping_to_a_rail_address_stays_on_that_rail():
    with rail_lab() as lab:
        assert reaches(lab, "h0", "10.2.0.4")
        assert busy_links(lab) == {"h0:rail2", "h3:rail2"}


def test_hosts_know_their_own_and_each_others_names():
    with rail_lab(pods=2) as lab:
        assert output(lab, "h2", "uname", "-n") == "h2\n"
        assert reaches(lab, "h0", "h3")


def test_a_hosts_addresses_survive_the_loss_of_every_nic():
    with rail_lab(rails=2) as lab:
        for rail in (0, 1):
            lab.inject(Fault("fail", f"h0:rail{rail}", id=rail))
        assert all(reaches(lab, "h0", own) for own in ("10.0.0.1", "10.1.0.1", "10.255.0.1"))


def test_flows_between_two_addresses_spread_over_every_spine():
    flows = """if True:
        import socket
        for port in range(5000, 5120):
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.bind(("10.0.0.1", port))
            udp.sendto(bytes(58), ("10.0.1.1", 9))
    """
    with rail_lab(hosts=2, rails=1, pods=2, spines=3) as lab:
        python(lab, "h0", flows)
        packets = [lab.sent_bytes()[f"leaf0--spine{n}"][0] // 100 for n in range(3)]
    assert sum(packets) == 120
    assert min(packets) >= 15


def test_a_link_is_shaped_to_the_rate_of_its_tier():
    with rail_lab(rate="8Mbit", spine_rate="16Mbit") as lab:
        assert "rate 8Mbit" in output(lab, "h0", "tc", "class", "show", "dev", "rail0")
        assert "rate 16Mbit" in output(lab, "spine0", "tc", "class", "show", "dev", "swp1")


def test_640_links_need_nothing_from_the_shared_neighbour_table():
    """Linux's default limit is 1,024 entries over all namespaces. Permanent ones are exempt."""
    with rail_lab(hosts=64, rails=8, pods=4, spines=4) as lab:
        assert len(lab.sent_bytes()) == 640
        assert all(reaches(lab, "h0", f"h{n}") for n in (1, 17, 40, 63))
        for node in ("h0", "h63", "leaf0", "leaf31", "spine0"):
            states = [entry["state"] for entry in ask(lab, node, "ip neigh")]
            assert states
            assert all(state == ["PERMANENT"] for state in states)


def test_any_node_and_port_names_work_and_are_shown_as_written(plan_of):
    hosts = [f"gpu-{n}." + "rack-17.hall-b.example-" * 2 + "abcdefgh" for n in (1, 2)]
    switch = "Leaf Ä (row 3)"
    cables = [
        Cabling(End(host, "enp193s0f0np0-long"), End(switch, f"Ethernet1/49/{n}"), 20_000_000)
        for n, host in enumerate(hosts, 1)
    ]
    fabric = Fabric([*(Node(host, "host") for host in hosts), Node(switch, "leaf")], cables)
    fault = f'{{kind: flap, at: 0s, duration: 100ms, link: "{switch}:Ethernet1/49/2"}}'
    plan = plan_of(fabric, faults=fault, detectors="token", duration="300ms")
    with open_lab(fabric) as lab:
        events = run_in(lab, plan, plan.trials[0]).events
    assert len(hosts[1]) == 60
    assert events[-1].error is None
    downs = {(e.node, e.link) for e in events if e.type == "verdict" and e.state == "down"}
    assert downs == {(node, f"{hosts[1]}:enp193s0f0np0-long") for node in (hosts[1], switch)}
