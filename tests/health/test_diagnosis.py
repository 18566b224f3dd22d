import re
from dataclasses import fields, replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed import journal
from testbed.faults.wear import wear
from testbed.health.diagnosis import Diagnosis
from testbed.health.methods.alarms import TROUBLE_OF_CHECK
from testbed.health.observed import observe
from testbed.spec.training import Check
from tests.health.fake_trial import MS, FakeTrial


def worn(trial, link, cause, ber, lane=1, direction="both"):
    trial.wear[trial.port(link)], trial.wear[trial.far(link)] = wear(
        cause, lane, direction, ber, 4e11
    )
    return trial


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_a_healthy_fabric_is_neither_accused_nor_watched(seed):
    card = FakeTrial(seed=seed).until(1500).card
    assert (card.findings, card.slowdowns) == ([], [])


def test_job_link_and_module_are_joined_in_one_finding():
    trial = worn(FakeTrial().until(900), "h1:rail0", "heat", 1e-3).until(1100)
    trial.step_ms, trial.loss[trial.port("h1:rail0")] = 100, 0.1
    (finding,) = trial.until(2000).card.findings
    assert (finding.culprit, finding.trouble) == ("h1:rail0", "optics")
    assert finding.methods == ["optics", "loss"]
    assert finding.evidence[0] == "steps slowed at 1.10 s, from 50 ms to 100 ms"
    told = "\n".join(finding.evidence)
    for words in (
        "first flagged at 1.00 s (modelled)",
        "uncorrectable",
        "h1 port rail0: module at 7",
    ):
        assert words in told
    (percent,) = re.findall(r"\(([\d.]+)%\) of what h1 sent has not reached leaf0", told)
    assert float(percent) == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize(
    ("cause", "shown", "not_shown"),
    [
        ("dirt", ["leaf0 port swp2: lane 2 Rx power"], ["bias", "°C"]),
        ("ageing", ["leaf0 port swp2: lane 2 Rx power", "h1 port rail0: lane 2 bias"], ["°C"]),
        ("heat", ["h1 port rail0: module at"], ["Rx power", "symbol errors"]),
    ],
)
def test_the_modules_readings_follow_the_cause(cause, shown, not_shown):
    trial = worn(FakeTrial().until(300), "h1:rail0", cause, 1e-4, lane=2, direction="tx")
    told = "\n".join(trial.until(800).card.findings[0].evidence)
    assert "leaf0 port swp2: lane" in told
    assert [words for words in shown if words not in told] == []
    assert [words for words in not_shown if words in told] == []


def test_errors_that_were_corrected_and_cleared_are_only_watched():
    trial = worn(FakeTrial().until(300), "h1:rail0", "dirt", 1e-4).until(800)
    assert trial.accused == [("h1:rail0", "optics")]
    trial.wear.clear()
    assert [(it.culprit, it.trouble) for it in trial.until(1200).card.findings] == [
        ("h1:rail0", "watch")
    ]


def slowed(**how):
    trial = FakeTrial(**how).until(500)
    trial.step_ms = 150
    return trial


def test_a_slow_rank_a_slow_link_and_congestion_are_told_apart():
    rank = slowed().until(900).add(journal.Alarm, "straggler", "h2", "it computed for longer", 9)
    rank.queue[rank.port("h2:rail0")] = 9000
    assert rank.until(2000).accused == [("h2", "slow-rank")]

    link = slowed()
    link.queue[link.far("h2:rail1")] = 9000
    assert link.until(2000).accused == [("h2:rail1", "slow-link")]

    crowd = slowed()
    crowd.queue[crowd.far("h2:rail1")], crowd.cross_traffic[crowd.far("h2:rail1")] = 9000, 0.8
    assert crowd.until(2000).accused == [("h2:rail1", "congestion")]
    assert "leaf1 port swp3 towards h2" in crowd.card.findings[0].evidence[1]


def test_a_slowdown_that_nothing_explains_is_told_and_nobody_is_accused():
    card = slowed().until(2000).card
    assert (card.findings, card.slowdowns) == ([], ["steps slowed at 500 ms, from 50 ms to 150 ms"])


@pytest.mark.parametrize(
    ("ring", "accused"),
    [("h0 h2 h1 h3", [("h2", "placement")]), ("h0 h1 h2 h3", [])],
    ids=["scattered", "as few crossings as can be"],
)
def test_a_placement_is_blamed_only_for_crossings_that_it_could_avoid(ring, accused):
    trial = FakeTrial(pods=2, ring=ring.split())
    trial.share = {it: 0.5 if trial.fabric.is_access(it.link) else 1 for it in trial.ports}
    assert trial.until(500).accused == accused


def test_the_link_that_takes_a_dead_ones_traffic_is_not_blamed():
    trial = slowed().down("h2:rail0")
    trial.queue[trial.port("h2:rail1")], trial.cross_traffic[trial.port("h2:rail1")] = 9000, 0.8
    assert trial.until(2000).accused == [("h2:rail0", "link-down")]


def test_a_node_that_was_down_is_blamed_instead_of_its_links():
    trial = FakeTrial().until(500)
    for rail in (0, 1):
        trial.add(journal.Verdict, f"leaf{rail}", f"h2:rail{rail}", "down")
    assert trial.until(600).accused == [("h2", "node-down")]

    paused = FakeTrial().until(500)
    paused.silent.add("leaf1")
    paused.until(900).silent.clear()
    (finding,) = paused.until(1200).card.findings
    assert finding.culprit == "leaf1"
    assert finding.evidence == ["its telemetry stopped after 500 ms, until 1.00 s"]


def test_a_node_that_still_reports_or_is_back_does_not_hide_its_links():
    links = {("h2:rail0", "link-down"), ("h2:rail1", "link-down")}
    assert set(FakeTrial().until(500).down("h2:rail0").down("h2:rail1").until(600).accused) == links

    trial = FakeTrial().until(500).add(journal.Verdict, "leaf0", "h2:rail0", "down")
    trial.until(600).add(journal.Verdict, "leaf0", "h2:rail0", "up")
    assert set(trial.until(700).add(journal.Verdict, "leaf1", "h2:rail1", "down").accused) == links

    paused = FakeTrial().until(300)
    paused.silent.add("h1")
    paused.until(700).silent.clear()
    paused.until(2000).down("h1:rail0")
    assert paused.accused == [("h1", "node-down"), ("h1:rail0", "link-down")]


def test_a_dead_link_that_no_job_uses_hides_no_congestion():
    trial = slowed().down("leaf0--spine0")
    trial.queue[trial.far("h2:rail1")], trial.cross_traffic[trial.far("h2:rail1")] = 9000, 0.8
    assert ("h2:rail1", "congestion") in trial.until(2000).accused


def test_errors_that_harm_nothing_yet_come_after_what_slows_the_job():
    trial = worn(slowed(), "h1:rail0", "dirt", 1e-4)
    trial.queue[trial.far("h2:rail1")] = 9000
    assert trial.until(2000).accused == [("h2:rail1", "slow-link"), ("h1:rail0", "optics")]


def test_what_could_not_be_judged_is_said():
    events = FakeTrial().until(500).events
    assert Diagnosis(observe(events)).caveats == []
    sparse = [it for it in events if it.type != "counters" or it.t_ns > -200 * MS]
    assert "too few readings" in Diagnosis(observe(sparse)).caveats[0]


def test_every_check_of_a_training_job_has_a_trouble():
    assert set(TROUBLE_OF_CHECK) == set(get_args(Check))


def test_a_flap_that_no_detector_saw_is_in_the_counters():
    trial = FakeTrial().until(500)
    trial.flaps[trial.port("leaf0--spine0")] = 3
    (finding,) = trial.until(800).card.findings
    assert finding.evidence == ["leaf0 port swp5 lost carrier 3 times, first by 600 ms"]


def test_a_switch_that_loses_frames_on_many_links_at_once_is_itself_the_culprit():
    trial = FakeTrial().until(500)
    trial.loss.update(dict.fromkeys(trial.fabric.ports["leaf1"], 0.5))
    assert trial.until(1000).accused == [("leaf1", "loss")]


def test_the_senders_of_an_incast_are_not_taken_for_slow_links():
    trial = slowed()
    trial.queue[trial.far("h2:rail1")], trial.cross_traffic[trial.far("h2:rail1")] = 90_000, 0.8
    trial.queue[trial.port("h0:rail1")], trial.cross_traffic[trial.port("h0:rail1")] = 20_000, 0.2
    assert trial.until(2000).accused == [("h2:rail1", "congestion")]


def test_bytes_that_were_only_in_flight_are_not_lost():
    trial = FakeTrial().until(500)
    for share in (0.5, -0.5, 0):
        trial.loss[trial.port("h0:rail0")] = share
        trial.until(trial.now_ms + 100)
    assert trial.until(1200).accused == []


@pytest.mark.parametrize("where", ["", " in the cable"], ids=["queue", "cable"])
def test_one_way_delay_gives_the_direction_on_clocks_that_disagree(where):
    trial, ahead_ns = FakeTrial().until(2000), {"leaf0": 7 * MS}
    sent_ns = np.arange(-1000, 2000, 50) * MS
    clocks = [journal.Clock(0, node, ahead_ns.get(node, 0), 0.0) for node in trial.fabric.nodes]
    probes = []
    for port in trial.ports:
        held_ns = 5000 + 30 * MS * (sent_ns > 500 * MS) * (port == trial.far("h1:rail0"))
        sent = (sent_ns + ahead_ns.get(port.node, 0)).tolist()
        left = sent if where else (sent + held_ns - 5000).tolist()
        came = (sent_ns + held_ns + ahead_ns.get(port.neighbour, 0)).tolist()
        probes.append(journal.Probes(0, port.link.name, port.node, sent, left, came, []))
    down = journal.Verdict(1900 * MS, "leaf0", "h3:rail0", "down")
    first, second = Diagnosis(observe([*trial.events, *clocks, *probes, down])).findings()
    assert first.t_s == 1.9
    assert second.evidence == [
        f"from 550 ms, probes took 30 ms{where} from leaf0 to h1, and 5 µs back"
    ]
    (unaligned,) = Diagnosis(observe([*trial.events, *clocks, down])).findings()
    assert unaligned.t_s == 1.907


def test_a_jobs_own_queueing_is_not_held_against_the_idle_time_before_it_began():
    trial, sent_ns = FakeTrial().until(1000), np.arange(-6000, 1000, 50) * MS
    sent, came = sent_ns.tolist(), (sent_ns + 5 * MS * (sent_ns > -1000 * MS)).tolist()
    probes = [journal.Probes(0, it.link.name, it.node, sent, came, came, []) for it in trial.ports]
    assert Diagnosis(observe([*trial.events, *probes])).findings() == []


def test_nothing_that_tells_of_the_faults_gets_through_to_a_diagnosis():
    trial = FakeTrial(scenario="secret").until(300).injected("loss", "h0:rail0", mode="secret")
    trial.add(journal.Traffic, {"secret": (1, 1)}).add(journal.Gap, 0, 0, False).until(600)
    observed = observe(trial.events)
    assert "secret" not in repr([getattr(observed, field.name) for field in fields(observed)])
    truths = {
        journal.Fault,
        journal.Traffic,
        journal.Gap,
        journal.Clock,
        journal.Step,
        journal.Trial,
    }
    assert truths.isdisjoint(observed.events)
    wrong = [replace(it, ok=False) if it.type == "step" else it for it in trial.events]
    assert observe(wrong).steps == observed.steps
    assert trial.accused == []
