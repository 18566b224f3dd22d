"""A campaign's clocks: what is refused, what is drawn, how probes are counted, and a real trial."""

import numpy as np
import pytest

from testbed import journal
from testbed.analysis.network.clocks import links_of, of_trial
from testbed.analysis.record import Record
from testbed.campaign import clocks
from testbed.campaign.live_trial import run_trial
from testbed.errors import InputError
from testbed.health.clocks import estimate, one_way_delays
from testbed.journal import stored
from testbed.monitor.probe_matcher import LOSS_TIMEOUT_NS, ProbeMatcher
from testbed.spec.units import MS, S
from tests.machine import modules_imported_by


def settings_of(plan, seed=1):
    return clocks.settings(plan.campaign.clocks, plan.fabric, seed, plan.campaign.duration)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"clocks": "{drift: 50}"}, "drift: 50 needs a unit, as in 50ppm"),
        ({"clocks": "{drift: 2000ppm}"}, "past the limit of 1000ppm"),
        ({"clocks": "{offset: 1min}"}, "past the limit of 10s"),
        ({"clocks": "{interval: 2ms}"}, "interval: .* 5,000 probes a second; give at least 10ms"),
        ({"clocks": "{interval: 1min}"}, "interval: must be at most the duration"),
        (
            {"clocks": "{interval: 50ms}", "duration": "1h"},
            "probes in a trial; give at least 173ms",
        ),
        (
            {"clocks": "{interval: 20ms}", "topology.rate": "100kbit", "workload": "none"},
            "5% of the slowest link; give at least 96ms",
        ),
    ],
)
def test_clocks_that_cannot_be_run_are_refused_by_name(plan_of, changes, message):
    with pytest.raises(InputError, match=message):
        plan_of(**changes)


def test_a_seed_fixes_the_clocks_within_their_bounds_and_the_reference_is_true(plan_of):
    plan = plan_of(clocks="{offset: 1ms, drift: 2.5ppm}")
    skews = settings_of(plan).skews
    assert skews == settings_of(plan).skews != settings_of(plan, seed=2).skews
    assert [node for node, skew in skews.items() if skew == (0, 0)] == ["h0"]
    assert all(abs(offset_ns) <= MS and abs(ppm) <= 2.5 for offset_ns, ppm in skews.values())


def test_a_large_fabric_is_probed_less_often(plan_of):
    large = plan_of(clocks="{}", topology="{kind: rail, hosts: 32, rails: 4}", workload="none")
    assert settings_of(large).interval_ns > settings_of(plan_of(clocks="{}")).interval_ns == 50 * MS


def test_the_mesh_imports_no_slow_library():
    loaded = modules_imported_by(clocks.PROGRAM)
    assert {"pydantic", "pandas", "networkx", "yaml", "numpy"}.isdisjoint(loaded)


@pytest.fixture
def fabric(plan_of):
    return plan_of().fabric


@pytest.fixture
def matcher(fabric):
    return ProbeMatcher({n: journal.Clock(0, n, 1000 * (n != "h0"), 0.0) for n in fabric.nodes})


def test_a_probe_counts_once_by_its_first_stamps_on_each_ends_own_clock(fabric, matcher):
    port = fabric.port("h0:rail0")
    payload = matcher.send(port, 10)
    for t_ns in (20, 25):
        matcher.on_departure(payload, t_ns)
    for t_ns in (30, 35):
        matcher.on_arrival(payload, t_ns, fabric.peer(port))
    assert list(matcher.collect(S)) == [journal.Probes(S, "h0:rail0", "h0", [10], [20], [1030], [])]
    assert list(matcher.collect(9 * S)) == []


def test_a_probe_that_is_damaged_or_comes_by_another_link_is_lost_in_the_end(fabric, matcher):
    port = fabric.port("h0:rail0")
    matcher.on_arrival(matcher.send(port, 10), 30, fabric.peer(fabric.port("h0:rail1")))
    matcher.on_arrival(b"\xff" + matcher.send(port, 20)[1:], 40, fabric.peer(port))
    assert list(matcher.collect(S)) == []
    (batch,) = matcher.collect(S + LOSS_TIMEOUT_NS)
    assert (batch.sent_ns, batch.lost_ns) == ([], [10, 20])


def test_a_probe_that_may_still_be_in_a_queue_at_the_end_is_not_called_lost(fabric, matcher):
    port = fabric.port("h0:rail0")
    matcher.on_arrival(matcher.send(port, 0), 400 * MS, fabric.peer(port))
    for t_ns in (S, 2 * S):
        matcher.send(port, t_ns)
    (batch,) = matcher.collect(2 * S + 400 * MS, last=True)
    assert batch.lost_ns == [S]


@pytest.mark.live
def test_the_mesh_finds_the_clocks_and_the_slow_directions_among_faults(plan_of, write):
    faults = [
        {"kind": "delay", "link": "h0:rail0", "delay": "20ms", "direction": "rx"},
        {"kind": "saturate", "links": "h1:rail0"},
        {"kind": "duplicate", "link": "h2:rail0", "ratio": "50%"},
        {"kind": "flap", "link": "h3:rail0"},
        {"kind": "swap", "link": "h1:rail1", "with": "h1:rail2"},
        {"kind": "pause", "node": "spine0", "scope": "software"},
    ]
    plan = plan_of(
        clocks="{offset: 1s, drift: 500ppm, interval: 25ms}",
        faults=[fault | {"at": "0s", "duration": "1200ms"} for fault in faults],
        workload="none",
        detectors="none",
        duration="1.3s",
    )
    record = Record(stored.load(write(stored.dump(run_trial(plan, plan.trials[0]).events))))
    assert record.error is None
    assert of_trial(record).values["clock_worst_us"] < 200
    assert {event.method for event in record.all(journal.Overhead)} == {"clocks"}

    probes, links = record.all(journal.Probes), links_of(record)
    delays = one_way_delays(probes, links, estimate(probes, links))
    begun_ns = max(fault.onset_ns for fault in record.injections) + 200 * MS
    ended_ns = min(fault.repair_ns for fault in record.injections) - 200 * MS
    during = {
        way: d.delay_ns[(begun_ns < d.t_ns) & (d.t_ns < ended_ns)] for way, d in delays.items()
    }
    slow = {way for way, ns in during.items() if ns.size and np.median(ns) > 5 * MS}
    assert slow == {("h0:rail0", "leaf0"), ("h1:rail0", "h1"), ("h1:rail0", "leaf0")}

    cut = {"h3:rail0", "h1:rail1", "h1:rail2"} | {name for name in links if "spine0" in name}
    assert {link for (link, _), ns in during.items() if not ns.size} == cut
    losing = {(batch.link, batch.sender) for batch in probes if batch.lost_ns}
    assert losing >= {(link, node) for link in cut for node in links[link] if node != "spine0"}
    assert all(len(set(d.t_ns)) == len(d.t_ns) for d in delays.values())


def test_a_long_trial_is_probed_less_often_by_default(plan_of):
    plan = plan_of(clocks="{}", duration="1h")
    settings = clocks.settings(plan.campaign.clocks, plan.fabric, 1, plan.campaign.duration)
    assert settings.interval_ns == 173_000_000
