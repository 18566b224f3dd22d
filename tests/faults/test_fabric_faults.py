"""How forwarding faults and faults on several links are scheduled, and what is refused."""

import pytest

from testbed.errors import InputError


@pytest.mark.parametrize(
    ("fault", "links"),
    [
        ("kind: group, rail: 1", [f"h{n}:rail1" for n in range(4)]),
        ("kind: group, node: leaf2, ports: [swp1, swp5]", ["h0:rail2", "leaf2--spine0"]),
        ('kind: group, links: ["h0:rail0", "leaf0:swp1"]', ["h0:rail0"]),
        ("kind: partition, nodes: [spine1]", [f"leaf{n}--spine1" for n in range(4)]),
        (
            "kind: partition, nodes: [h0, h1, h2, h3, leaf0, leaf1, leaf2, spine0, spine1]",
            [*(f"h{n}:rail3" for n in range(4)), "leaf3--spine0", "leaf3--spine1"],
        ),
    ],
)
def test_links_that_fail_together_are_one_fault(plan_of, fault, links):
    plan = plan_of(faults=f"{{at: 1s, {fault}}}")
    (only,) = plan.trials[0].schedule
    assert [port.link.name for port in only.ports(plan.fabric)] == links
    assert only.classify(5 * 10**9) == "hard"


def test_a_switch_is_a_black_hole_from_when_its_links_have_trained_until_it_has_routes(plan_of):
    plan = plan_of(faults="switch-reboot", topology__training="50ms")
    reboot, hole = plan.trials[0].schedule
    assert hole.at_ns == reboot.at_ns + reboot.duration_ns == 1_350_000_000
    assert (hole.kind, hole.target, hole.duration_ns) == ("blackhole", "leaf1", 10**9)


SWAP = '{at: 1s, kind: swap, link: "h0:rail0", with: "h1:rail0"}'


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ("kind: blackhole, node: h0", "is a host"),
        ("kind: blackhole, node: leaf0, flows: 10%", "12.5%, 25%"),
        ("kind: blackhole, node: leaf0, direction: rx", "this is for a link"),
        ("kind: blackhole", "either link or node"),
        ('kind: mtu, link: "h0:rail0", mtu: 9000', "below the topology's mtu"),
        ('kind: swap, link: "h0:rail0", with: "leaf0--h0"', "the same cable"),
        ('kind: swap, link: "h0:rail0", with: "h0:rail9"', "with: .*has ports rail0 to rail3"),
        ('kind: swap, link: "h0:rail0", with: "h0:rail1"}, ' + SWAP[:-1], "still swapped at 1s"),
        ("kind: reboot, node: h0, duration: 1s", "is a host"),
        ("kind: partition, nodes: [h0, lef0]", 'did you mean "leaf0"'),
        ("kind: group, rail: 4", "rails 0 to 3"),
        ("kind: group, links: ''", "is no set of links"),
        ("kind: group, node: leaf0", "both node and ports"),
        ("kind: group, rail: 0, links: all", "give one of"),
    ],
)
def test_bad_input_is_refused_with_its_cause(plan_of, fault, says):
    with pytest.raises(InputError, match=says):
        plan_of(faults=f"[{{at: 0s, {fault}}}]")
