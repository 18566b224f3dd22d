"""Which fault is blamed, and what is said when none can be."""

import pytest

from tests.incident.logs import (
    CABLING,
    T_S,
    TWO_RACKS,
    at,
    bfd_timeout,
    completion,
    error,
    hold_timeout,
    job_end,
    nic_flap,
    port_flap,
    printed,
    watchdog,
)

DEATH_S = 10 + 8 * T_S
"""When a link that goes down at 10 s kills the job."""
NIC_LINK = "gpu-a03:enp24s0np0"


def played(result):
    return [(it["link"], it.get("duration")) for it in result.campaign["faults"]]


def test_earlier_later_and_management_faults_and_a_drained_host_are_not_the_cause(explain):
    result = explain(
        nic_flap(-9000, None, "gpu-a04"),
        nic_flap(-30, 2, "gpu-a01"),
        nic_flap(9.9, 60, "gpu-a01", "eno1"),
        port_flap(9.8, 30, port="Ethernet256"),
        nic_flap(10, 9.2),
        *(error(DEATH_S + rank / 1000, f"gpu-a0{rank % 2 + 1}") for rank in range(1000)),
        nic_flap(25, 300, "gpu-a02"),
    )
    assert (result.data["cause"]["link"], result.verdict) == (NIC_LINK, "pass")
    assert played(result) == [("sjc1-lf01:Ethernet256", "30s"), (NIC_LINK, "9.2s")]
    assert result.campaign["workload"]["hosts"] == ["gpu-a01", "gpu-a02", "gpu-a03"]
    assert "not to have used gpu-a04" in " ".join(result.data["notes"])
    (errors,) = (row for row in result.data["timeline"] if row["kind"] == "job")
    assert len(errors["lines"]) == 1000


def test_of_two_nics_that_both_fit_the_first_is_the_cause_and_the_remedy_covers_both(explain):
    result = explain(nic_flap(10, 12), nic_flap(10.5, 50, "gpu-a01", "enp154s0np0"), error(18.6))
    saved = result.data["saved_by"]
    assert (result.data["cause"]["link"], result.verdict) == (NIC_LINK, "pass")
    assert (saved["ib_timeout"], saved["margin_s"]) == (21, pytest.approx(56 * T_S - 50, abs=0.01))
    assert "Also down then, and in the replay: gpu-a01" in result.data["answer"]["cause"]


def test_a_port_that_the_cabling_lacks_is_not_taken_for_no_fault(explain):
    answer = explain(port_flap(10, 9.2, port="Ethernet99"), error(DEATH_S)).data["answer"]["cause"]
    assert "The cabling lacks sjc1-lf01:Ethernet99" in answer
    assert "no network cause" not in answer


def test_a_job_that_died_with_no_fault_has_no_cause_and_no_folder(explain, tmp_path):
    result = explain(error(20), job_end(30, 1), out=tmp_path / "out")
    assert (result.data["cause"], result.verdict, result.path) == (None, "inconclusive", None)
    assert result.data["answer"]["cause"].startswith("The logs hold no network cause")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        ([nic_flap(-100, 2), error(DEATH_S), nic_flap(400, 20)], {}),
        ([nic_flap(10, 9.2), error(DEATH_S)], {"hosts": "gpu-a[01-02]"}),
        ([nic_flap(10, 9.2), error(DEATH_S, status=4)], {}),
        ([nic_flap(10, 9.2), job_end(300, 1)], {}),
        ([nic_flap(500, 9.2), watchdog(610)], {}),
        ([port_flap(17, 1, port="Ethernet256"), error(DEATH_S)], {}),
    ],
    ids=["far off", "another job's", "not status 12", "long before", "hung already", "rerouted"],
)
def test_a_fault_that_does_not_fit_is_not_blamed(explain, lines, options):
    result = explain(*lines, **options)
    assert (result.data["cause"], result.data["saved_by"]) == (None, None)
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize(
    "lines",
    [[nic_flap(10, 2), error(DEATH_S)], [nic_flap(10, 400), error(10 + 16 * 8 * T_S)]],
    ids=["too short", "far too long"],
)
def test_a_fault_that_fits_only_in_part_is_a_suspect(explain, lines):
    result = explain(*lines)
    assert (result.data["cause"]["confirmed"], result.verdict) == (False, "fail")
    assert result.data["agreement"]["verdict"] == "disagrees"


def test_a_silent_uplink_that_bfd_saw_kills_only_if_the_routes_stay(explain):
    lines = bfd_timeout(10.9, 10, "leaf0", "swp3"), error(DEATH_S, "h1")
    result = explain(*lines, topology=TWO_RACKS, settings={"seeds": [1, 2]})
    cause, data = result.data["cause"], result.data
    assert (cause["link"], cause["seen_by"], cause["confirmed"]) == ("leaf0--spine0", "bfd", False)
    assert result.campaign["topology"]["rate"] == "400Gbit"
    assert result.campaign["faults"][0]["mode"] == "silent"
    assert data["replay"]["outcome"] == "survived"
    assert data["agreement"]["explanation"]["set"] == ["responses=none"]
    assert data["saved_by"]["others"] == ["routes that avoid a dead link"]


def test_a_hold_timer_that_ran_out_after_the_death_points_back_to_its_cause(explain):
    lines = hold_timeout(19, 30, "leaf0", "swp3"), error(10 + 4 * T_S, "h1")
    result = explain(*lines, topology=TWO_RACKS, ib_timeout=17, settings={"seeds": [1, 2]})
    assert (result.data["cause"]["seen_by"], result.verdict) == ("bgp", "pass")
    assert "BFD at 50 ms × 3" in result.data["saved_by"]["others"]
    assert result.data["saved_by"]["margin_s"] is None


def test_a_hash_that_uses_the_suspect_uplink_is_sought_and_that_is_said(explain):
    lines = hold_timeout(19, 30, "leaf0", "swp9"), error(10 + 4 * T_S, "h1")
    result = explain(*lines, topology=TWO_RACKS | {"spines": 16}, ib_timeout=17)
    first, sought = result.data["replay"]["seeds"]
    assert (first["ending"], sought["ending"]) == (None, "retry-exceeded")
    assert result.campaign["seeds"] == [1, sought["seed"]]
    assert f"Seed {sought['seed']} was sought out" in " ".join(result.data["notes"])


def test_a_job_outlives_a_spine_s_reboot_as_the_real_one_did(explain):
    lines = [port_flap(10, 200, leaf, "swp3") for leaf in ("leaf0", "leaf1")]
    result = explain(*lines, job_end(900, 0), topology=TWO_RACKS, settings={})
    assert [row["place"] for row in result.data["timeline"]] == ["spine0", "ctl"]
    assert (result.data["agreement"]["verdict"], result.data["cause"]) == ("agrees", None)
    stalls_s = [it["stall_s"] for it in result.data["replay"]["seeds"]]
    assert (len(stalls_s), max(stalls_s)) == (8, pytest.approx(T_S, abs=0.05))


def test_a_leaf_that_takes_its_hosts_links_with_it_is_named(explain):
    result = explain(*(nic_flap(10, 95, f"gpu-a0{n}") for n in range(1, 5)), error(DEATH_S))
    assert result.data["cause"]["device"] == "sjc1-lf01"
    assert result.data["saved_by"]["ib_timeout"] == 22


def test_a_job_that_outlived_a_fatal_outage_is_a_disagreement(explain):
    result = explain(nic_flap(10, 12), job_end(500, 0))
    assert (result.data["agreement"]["verdict"], result.verdict) == ("disagrees", "fail")
    assert "NCCL_IB_TIMEOUT=19 or more" in result.data["answer"]["agreement"]


def test_with_no_job_the_worst_fault_of_a_long_log_is_replayed_and_nothing_is_judged(explain):
    result = explain(*(nic_flap(day * 86_400, 12 if day == 20 else 1) for day in range(30)))
    assert (result.data["agreement"]["verdict"], result.verdict) == ("cannot-tell", "inconclusive")
    assert played(result) == [(NIC_LINK, "12s")]
    assert (len(result.data["timeline"]), result.summary.count("down for")) == (30, 1)


def test_since_chooses_among_failures(explain):
    lines = nic_flap(10, 9), error(DEATH_S), nic_flap(7210, 9, "gpu-a01"), error(7200 + DEATH_S)
    first, second = explain(*lines), explain(*lines, since="2026-12-22 04:00")
    assert (first.data["cause"]["link"], len(first.data["other_failures"])) == (NIC_LINK, 1)
    assert second.data["cause"]["link"] == "gpu-a01:enp24s0np0"


def test_logs_in_three_zones_make_one_timeline(explain, write):
    switch = write("\n".join(port_flap(10, 9.2, hours_east=-8)), "switch.log")
    job = write("\n".join(error(DEATH_S, hours_east=9)), "job.log")
    result = explain(nic_flap(10, 9.2), more_logs=[switch, job])
    assert [row["role"] for row in result.data["timeline"]] == ["cause", "failure"]
    assert (
        result.data["job"]["event"] | {"file": str(job), "line": 1} == result.data["job"]["event"]
    )
    assert result.data["agreement"]["logged_after_replay_s"] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("ahead_s", [5, -40, 3600])
def test_two_ends_that_disagree_on_the_time_are_one_fault_and_that_is_said(explain, ahead_s):
    result = explain(nic_flap(10, 9.2), port_flap(10 + ahead_s, 9.2), error(DEATH_S))
    assert (played(result), result.verdict) == ([(NIC_LINK, "9.2s")], "pass")
    assert any(it.startswith("The clocks disagree: sjc1-lf01") for it in result.data["notes"])


def test_a_fault_that_would_fit_in_another_zone_is_not_blamed_until_the_user_says_so(explain):
    lines = port_flap(3610, 9.2), error(DEATH_S)
    unshifted = explain(*lines)
    assert unshifted.data["cause"] is None
    assert "--shift sjc1-lf01=-1h" in unshifted.data["answer"]["cause"]
    assert explain(*lines, shift={"sjc1-lf*": "-1h"}).data["cause"]["confirmed"]


def test_a_nic_that_only_nccl_names_is_replayed_on_one_of_its_host_s_links(explain):
    warning = "t[1]: gpu-a03:1:2 [0] ib.cc:1 NCCL WARN NET/IB : mlx5_1:1 Got async event : port"
    lines = [f"{at(10, 'gpu-a03')} {warning} error", f"{at(20, 'gpu-a03')} {warning} active"]
    result = explain(lines, error(DEATH_S))
    assert (result.data["cause"]["place"], result.verdict) == ("gpu-a03:mlx5_1", "pass")
    assert "stands in" in " ".join(result.data["notes"])


def test_a_job_s_log_with_no_times_gives_its_version_s_default_and_its_error(explain, write):
    job = write(f"NCCL version 2.19.3+cuda12.3\r\n{completion()}\r\n", "job.out")
    lines = nic_flap(10, 9.2), nic_flap(100, 1, "gpu-a01")
    data = explain(*lines, more_logs=[job], ib_timeout=None).data
    assert (data["settings"]["ib_timeout"]["value"], data["cause"]["link"]) == (18, NIC_LINK)
    assert (data["job"]["event"]["time"], data["agreement"]["logged_after_replay_s"]) == (
        None,
        None,
    )


def test_the_logs_give_the_timeout_and_the_watchdog_unless_an_option_does(explain):
    lines = (
        printed(0, "NCCL version 2.19.3+cuda12.3"),
        printed(1, "NCCL_IB_TIMEOUT set by environment to 22."),
        printed(1.5, "\x1b[01;31mNCCL_IB_RETRY_CNT\x1b[m set by environment to 13."),
        printed(2, "try NCCL_IB_TIMEOUT=23 if this recurs"),
        watchdog(1810, 1800),
    )
    logged = explain(*lines, ib_timeout=None).data["settings"]
    assert logged["ib_timeout"] == {"value": 22, "source": "from all.log:2", "assumed": False}
    assert (logged["watchdog_s"]["value"], logged["ib_retry_cnt"]["value"]) == (1800, 5)
    assert explain(*lines).data["settings"]["ib_timeout"]["source"] == "from --ib-timeout"


def test_a_fault_that_began_well_after_the_last_keepalive_implies_no_other_timeout(explain):
    """The link dies at 10 s, which is 25 s after a keepalive, so a 90 s hold runs out at 75 s."""
    lines = hold_timeout(75, 30, "leaf0", "swp3"), error(DEATH_S, "h1")
    result = explain(*lines, topology=TWO_RACKS, bgp_hold="90s")
    agreement = result.data["agreement"]
    assert (agreement["verdict"], agreement["implied_ib_timeout"]) == ("agrees", 18)
    assert "up to 30.0 s later" in result.data["answer"]["agreement"]
    assert result.data["saved_by"]["ib_timeout"] == 22  # 21 outlives 60.1 s, which may be too few


def test_a_seed_is_sought_on_which_the_hold_timer_is_as_slow_as_the_real_one(explain):
    lines = hold_timeout(18.8, 30, "leaf0", "swp3"), error(DEATH_S, "h1")
    result = explain(*lines, topology=TWO_RACKS)
    assert (result.data["replay"]["outcome"], result.verdict) == ("mixed", "pass")
    assert "notice the fault too late" in " ".join(result.data["notes"])
    assert "10.7 s" in result.data["answer"]["remedy"]  # the first retry after 9 s, at 19


def test_an_earlier_outage_that_the_job_outlived_does_not_kill_the_replay(explain):
    result = explain(nic_flap(-40, 20), nic_flap(10, 9.2), error(DEATH_S))
    assert result.data["agreement"]["logged_after_replay_s"] == pytest.approx(0, abs=0.01)
    assert (played(result), result.data["saved_by"]["ib_timeout"]) == ([(NIC_LINK, "9.2s")], 19)
    assert "(all.log:1) was long enough to kill too" in " ".join(result.data["notes"])


@pytest.mark.parametrize(
    ("length_s", "end", "part", "says"),
    [
        (7.4, error(DEATH_S), "agreement", "The link was back 116 ms before the last retry"),
        (7.4, job_end(500, 0), "remedy", "of 7.40 s, left 116 ms of the budget"),
        (8, job_end(500, 0), "agreement", "the outage was 484 ms shorter than logged"),
        (8, error(18), "agreement", "in the same second as the replay's"),
    ],
)
def test_a_close_call_says_how_close_it_was(explain, length_s, end, part, says):
    assert says in explain(nic_flap(10, length_s), end).data["answer"][part]


def test_a_large_fabric_plays_fewer_flaps_but_all_those_of_the_fatal_wait(explain, monkeypatch):
    monkeypatch.setattr("testbed.incident.schedule._FAULTS_TIMES_LINKS", 1)
    stutter = [nic_flap(10 + 0.75 * n, 0.749) for n in range(11)]
    result = explain(*stutter, *(nic_flap(30 + 10 * n, 1) for n in range(600)), error(DEATH_S))
    assert (played(result), result.verdict) == ([(NIC_LINK, "749ms")] * 11, "pass")


def test_two_ports_of_one_card_may_be_a_bond_and_that_is_said(explain, write):
    text = (
        CABLING.read_text().replace("enp24s0np0", "ens1f0np0").replace("enp154s0np0", "ens1f1np1")
    )
    lines, cabling = (nic_flap(10, 20, port="ens1f0np0"), job_end(500, 0)), write(text, "dual.csv")
    assert "gpu-a03:ens1f1np1 for separate NICs" in " ".join(
        explain(*lines, topology=cabling).data["notes"]
    )
    bonded = explain(*lines, topology=cabling, settings={"seeds": 1, "responses": "failover"})
    assert bonded.data["agreement"]["verdict"] == "agrees"
