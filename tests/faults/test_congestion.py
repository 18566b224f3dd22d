"""Placement, queues and background flows, as they are planned."""

import pytest

from testbed.errors import InputError
from testbed.fabric.physical import Queueing
from testbed.faults.actions import effective_queueing
from testbed.spec.campaign import Campaign
from testbed.spec.load import load_campaign

PODS = "{kind: rail, hosts: 8, rails: 2, pods: 2, spines: 1}"


def shared(**jobs):
    return {"kind": "shared", "jobs": jobs}


def rings(plan):
    return [" ".join(job.settings.hosts) for job in plan.jobs]


def test_a_single_job_is_job0_on_every_host(plan_of):
    plan = plan_of()
    assert (plan.jobs[0].settings.name, rings(plan)) == ("job0", ["h0 h1 h2 h3"])


def test_jobs_are_placed_in_order_around_the_hosts_that_any_names(plan_of):
    jobs = shared(
        a={"hosts": 3}, b={"hosts": 2, "placement": "scattered"}, c={"hosts": ["h2", "h0"]}
    )
    assert rings(plan_of(topology=PODS, workload=jobs)) == ["h4 h5 h6", "h1 h7", "h2 h0"]


def test_scattering_loads_the_uplinks_and_so_lengthens_the_ideal_step(plan_of):
    aligned = plan_of(topology=PODS)
    scattered = plan_of(topology=PODS, workload__placement="scattered")
    assert rings(scattered) == ["h0 h4 h1 h5 h2 h6 h3 h7"]
    assert scattered.ideal_step_ns == pytest.approx(4 * aligned.ideal_step_ns)


def test_the_warm_up_allows_for_jobs_that_share_links(plan_of):
    one, other = {"hosts": ["h0", "h1"], "size": "2MiB"}, {"hosts": ["h2", "h3"], "size": "2MiB"}
    apart, together = (plan_of(workload=shared(a=one, b=b)).warmup_ns for b in (other, one))
    assert together == 2 * apart


def test_the_topology_sets_the_switches_queues_and_a_hosts_only_by_name(plan_of):
    ports = '{"leaf0:swp1": {ecn: off}, "h1:rail0": {ecn: 20kB}}'
    fabric = plan_of(topology__queue="90kB", topology__ecn="30kB", topology__ports=ports).fabric
    names = ("leaf0:swp2", "leaf0:swp1", "h1:rail0", "h0:rail0")
    found = [fabric.physical.queues.get(fabric.port(name)) for name in names]
    assert found == [(90_000, 30_000), (90_000, "off"), (None, 20_000), None]
    assert plan_of().fabric.physical.queues == {}


def test_a_fault_replaces_the_topologys_setting_and_the_lowest_of_several_wins():
    standing, deep, off = Queueing(100, 50), Queueing(depth=900), Queueing(ecn="off")
    assert effective_queueing(standing, []) == standing
    assert effective_queueing(standing, [deep, off]) == (900, "off")
    assert effective_queueing(standing, [deep, off, Queueing(300, 70), Queueing(ecn=80)]) == (
        300,
        70,
    )


@pytest.mark.parametrize("name", ["placement", "queues"])
def test_the_manifests_campaign_loads_as_the_same_one(name):
    campaign = load_campaign(name).campaign
    assert Campaign.model_validate(campaign.as_written()).as_written() == campaign.as_written()


QUEUE = '{{kind: queue, at: 0s, link: "h0:rail0", {}}}'.format


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"workload__hosts": 1}, "at least two hosts"),
        ({"workload__hosts": "h0"}, "expected a number, or a list"),
        ({"workload__hosts": "[h0, h0]"}, '"h0" appears twice'),
        ({"workload__hosts": "[h0, leaf0]"}, "is a leaf, and not a host"),
        ({"workload__hosts": "[h0, h1]", "workload__placement": "scattered"}, "placed already"),
        ({"workload__placement": "scattered"}, "two pods or racks"),
        ({"workload": shared(a={"hosts": 3}, b={"hosts": 2})}, "jobs.b.hosts: only 1 of"),
        ({"workload": shared(**{f"j{n}": {} for n in range(17)})}, "68 ranks over all jobs"),
        ({"workload": shared(**{"../x": {}})}, "not a valid name"),
        ({"expect": "{metric: goodput, above: 0, job: job1}"}, 'did you mean "job0"'),
        ({"topology__queue": "8KiB"}, "does not hold one full frame"),
        ({"topology__ecn": "12"}, "needs a unit"),
        ({"faults": QUEUE("direction: tx")}, "give depth, ecn or both"),
        ({"faults": QUEUE("depth: 2KiB")}, "depth: 2KiB does not hold"),
        ({"faults": QUEUE("ecn: 1GiB")}, "past the limit of 8MiB"),
        ({"faults": "{kind: elephant, at: 0s, from: h0, to: h0}"}, "cannot send to itself"),
        ({"faults": "{kind: elephant, at: 0s, to: h0}"}, 'the key "from" is missing'),
        ({"faults": "{kind: incast, at: 0s, to: spine0}"}, "not a host"),
        ({"faults": "{kind: incast, at: 0s, to: h0, rail: 4}"}, "last rail is 3"),
        ({"faults": "{kind: incast, at: 0s, to: h0, flows: 100}"}, "300 flows are past"),
    ],
)
def test_bad_input_is_refused_with_its_cause(plan_of, changes, says):
    with pytest.raises(InputError) as refusal:
        plan_of(**changes)
    assert says in str(refusal.value)
