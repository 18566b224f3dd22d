import pytest

from testbed.errors import InputError, MachineError
from testbed.faults.fault import Fault
from tests.lab.wires import ask, has_carrier, output, packets_in, python, rail_lab, reaches

pytestmark = pytest.mark.live

H0, H1 = "10.0.0.1", "10.0.0.2"  # on rail 0


@pytest.fixture
def lab():
    with rail_lab(hosts=2, rails=2, spines=1) as lab:
        yield lab


def condition(lab):
    """Carrier at each end of h0:rail0, and whether a frame crosses it outward and inward."""
    carriers = has_carrier(lab, "h0", "rail0"), has_carrier(lab, "leaf0", "swp1")
    crossings = []
    for sender, receiver, address in (("h0", "h1", H1), ("h1", "h0", H0)):
        before = packets_in(lab, receiver)
        lab.exec(sender, ["ping", "-c1", "-W0.1", address])
        crossings.append(packets_in(lab, receiver) > before)
    return (*carriers, *crossings)


HEALTHY = (True, True, True, True)


@pytest.mark.parametrize(
    ("target", "mode", "expected"),
    [
        ("h0:rail0", "carrier", (False, False, False, False)),
        ("h0:rail0", "silent", (True, True, False, False)),
        ("h0:rail0", "one-way", (True, True, False, True)),
        ("leaf0--h0", "one-way", (True, True, True, False)),
        ("h0:rail0", "one-end", (False, True, False, False)),
        ("leaf0--h0", "one-end", (True, False, False, False)),
    ],
)
def test_each_mode_does_what_it_says_and_heals(lab, target, mode, expected):
    lab.inject(Fault("flap", target, mode))
    assert condition(lab) == expected
    lab.heal(0)
    assert condition(lab) == HEALTHY


def test_faults_compose_and_a_link_heals_when_its_last_one_ends(lab):
    for number, mode in enumerate(["silent", "carrier", "one-way", "carrier"]):
        lab.inject(Fault("flap", "h0:rail0", mode, id=number))
    seen = []
    for number in (1, 3, 0, 2):
        lab.heal(number)
        seen.append(condition(lab))
    assert seen == [(False,) * 4, (True, True, False, False), (True, True, False, True), HEALTHY]


def test_a_sender_is_told_nothing_of_what_a_silent_link_loses(lab):
    lab.inject(Fault("flap", "h0:rail0", "silent"))
    told_of_local_drops = f"""if True:
        import socket
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.setsockopt(socket.IPPROTO_IP, 11, 1)  # IP_RECVERR
        print(sum(udp.sendto(b"x", ("{H1}", 9)) for _ in range(20)))
    """
    assert python(lab, "h0", told_of_local_drops) == "20"
    sent = ask(lab, "h0", "ip link show rail0")[0]["stats64"]["tx"]
    assert (sent["packets"], sent["dropped"], sent["errors"]) == (20, 0, 0)
    assert {qdisc["drops"] for qdisc in ask(lab, "h0", "tc qdisc show dev rail0")} == {0}
    assert packets_in(lab, "h1") == 0


def test_a_repair_that_does_not_take_effect_is_an_error(lab):
    lab.inject(Fault("flap", "h0:rail0"))
    output(lab, "h0", "ip", "link", "set", "rail0", "down")
    with pytest.raises(MachineError, match="h0:rail0 should have carrier"):
        lab.heal(0)


def test_a_failed_switch_takes_all_of_its_links_and_no_others(lab):
    lab.inject(Fault("fail", "leaf0", whole_node=True))
    assert [has_carrier(lab, host, "rail0") for host in ("h0", "h1")] == [False, False]
    assert not has_carrier(lab, "spine0", "swp1")
    assert reaches(lab, "h0", "10.1.0.2")


def test_a_fault_on_no_link_is_refused_and_the_lab_carries_on(lab):
    with pytest.raises(InputError, match="h0 has ports rail0, rail1"):
        lab.inject(Fault("fail", "h0:rail7"))
    assert condition(lab) == HEALTHY
