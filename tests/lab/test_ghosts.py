"""Faults beyond one link, seen on the wire with ping and plain sockets."""

import pytest

from testbed.lab.client import open_lab
from tests.lab.wires import has_carrier, packets_in, python, reaches

pytestmark = pytest.mark.live

PAIR = "{kind: rail, hosts: 2, rails: 2, spines: 1}"
H1, H1_ON_RAIL_1, LEAF0 = "10.0.0.2", "10.1.0.2", "172.16.0.1"


@pytest.fixture
def lab_with(plan_of):
    def lab_with(*faults):
        written = ", ".join(f"{{at: 0s, {fault}}}" for fault in faults)
        plan = plan_of(topology=PAIR, faults=f"[{written}]")
        return open_lab(plan.fabric), plan.trials[0].schedule

    return lab_with


def arrivals(lab, datagrams):
    """How many of these UDP datagrams, each a source port and an IP length, get from h0 to h1."""
    before = packets_in(lab, "h1")
    code = f"""if True:
        import socket, time
        for port, length in {list(datagrams)}:
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.bind(("", port))
            udp.sendto(bytes(length - 28), ("{H1}", 1234))
        time.sleep(0.15)
    """
    python(lab, "h0", code)
    return packets_in(lab, "h1") - before


def test_a_black_hole_swallows_its_share_of_flows_and_composes_with_another(lab_with):
    opening, (some, more, every) = lab_with(
        'kind: blackhole, link: "h0:rail0", flows: 25%',
        'kind: blackhole, link: "h0:rail0", flows: 62.5%, direction: tx',
        "kind: blackhole, node: leaf0",
    )
    flows = [(port, 100) for port in range(40000, 40064, 2)]
    with opening as lab:
        lab.inject(some)
        assert arrivals(lab, flows) == 24
        lab.inject(more)
        lab.heal(some.id)
        assert arrivals(lab, flows) == 12
        lab.heal(more.id)
        lab.inject(every)
        assert arrivals(lab, flows) == 0
        assert reaches(lab, "h0", LEAF0)  # it still answers
        lab.heal(every.id)
        assert arrivals(lab, flows) == 32


@pytest.mark.parametrize("mtu", [1500, 4095])
def test_an_mtu_mismatch_drops_exactly_the_longer_packets_and_only_at_that_end(lab_with, mtu):
    opening, (far, near) = lab_with(*(f'kind: mtu, link: "h{n}:rail0", mtu: {mtu}' for n in (1, 0)))
    fitting = [(5000, length) for length in (28, mtu - 1, mtu)]
    longer = [(5000, length) for length in (mtu + 1, mtu + 256, 8192, 9000)]
    with opening as lab:
        lab.inject(far)
        assert (arrivals(lab, fitting), arrivals(lab, longer)) == (3, 0)
        lab.inject(near)
        lab.heal(far.id)
        assert arrivals(lab, longer) == 4


def test_swapped_cables_keep_carrier_carry_nothing_and_heal_under_an_impairment(lab_with):
    opening, (swap, delay) = lab_with(
        'kind: swap, link: "h0:rail0", with: "h0:rail1"',
        'kind: delay, link: "h0:rail0", delay: 1ms',
    )
    with opening as lab:
        lab.inject(delay)
        lab.inject(swap)
        assert has_carrier(lab, "h0", "rail0")
        assert not any(reaches(lab, "h0", address) for address in (H1, H1_ON_RAIL_1))
        lab.heal(swap.id)
        assert all(reaches(lab, "h0", address) for address in (H1, H1_ON_RAIL_1))
