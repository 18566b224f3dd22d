"""`testbed tune`, mostly in the simulator."""

import json
import os
import subprocess
from dataclasses import replace

import pytest

from testbed import api
from testbed.campaign.plan import make_plan
from testbed.campaign.results import Folder
from testbed.campaign.series import PlannedTrial
from testbed.campaign.sim_trial import run_simulated
from testbed.node.routing_daemons import installed
from testbed.search import trials
from testbed.search.settings import expand
from testbed.search.store import Store
from testbed.search.tune import search
from testbed.search.tune.paste import snippets, without_lines
from testbed.spec.backends import BackendChoice
from testbed.spec.load import load_campaign, load_faults
from testbed.spec.units import MS
from tests.search.campaigns import IB_TIMEOUT, PINNED, T_S, flap

BOUNCE = PINNED | {"faults": [flap("2300ms"), flap("9200ms", at="3900ms")]}
UPLINK = PINNED | {"topology": "leaf-spine-4", "duration": "5s"}
BFD = {"kind": "heartbeat", "name": "bfd"}


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    """Fewer seeds and onsets than a user gets, to keep the tests short."""
    monkeypatch.setattr(search, "_SIMULATED_SEEDS", 3)
    monkeypatch.setattr(search.margins, "_FLAPS", 2)
    monkeypatch.setattr(search.margins, "_PAUSES", 8)


def tune(campaign, vary=None, **options):
    return api.tune(campaign, vary, **{"backend": "sim"} | options)


def failures(result):
    return {tuple(it["setting"].values()): it["failed_on"] for it in result.rejected}


def test_it_takes_the_cautious_of_two_equal_timeouts_and_leaves_the_case_for_it(testbed, write):
    vary = ("--vary", f"{IB_TIMEOUT}=18..21", "--backend", "sim", "--out", "out")
    done = testbed("tune", path := write(json.dumps(BOUNCE)), *vary, "--json")
    data, out = json.loads(done.stdout), path.parent / "out"
    assert (done.returncode, data["recommended"]) == (0, {IB_TIMEOUT: 20})
    rejected = {it["setting"][IB_TIMEOUT]: it["failed_on"] for it in data["rejected"]}
    assert rejected == {18: "jobs", 19: "caution", 21: "goodput"}
    assert "[1/6]" in done.stderr

    # No retry falls between the two flaps, so they are one outage of 12.1 s.
    assert data["margin"]["flap"]["longer_by_s"] == pytest.approx(7 * 4 * T_S - 12.1, rel=0.02)
    assert data["margin"]["nic_flap"]["up_to_s"] == pytest.approx(7 * 4 * T_S, rel=0.02)
    assert list(data["paste"].values()) == ["export NCCL_IB_TIMEOUT=20\nexport NCCL_IB_RETRY_CNT=7"]
    assert "not confirmed live" in data["answer"]["trust"]

    (out / "report.html").unlink()
    assert testbed("report", out).returncode == 0
    assert "Use ib_timeout=20." in (out / "report.html").read_text()
    assert list(api.run(out / "recommended.yaml", backend="sim").trials.outcome) == ["absorbed"]


def test_a_death_just_after_the_trial_counts_and_so_does_the_rest_of_a_stall():
    result = tune(PINNED | {"faults": flap("8s"), "duration": "3s"}, {IB_TIMEOUT: [18, 19, 22]})
    assert result.recommended == {IB_TIMEOUT: 19}
    assert failures(result) == {(18,): "jobs", (22,): "goodput"}


def test_if_every_setting_loses_the_job_nothing_holds(tmp_path):
    dead = PINNED | {"faults": {"kind": "fail", "at": "1s", "link": "h0:rail0"}}
    result = tune(dead, {IB_TIMEOUT: "18,22"}, out=tmp_path)
    assert (result.recommended, result.margin, result.verdict) == (None, None, "fail")
    assert result.answer.answer.startswith("Nothing holds")
    assert not (tmp_path / "recommended.yaml").exists()


def test_an_expectation_rules_a_setting_out_and_one_that_cannot_be_judged_is_no_pass(tmp_path):
    campaign = PINNED | {"faults": flap("500ms"), "duration": "6s"}
    stall = {"metric": "stall_ms", "below": 2000}
    result = tune(campaign | {"expect": stall}, {IB_TIMEOUT: [18, 20]}, out=tmp_path)
    assert failures(result) == {(20,): "expectation"}
    assert "fails median stall_ms below 2000" in result.rejected[0]["reason"]
    assert api.load(tmp_path).passed

    result = tune(campaign | {"expect": stall | {"stat": "p99"}}, {IB_TIMEOUT: [17, 18]})
    assert (result.recommended, result.verdict) == (None, "inconclusive")


def test_a_longer_timeout_does_not_meet_longer_random_flaps(tmp_path):
    random = {"kind": "random", "rate": "20/min", "mix": {"self-healing": 1}}
    tune(PINNED | {"faults": random, "duration": "10s"}, {IB_TIMEOUT: [19, 20]}, out=tmp_path)
    by_value = api.load(tmp_path).faults.groupby(IB_TIMEOUT)
    lengths = {
        value: list(rows.sort_values(["seed", "fault"]).duration_s) for value, rows in by_value
    }
    assert lengths[19] == lengths[20] == lengths["as written"] != []


def test_a_setting_whose_healthy_steps_are_slower_has_less_goodput():
    campaign = PINNED | {"topology": PINNED["topology"] | {"rate": "100Gbit"}, "duration": "1s"}
    campaign["workload"] = PINNED["workload"] | {"size": "1GiB"}
    result = tune(campaign, {"topology.rate": ["100Gbit", "200Gbit"]})
    assert result.recommended == {"topology.rate": "200Gbit"}
    assert result.rejected[0]["goodput"] == pytest.approx(0.5, abs=0.01)


def test_a_swept_fault_is_a_condition_to_meet_and_never_a_choice():
    campaign = PINNED | {"faults": flap("1s"), "sweep": {"faults.0.duration": ["1s", "9s"]}}
    result = tune(campaign, {IB_TIMEOUT: [18, 19]})
    assert result.recommended == {IB_TIMEOUT: 19}
    assert result.rejected[0]["reason"] == "lost 6 of 12 jobs"


def test_a_pause_costs_the_quick_bfd_timer_its_lead_and_a_heartbeat_stands_in_for_frr():
    faults = [
        flap("1500ms", "200ms", "leaf0--spine0", mode="silent"),
        {"kind": "pause", "at": "3200ms", "node": "leaf1", "duration": "250ms"},
    ]
    detectors = [BFD | {"kind": "frr-bfd"}, "carrier"]
    campaign = UPLINK | {"faults": faults, "detectors": detectors, "stream": "1ms"}
    result = tune(campaign, {"detectors.bfd.interval": ["50ms", "300ms"]})
    assert result.recommended == {"detectors.bfd.interval": "300ms"}
    (quick,) = result.rejected
    assert quick["false_alarms"] > result.data["winner"]["false_alarms"] == 0
    assert 0.1 <= quick["quiet_pause"]["up_to_s"] < 0.15
    assert 0.6 <= result.margin["quiet_pause"]["up_to_s"] < 0.9
    assert result.margin["flap"]["at_least"]
    assert "stands in for frr-bfd" in result.answer.trust


def test_dampening_wins_on_a_bouncing_uplink_and_its_cost_is_followed_past_the_trial():
    damped = BFD | {"name": "damp", "interval": "100ms", "policy": "dampening"}
    campaign = UPLINK | {
        "faults": flap("300ms", "200ms", "leaf0--spine0", repeat=6, every="700ms"),
        "detectors": [BFD | {"interval": "100ms"}, damped],
    }
    result = tune(campaign)
    assert result.recommended == {"detector": "damp"}
    assert result.data["winner"]["held_down_s"] > 5
    assert result.margin["nic_bounce"]["flaps"] == 3
    assert "only where traffic has another path" in result.answer.cost


def test_values_that_cannot_go_together_are_rejected_and_the_rest_are_compared():
    campaign = PINNED | {"detectors": {"kind": "carrier", "policy": {"kind": "dampening"}}}
    result = tune(
        campaign, {"detectors.0.policy.reuse": [1, 2], "detectors.0.policy.suppress": [2, 3]}
    )
    assert list(result.recommended.values()) == [1, 2]
    assert failures(result) == {(2, 2): "refused", (1, 3): "caution", (2, 3): "caution"}
    assert "has no faults" in result.answer.trust


@pytest.mark.parametrize(
    ("vary", "options", "says"),
    [
        ({"workload.stall_limit.ib_timout": "18..19"}, {}, 'did you mean "ib_timeout"'),
        ({"detectors.bfd.interval": "1s,2s"}, {}, 'no item "bfd"'),
        ({IB_TIMEOUT: "20..18"}, {}, "the range is empty"),
        ({IB_TIMEOUT: "18.."}, {}, "both its ends"),
        ({IB_TIMEOUT: []}, {}, "no values"),
        ({IB_TIMEOUT: "18,18"}, {}, "appears twice"),
        ({"topology.debounce": "1..5s"}, {}, "with their units"),
        ({"workload.stall_limit.ib_retry_cnt": "6..8"}, {}, "past the limit of 7"),
        ({"faults.0.duration": "1s,2s"}, {}, "nobody can choose it"),
        ({"duration": "5s,10s"}, {}, "nobody can choose it"),
        ({"seeds": "1,2"}, {}, "cannot vary"),
        ({}, {}, "nothing to choose between"),
        ({IB_TIMEOUT: "16..22"}, {"budget": 10}, "past the budget of 10"),
        (dict.fromkeys((IB_TIMEOUT, "workload.qps", "topology.hosts"), "10..20"), {}, "1,331"),
        ({IB_TIMEOUT: "18,19"}, {"backend": "netns", "live_budget": "1min"}, "budget of 1min"),
        ({IB_TIMEOUT: "18,19"}, {"settings": {"workload.engine": "ring"}}, "engine ring"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, vary, options, says):
    with pytest.raises(api.InputError, match=says):
        tune(BOUNCE, vary, out=tmp_path / "out", **options)
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_tune_resumes_to_the_same_answer_and_repeats_no_trial(tmp_path):
    def interrupt(step):
        if step.startswith("confirming"):
            raise KeyboardInterrupt

    vary, log = {IB_TIMEOUT: [18, 19]}, tmp_path / "search.jsonl"
    with pytest.raises(KeyboardInterrupt):
        tune(BOUNCE, vary, out=tmp_path, progress=interrupt)
    kept = log.read_text()
    log.write_text(kept + '{"key": "cut sho')
    with pytest.raises(api.InputError, match="finish it with --resume"):
        tune(BOUNCE, vary, out=tmp_path)
    with pytest.raises(api.InputError, match="another search"):
        tune(BOUNCE, {IB_TIMEOUT: [18, 20]}, out=tmp_path, resume=True)

    resumed = tune(BOUNCE, vary, out=tmp_path, resume=True)
    assert resumed.summary == tune(BOUNCE, vary).summary
    assert log.read_text().startswith(kept)
    assert len(log.read_text().splitlines()) == 1 + resumed.data["trials"]["simulated"]


@pytest.fixture
def lab_with(monkeypatch):
    """Puts the simulator in the live lab's place, with its schedule changed by a function."""

    def lab_with(change):
        def run_trial(plan, trial, backend):
            schedule = trials.scheduled(plan, load_faults(json.dumps(change(plan, trial)))[0])
            return run_simulated(replace(plan, simulated=True), replace(trial, schedule=schedule))

        monkeypatch.setattr("testbed.campaign.live_trial.run_trial", run_trial)
        monkeypatch.setattr(search, "why_no_lab", lambda plans, lab: None)

    return lab_with


def test_a_winner_with_false_alarms_on_a_busy_cpu_gives_way_to_the_next(lab_with):
    silent = flap("2s", "200ms", "leaf0--spine0", mode="silent")
    stalled = {"kind": "pause", "at": "1s", "node": "leaf0", "duration": "200ms"}
    lab_with(lambda plan, trial: stalled if trial.scenario == "busy CPU" else silent)
    campaign = UPLINK | {"faults": silent, "detectors": BFD, "responses": "failover"}
    vary = {"detectors.bfd.interval": ["30ms", "300ms"]}
    assert tune(campaign, vary).recommended == {"detectors.bfd.interval": "30ms"}
    result = tune(campaign, vary, backend=None)
    assert result.recommended == {"detectors.bfd.interval": "300ms"}
    assert failures(result) == {("30ms",): "live"}


def test_settings_that_lose_the_job_live_are_not_recommended(lab_with):
    lab_with(lambda plan, trial: flap("9s"))
    result = tune(PINNED | {"faults": flap("1s")}, {IB_TIMEOUT: [17, 18]}, backend=None)
    assert (result.recommended, result.verdict) == (None, "fail")
    assert failures(result) == {(17,): "live", (18,): "live"}


def test_a_live_job_that_is_stalled_at_the_end_is_followed_if_the_budget_allows(lab_with):
    lab_with(lambda plan, trial: flap("300ms", "1500ms"))
    campaign = PINNED | {"faults": flap("300ms", "1500ms"), "duration": "2s"}
    followed = tune(campaign, {IB_TIMEOUT: [18]}, backend="netns")
    assert followed.data["winner"]["jobs_lost"] == 0
    assert followed.data["winner"]["goodput"] == pytest.approx(1.5 / (1.5 + T_S), abs=0.02)

    cut_short = tune(campaign, {IB_TIMEOUT: [22]}, backend="netns", live_budget="45s")
    assert (cut_short.recommended, cut_short.verdict) == (None, "inconclusive")
    assert "still stalled at the end" in cut_short.answer.answer


def test_a_live_setting_is_not_marked_down_for_a_slow_moment_of_the_machine(lab_with, monkeypatch):
    lab_with(lambda plan, trial: flap("300ms"))
    steps_ms = property(lambda it: 40 if it.jobs[0]["ack_timeout_ms"] > 1000 else 80)
    monkeypatch.setattr(trials.Outcome, "step_ms", steps_ms)
    campaign = PINNED | {"faults": flap("300ms"), "duration": "3s"}
    assert tune(campaign, {IB_TIMEOUT: [17, 18]}, backend="netns").recommended == {IB_TIMEOUT: 17}


def test_a_live_check_past_its_budget_is_left_out_and_the_answer_says_so():
    result = tune(BOUNCE, {IB_TIMEOUT: [18, 19]}, backend=None, live_budget="5s")
    assert result.data["trials"]["live"] == 0
    assert "past what is left of --live-budget 5s" in result.answer.trust


SHORT = PINNED | {"duration": "600ms", "warmup": "300ms", "telemetry": "none"}


@pytest.mark.live
def test_the_winner_is_checked_in_a_live_lab_and_on_a_busy_cpu(tmp_path):
    campaign = SHORT | {"faults": flap("20ms", "50ms"), "detectors": BFD}
    result = api.tune(campaign, {IB_TIMEOUT: [16]}, out=tmp_path)
    assert result.data["winner"]["live"]["jobs_lost"] == 0
    assert result.data["winner"]["live"]["false_alarms_when_busy"] == 0
    live = api.load(tmp_path / "live").trials
    assert (list(live.scenario), set(live.simulated)) == (["default", "busy CPU"], {"no"})


@pytest.mark.live
def test_a_campaign_that_the_simulator_refuses_is_searched_live(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_LIVE_SEEDS", 1)
    campaign = SHORT | {"workload": {"kind": "allreduce", "engine": "ring", "size": "64KiB"}}
    result = api.tune(campaign, {"workload.rto_min": ["20ms"]}, out=tmp_path)
    assert result.recommended == {"workload.rto_min": "20ms"}
    assert (result.data["searched"], result.data["trials"]) == ("live", {"simulated": 0, "live": 2})
    assert result.margin is None
    assert "engine ring" in Folder(tmp_path).answer().margin


def lines_for(**changes):
    (setting,) = expand(load_campaign(json.dumps(PINNED | changes)), {}, {})
    return {it.title.split(",")[0]: it.text for it in snippets(setting)}, without_lines(setting)


BGP = {"kind": "frr-bgp", "hold": "30s", "bfd": {"interval": "150ms", "multiplier": 4}}


def test_the_lines_to_paste_have_all_that_was_tested_and_only_what_frr_takes():
    workload = PINNED["workload"] | {"qps": 4}
    lines, _ = lines_for(detectors=BGP, responses="nccl-failover", workload=workload)
    assert "multiplier 4\n  receive-interval 150\n  transmit-interval 150" in lines["FRR"]
    assert "timers bgp 10 30" in lines["FRR"]
    assert "NCCL_IB_QPS_PER_CONNECTION=4" in lines["NCCL's environment"]
    assert "NCCL_IB_RESILIENCY_PORT_FAILOVER=1" in lines["NCCL's environment"]
    lines, missing = lines_for(detectors=BFD | {"interval": "3.3ms", "policy": "hold-down"})
    assert (list(lines), missing) == (["NCCL's environment"], ["hold-down (time 1s)"])


@pytest.mark.live
@pytest.mark.system
def test_frr_and_bird_accept_the_lines_to_paste(write):
    def accepts(program, *arguments, text):
        command = [program, *arguments, write(text + "\n", "lines.conf")]
        environment = os.environ | installed.environment()
        return subprocess.run(command, env=environment, timeout=60).returncode == 0

    vtysh = installed.find("bfdd").parents[2] / "bin/vtysh"
    frr = lines_for(detectors=BGP)[0]["FRR"]
    assert accepts(vtysh, "--dryrun", "-f", text=frr)
    assert not accepts(vtysh, "--dryrun", "-f", text=frr.replace("multiplier 4", "multiplier 400"))
    assert accepts(installed.find("bird"), "-pc", text=lines_for(detectors="bird-bfd")[0]["BIRD"])


def bounce_under(policy, debounce):
    changes = {
        "topology": PINNED["topology"] | {"debounce": debounce},
        "detectors": BFD | {"interval": "500ms", "policy": policy},
        "duration": "1s",
    }
    plan = make_plan(load_campaign(json.dumps(PINNED | changes)), simulated=True)
    return plan, PINNED | changes


@pytest.mark.parametrize(
    ("policy", "debounce", "expected"),
    [
        ("dampening", "0s", (3, 10)),
        ("dampening", "200ms", (3, 210)),
        ({"kind": "disable", "flaps": 20, "within": "60s"}, "0s", (20, 10)),
        ({"kind": "hold-down", "time": "10s"}, "0s", (1, 10)),
    ],
)
def test_the_flaps_that_a_policy_makes_fatal_are_found_however_slow_the_detector(
    tmp_path, policy, debounce, expected
):
    plan, campaign = bounce_under(policy, debounce)
    store = Store(tmp_path, ["bounce"], resume=False)
    with store.opened():
        runner = trials.Runner(store, BackendChoice("sim"))
        found = search.margins.nic_bounce(runner, PlannedTrial(plan, plan.trials[0]))
    assert (found.count, found.length_ns // MS) == expected
    train = flap(f"{expected[1]}ms", repeat=found.count, every=f"{found.every_ns // MS}ms")
    again = api.run(campaign | {"faults": train, "duration": "30s"}, backend="sim")
    assert list(again.trials.outcome) == ["died"]


def test_the_answer_warns_of_the_margin_that_it_gives_up():
    campaign = PINNED | {"faults": flap("20ms", "100ms"), "duration": "2s"}
    result = tune(campaign | {"detectors": BFD}, {IB_TIMEOUT: [14]})
    was_s, now_s = (
        result.data[it]["nic_flap"]["up_to_s"] for it in ("margin_as_written", "margin")
    )
    assert (was_s, now_s) == pytest.approx((7 * T_S, 7 * T_S / 16), rel=0.15)
    assert "the longest NIC flap that the job survives falls from 7." in result.answer.answer
    assert "(as written, 7." in result.answer.margin
    assert ["unchanged" in title for title in result.data["paste"]] == [False, True]
