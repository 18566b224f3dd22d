"""Ghosts on paths, in stories: each host's one address is reached through s0 unless said so."""

from dataclasses import replace

from testbed import journal
from tests.analysis.story import MS, Story, check

H0, H1 = "10.0.0.1/32", "10.0.0.2/32"


def routed(**changes):
    story = Story(job=False)
    story.events[0] = replace(story.events[0], hosts={"h0": ["10.0.0.1"], "h1": ["10.0.0.2"]})
    tables = {host: {"10.0.0.0/24": [f"{host}-s0"]} for host in ("h0", "h1")}
    tables |= {switch: {H0: [f"h0-{switch}"], H1: [f"h1-{switch}"]} for switch in ("s0", "s1")}
    return story.add(*(moves(-1500, node, routes) for node, routes in (tables | changes).items()))


def moves(ms, node, routes, arrived_on=None):
    return journal.Forwarding(ms * MS, node, routes, arrived_on)


def test_a_ghost_lasts_until_the_last_route_has_moved():
    story = routed().fault("h1-s0", 1000, 3000)
    story.add(moves(1100, "h1", {H0: ["h1-s1"]}), moves(1250, "h0", {H1: ["h0-s1"]}))
    check(story.faults[0], path_ghost_s=0.25)


def test_there_is_none_on_a_link_that_no_route_uses_or_where_no_path_is_left():
    check(routed().fault("h1-s1", 1000, 3000).trial, path_ghost_s=0)
    check(routed().fault("h1-s0 h1-s1", 1000, 3000).trial, path_ghost_s=0)


def test_another_nic_is_no_working_path_for_a_pinned_hosts_rail():
    story = routed().fault("h1-s0", 1000, 3000)
    hosts = {"h0": ["10.0.0.1", "10.0.0.3"], "h1": ["10.0.0.2", "10.0.0.4"]}
    for node, other, address in (("h0", "h1", "10.0.0.4/32"), ("h1", "h0", "10.0.0.3/32")):
        story.add(
            *(moves(-1400, n, {address: [f"{h}-s1"]}) for n, h in ((node, node), ("s1", other)))
        )
    story.events[0] = replace(story.events[0], hosts=hosts)
    check(story.trial, path_ghost_s=2)
    story.events[0] = replace(story.events[0], pinned_nics={h: [[f"{h}-s0"]] for h in hosts})
    check(story.trial, path_ghost_s=0)


def test_one_bad_branch_of_an_equal_cost_route_is_enough():
    story = routed(h0={H1: ["h0-s0", "h0-s1"]}).fault("h1-s1", 9000)
    check(story.trial, path_ghost_s=1)
    assert "path_ghost_s" in story.faults[0]["censored"]


def test_a_black_hole_counts_and_a_merely_lossy_link_does_not():
    story = routed().fault("h1-s0", 1000, 3000, effect="degraded")
    check(story.trial, path_ghost_s=0)
    story.events = [replace(e, black_hole=True) if e.type == "fault" else e for e in story.events]
    check(story.trial, path_ghost_s=2, ghost_up_s=0)


def test_a_withdrawn_route_and_one_that_turns_back_lead_nowhere_with_no_fault_at_all():
    story = routed().add(moves(1000, "s0", {H1: []}), moves(1500, "s0", {H1: ["h1-s0"]}))
    story.add(moves(4000, "s0", {H1: ["h0-s0"]}, "h0-s0"), moves(4250, "s0", {H1: []}, "h0-s0"))
    check(story.trial, path_ghost_s=0.75)


def test_a_discard_route_leads_nowhere_though_a_shorter_prefix_covers_it():
    story = routed().add(replace(moves(1000, "h0", {H1: []}), discards=[H1]))
    check(story.add(moves(1400, "h0", {H1: []})).trial, path_ghost_s=0.4)
