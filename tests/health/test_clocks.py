"""The estimator and its scorer, on probes made up from known clocks."""

from dataclasses import replace
from random import Random as Stream

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed import journal
from testbed.analysis.network.clocks import of_trial
from testbed.analysis.record import Record
from testbed.errors import InputError
from testbed.health.clocks import Estimate, estimate, one_way_delays
from testbed.journal import stored

US, MS, S = 10**3, 10**6, 10**9
NODES = ("h0", "h1", "h2", "s0", "s1", "s2")
LINKS = {f"{h}-{s}": (h, s) for h in NODES[:3] for s in NODES[3:]}
DIRECTIONS = [(link, sender) for link, ends in LINKS.items() for sender in ends]

seeds = st.integers(0, 99)
few = settings(max_examples=15)


class Mesh:
    """Three hosts under three switches for 4 s. A probe takes 3 to 4 µs, unless it is held up."""

    def __init__(self, seed=1, offset_ns=5 * MS, drift_ppm=50):
        self.stream = stream = Stream(seed)
        self.clocks = {"h0": journal.Clock(-S, "h0", 0, 0.0)}
        for node in NODES[1:]:
            skew = stream.randint(-offset_ns, offset_ns), stream.uniform(-drift_ppm, drift_ppm)
            self.clocks[node] = journal.Clock(-S, node, *skew)

    def probes(self, queue=lambda way: 0, cable=lambda way: 0, ways=DIRECTIONS, span_ns=4 * S):
        """`queue` is a wait before the sender's departure stamp, and `cable` one after it."""
        found = []
        for way in ways:
            link, sender = way
            (receiver,) = set(LINKS[link]) - {sender}
            sent = sorted(self.stream.randrange(span_ns) for _ in range(60))
            left = [ns + queue(way) for ns in sent]
            received = [ns + self.stream.randint(3 * US, 4 * US) + cable(way) for ns in left]
            stamps = ((sender, sent), (sender, left), (receiver, received))
            own = [list(map(self.clocks[node].reading, times)) for node, times in stamps]
            found.append(journal.Probes(span_ns, link, sender, *own, []))
        return found

    def worst_ns(self, estimates):
        return max(
            abs(estimates[node].corrected(clock.reading(t_ns)) - t_ns)
            for node, clock in self.clocks.items()
            for t_ns in (0, 4 * S)
        )

    def events(self, probes):
        links = {link: (*ends, 10**7) for link, ends in LINKS.items()}
        header = journal.Trial(-S, "trial", "scenario", "none", "none", 1, 4 * S, S, 0, links)
        return [header, *self.clocks.values(), *probes, journal.End(4 * S)]


@few
@given(seeds, st.sampled_from([0, 5 * MS, 10 * S]), st.sampled_from([0, 50, 1000]))
def test_offset_and_drift_are_found_up_to_the_limits_of_a_campaign(seed, offset_ns, drift_ppm):
    mesh = Mesh(seed, offset_ns, drift_ppm)
    estimates = estimate(mesh.probes(), LINKS)
    assert estimates["h0"] == Estimate(0, 0.0)
    assert mesh.worst_ns(estimates) < US
    for node, clock in mesh.clocks.items():
        assert estimates[node].offset_ns == pytest.approx(clock.reading(0), abs=US)
        assert estimates[node].drift_ppm == pytest.approx(clock.drift_ppm, abs=0.2)


@few
@given(seeds)
def test_the_filter_finds_the_few_probes_that_did_not_wait(seed):
    mesh = Mesh(seed)
    probes = mesh.probes(cable=lambda way: max(0, mesh.stream.randint(-MS, 3 * MS)))
    assert mesh.worst_ns(estimate(probes, LINKS)) < 2 * US
    assert mesh.worst_ns(estimate(probes, LINKS, filtered=False)) > 20 * US


def test_a_standing_queue_at_every_port_does_no_harm():
    mesh = Mesh()
    probes = mesh.probes(queue=lambda way: mesh.stream.randint(10 * MS, 50 * MS))
    assert mesh.worst_ns(estimate(probes, LINKS)) < US


@few
@given(seeds, st.sampled_from(DIRECTIONS), st.sampled_from([50 * US, 2 * MS, S]), st.booleans())
def test_a_link_that_is_always_slow_one_way_biases_no_clock(seed, slow, delay_ns, varies):
    mesh = Mesh(seed)
    most_ns = delay_ns * (1 + varies)
    probes = mesh.probes(cable=lambda way: (way == slow) * mesh.stream.randint(delay_ns, most_ns))
    assert mesh.worst_ns(estimate(probes, LINKS)) < 2 * US


@few
@given(seeds, st.sampled_from(DIRECTIONS))
def test_the_loops_expose_an_uneven_link_whose_round_trip_is_like_any_other(seed, slow):
    mesh = Mesh(seed)
    probes = mesh.probes(cable=lambda way: 2 * MS * (way == slow) if way[0] == slow[0] else MS)
    assert mesh.worst_ns(estimate(probes, LINKS)) < 2 * US


def test_with_no_loop_an_uneven_link_is_wrong_by_half_the_difference():
    mesh, tree = Mesh(), {"h0-s0": LINKS["h0-s0"]}
    estimates = estimate(mesh.probes(cable=lambda way: 2 * MS * (way[1] == "h0")), tree)
    assert estimates["s0"].offset_ns == pytest.approx(mesh.clocks["s0"].reading(0) + MS, abs=US)


@few
@given(seeds)
def test_a_link_that_worked_only_for_a_moment_spoils_no_drift(seed):
    mesh = Mesh(seed)
    probes = mesh.probes(ways=DIRECTIONS[:2], span_ns=MS) + mesh.probes(ways=DIRECTIONS[2:])
    assert mesh.worst_ns(estimate(probes, LINKS)) < US


def test_nodes_that_no_link_joins_to_the_reference_both_ways_are_left_out():
    ways = [way for way in DIRECTIONS if way[0] in ("h0-s0", "h1-s1")] + [("h0-s1", "h0")]
    probes = Mesh().probes(ways=ways)
    assert set(estimates := estimate(probes, LINKS)) == {"h0", "s0"}
    assert set(one_way_delays(probes, LINKS, estimates)) == {("h0-s0", "h0"), ("h0-s0", "s0")}
    assert estimate([], LINKS) == {"h0": Estimate(0, 0.0)}
    assert estimate(probes, {}) == {}


def test_one_probe_each_way_gives_an_offset_and_no_drift():
    out = journal.Probes(0, "h0-s0", "h0", [0], [0], [MS + US], [])
    back = journal.Probes(0, "h0-s0", "s0", [2 * MS], [2 * MS], [MS + US], [])
    assert estimate([out, back], LINKS)["s0"] == Estimate(MS, 0.0)


def test_neither_the_true_time_of_a_batch_nor_the_order_of_batches_matters():
    probes = Mesh().probes()
    blind = [replace(batch, t_ns=0) for batch in reversed(probes)]
    assert estimate(blind, LINKS) == estimate(probes, LINKS)


def test_one_way_delay_shows_a_queue_and_a_slow_cable_in_their_own_directions():
    queued, slow = ("h1-s0", "h1"), ("h2-s1", "s1")
    probes = Mesh().probes(lambda way: 9 * MS * (way == queued), lambda way: MS * (way == slow))
    delays = one_way_delays(probes, LINKS, estimate(probes, LINKS))
    for way in DIRECTIONS:
        expected_ns = {queued: 9 * MS, slow: MS}.get(way, 0) + 3.5 * US
        assert delays[way].delay_ns == pytest.approx(expected_ns, abs=US)
        assert (np.diff([0, *delays[way].t_ns, 4 * S]) >= 0).all()


def test_moving_time_zero_keeps_the_stamps_true_to_their_clocks():
    clock, zero_ns = journal.Clock(100 * S, "h0", 3 * MS, 40.0), 102 * S
    stamps = [[clock.reading(zero_ns + n * S)] for n in range(4)]
    moved = journal.Probes(zero_ns, "h0-s0", "h0", *stamps).since(zero_ns)
    expected = [[clock.since(zero_ns).reading(n * S)] for n in range(4)]
    assert moved == journal.Probes(0, "h0-s0", "h0", *expected)
    assert moved.sent_ns == [3 * MS + 80 * US]


def test_a_stored_batch_with_a_stamp_missing_is_refused(write):
    text = stored.dump(Mesh().events([journal.Probes(0, "h0-s0", "h0", [1], [2], [3], [])]))
    with pytest.raises(InputError, match="must be equally long"):
        stored.load(write(text.replace("[3]", "[]")))


def test_the_score_is_the_residual_and_a_node_left_out_counts_as_uncorrected():
    mesh = Mesh()
    mesh.clocks["h2"] = journal.Clock(0, "h2", 2 * MS, 10.0)
    probes = mesh.probes(ways=[way for way in DIRECTIONS if way[1] != "h2"])
    values = of_trial(Record(mesh.events(probes))).values
    assert 0 < values["clock_error_us"] < 1
    assert values["clock_worst_us"] == 2040


def test_a_trial_without_clocks_has_no_score():
    header, *_, end = Mesh().events([])
    assert of_trial(Record([header, end])).values == {}
