"""Rates and sizes that are chosen for the machine, and warnings about those that cannot work."""

import json
import re

import pytest
from click.testing import CliRunner

from testbed.campaign import cpu_load
from testbed.campaign.manifest import Manifest
from testbed.campaign.series import make_series
from testbed.cli.plan import command, placement_notes
from testbed.errors import InputError
from testbed.spec import library
from testbed.spec.backends import NETNS
from testbed.spec.load import load_campaign

BIG = """{topology: {kind: rail, hosts: 64, rails: 4, spines: 2}, detectors: [token], duration: 20s,
    workload: {kind: allreduce}, faults: {kind: flap, at: 1s, link: "h0:rail1", duration: 1s}}"""
SIXTEEN = "topology.hosts=16"


@pytest.fixture(autouse=True)
def cores(monkeypatch):
    def have(number):
        monkeypatch.setattr(cpu_load, "cores", lambda: number)

    have(2)
    return have


def series_of(*settings, **options):
    return make_series(load_campaign(BIG, settings), **options)


def plan_with(*settings, **options):
    return series_of(*settings, **options).plans[0]


def advised(plan):
    (warning,) = plan.warnings
    return re.findall(r"[\w.]+=[\w.]*\w", warning)


@pytest.mark.parametrize("engine", ["roce", "ring"])
def test_a_large_job_is_slowed_until_it_needs_under_half_of_the_machine(engine):
    plan = plan_with(f"workload.engine={engine}", "workload.stall_limit=10s")
    (job,) = plan.jobs
    assert plan.chosen == {
        "topology.rate": plan.fabric.host_rate_bps,
        "workload.size": job.settings.size_bytes,
    }
    cpu_ns = cpu_load.step_cpu_ns(job, plan.fabric, job.settings.size_bytes)
    assert 0.5 < cpu_ns / plan.ideal_step_ns <= 0.75
    assert plan.warnings == ()


def test_a_job_gets_more_of_the_machine_if_its_steps_would_otherwise_break_its_stall_limit():
    plan = plan_with("workload.engine=ring", "workload.stall_limit=5s")
    (job,) = plan.jobs
    cpu_ns = cpu_load.step_cpu_ns(job, plan.fabric, job.settings.size_bytes)
    assert 0.75 < cpu_ns / plan.ideal_step_ns <= 1.05
    assert (plan.ideal_step_ns <= 2.5e9, plan.warnings) == (True, ())


def test_the_librarys_ring_gets_a_rate_on_64_hosts_in_spite_of_its_short_stall_limit():
    plan = plan_with("workload=ring")
    assert (plan.chosen, plan.warnings) == ({"topology.rate": 800_000}, ())


def test_the_choice_follows_the_cores_and_not_the_detectors(cores):
    rates = []
    for number in (1, 2, 8):
        cores(number)
        chosen = [
            plan_with("topology.hosts=32", f"detectors={it}").chosen
            for it in ("none", "token", "{kind: token, runtime: user}")
        ]
        assert chosen[0] == chosen[1] == chosen[2]
        rates.append(chosen[0]["topology.rate"])
    assert rates[0] < rates[1] < rates[2]
    cores(64)
    assert plan_with("topology.hosts=32").chosen == {}


def test_what_is_given_is_kept_and_the_other_value_is_chosen():
    assert list(plan_with("workload.size=256KiB").chosen) == ["topology.rate"]
    plan = plan_with("topology.rate=20Mbit", "topology.hosts=24", "workload.engine=ring")
    assert (list(plan.chosen), plan.warnings) == (["workload.size"], ())
    assert plan.fabric.host_rate_bps == 20_000_000


def test_each_of_several_jobs_counts():
    jobs = "workload={{kind: shared, jobs: {{{}}}}}".format
    one, two = plan_with(jobs("a: {hosts: 16}")), plan_with(jobs("a: {hosts: 16}, b: {hosts: 16}"))
    assert two.chosen["topology.rate"] <= one.chosen["topology.rate"] / 2
    assert list(plan_with(jobs("a: {hosts: 48}")).chosen)[1] == "workload.jobs.a.size"


def test_the_simulator_and_small_fabrics_keep_the_defaults(cores):
    cores(1)
    for plan in (plan_with(simulated=True), plan_with("topology.hosts=8")):
        assert plan.chosen == {}
        assert (plan.fabric.host_rate_bps, plan.campaign.workload.size) == (20_000_000, 256 << 10)


def test_the_librarys_campaigns_keep_their_values_and_draw_no_warning():
    plans = []
    for name in library.entries("campaigns"):
        try:
            plans += make_series(load_campaign(name)).plans
        except InputError as error:
            assert "--backend sim" in str(error)  # noqa: PT017
    assert len(plans) > 10
    assert [plan.campaign.name for plan in plans if plan.chosen or plan.warnings] == []


@pytest.mark.parametrize(
    "settings",
    [
        ("topology.rate=20Mbit", "duration=5s"),
        ("topology.hosts=4", "topology.rate=1Gbit"),
        ("topology.rate=20Mbit", "workload.size=64KiB", "workload.engine=ring"),
    ],
)
def test_values_that_cannot_work_draw_a_warning_whose_advice_works(settings):
    plan = plan_with(*settings)
    assert plan.chosen == {}
    assert plan.warnings[0].startswith("the CPU and not the links would set the pace on 2 cores")
    mended = plan_with(*settings, *advised(plan))
    assert (mended.chosen, mended.warnings) == ({}, ())


def test_a_trial_with_faults_and_too_few_steps_is_told_how_long_to_be():
    assert advised(plan_with("duration=5s")) == ["duration=13s"]
    assert plan_with("duration=13s").warnings == ()
    assert plan_with("duration=5s", "faults=none").warnings == ()


def test_values_that_would_break_a_limit_are_not_chosen_and_the_limit_is_named():
    plan = plan_with("workload.engine=ring", "workload.stall_limit=1s")
    assert plan.chosen == {}
    assert "one more change: --set workload.stall_limit=1s" in plan.warnings[0]


def test_a_sweep_on_one_topology_has_one_rate_and_other_topologies_have_their_own():
    sizes = series_of(SIXTEEN, "sweep={workload.size: [128KiB, 1MiB]}")
    slowest = plan_with(SIXTEEN, "workload.size=128KiB").fabric.host_rate_bps
    assert [plan.fabric.host_rate_bps for plan in sizes.plans] == [slowest, slowest]
    (note,) = placement_notes(series_of("sweep={topology.hosts: [4, 16]}"))
    assert note.endswith("topology.rate=6Mbit (where the sweep has topology.hosts=16)")


def test_the_manifest_has_the_choice_and_a_run_resumes_only_with_the_same_values(cores):
    stored = Manifest.of(series_of(SIXTEEN), NETNS)
    assert stored.data["chosen"] == [{"topology.rate": "6Mbit"}]
    assert stored.data["campaign"]["topology"]["rate"] == "6Mbit"

    def difference(*settings):
        series = series_of(SIXTEEN, *settings)
        return stored.difference(Manifest.of(series, NETNS), series)

    assert difference() is None
    cores(64)
    assert difference() == "topology.rate was 6Mbit and is now 20Mbit"
    assert difference("topology.rate=6Mbit") is None


def test_plan_shows_the_choice():
    text, data = (
        CliRunner().invoke(command, [BIG, "--set", SIXTEEN, *flags]).output
        for flags in ([], ["--json"])
    )
    assert "set the pace on this machine: topology.rate=6Mbit\n" in text
    assert json.loads(data)["chosen"] == [{"topology.rate": "6Mbit"}]


def test_no_rate_is_chosen_for_a_given_size_that_none_can_help():
    plan = plan_with("workload.size=1KiB")
    assert not plan.chosen
    assert plan_with(*advised(plan)).fabric.host_rate_bps == plan_with().fabric.host_rate_bps
