"""A job uses all the rails of its own hosts, whatever other hosts the fabric has."""

import json

import pytest

from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial
from testbed.cli.plan import _placement_notes
from testbed.errors import InputError
from testbed.fabric.compute_hosts import compute_size
from testbed.fabric.cost import Prices
from testbed.fabric.risk import assess
from testbed.fabric.routes import Router
from testbed.faults.kinds.group import Group
from testbed.jobs.rail_choice import usable_rails
from testbed.jobs.settings import World

GPUS = {"gpu1": 4, "gpu2": 4, "gpu3": 4}
POOR = GPUS | {"storage1": 1}
GAP = GPUS | {"gpu2": (0, 2, 3), "gpu4": 4}
ALL_FOUR = "{kind: allreduce, hosts: [gpu1, gpu2, gpu3, gpu4]}"


@pytest.fixture
def cabling(write):
    """A file in which each host has this many NICs, or these, on four leaves under one spine."""

    def cabling(nics):
        nics = {h: range(its) if isinstance(its, int) else its for h, its in nics.items()}
        lines = [f"{h}:eth{n},leaf{n % 4}:{h}-{n}" for h in nics for n in nics[h]]
        lines += [f"leaf{n}:up,spine0:swp{n}" for n in range(4)]
        return write("\n".join(["From,To", *lines]), "cabling.csv")

    return cabling


@pytest.fixture
def plan_on(plan_of, cabling):
    def plan_on(nics, workload="{kind: allreduce}", **changes):
        usual = {"faults": "[]", "expect": "[]"}
        return plan_of(topology=cabling(nics), workload=workload, **usual | changes)

    return plan_on


def rails(plan):
    return [World(job.settings, plan.fabric).rails for job in plan.jobs]


@pytest.mark.parametrize(
    "others",
    [
        {"storage1": 1},
        {"a-storage1": 3},
        {f"storage{n}": 1 for n in range(20)},
        {f"storage{n}": 2 for n in range(8)},
    ],
    ids=["one", "sorted first", "the majority", "most of the cables"],
)
@pytest.mark.parametrize("kind", ["allreduce", "allreduce, hosts: 2", "train, recovery: spare"])
def test_hosts_with_fewer_nics_change_nothing_about_the_job(plan_on, others, kind):
    alone, among = (plan_on(nics, f"{{kind: {kind}}}") for nics in (GPUS, GPUS | others))
    assert among.jobs == alone.jobs
    assert rails(among) == [4]
    assert (alone.hosts_left_out, set(among.hosts_left_out)) == ([], others.keys())
    assert assess(among.fabric, Prices())["incomplete_hosts"] == among.hosts_left_out


def test_a_host_with_more_nics_joins_the_job_and_leaves_nobody_out(plan_on):
    plan = plan_on({"gpu1": 2, "gpu2": 2, "gpu3": 8})
    assert (plan.jobs[0].settings.hosts, rails(plan), plan.hosts_left_out) == (tuple(GPUS), [2], [])
    assert "gpu3:eth2" not in plan.jobs[0].links


def test_an_extra_nic_whose_name_comes_first_takes_no_rails_place(plan_of, plan_on, cabling):
    usual = plan_on(GPUS).jobs
    with cabling(GPUS).open("a") as file:
        file.write("\ngpu2:eno1,leaf3:extra")
    plan = plan_of(topology=file.name, workload="{kind: allreduce}", faults="[]", expect="[]")
    assert (plan.fabric.rails_of("gpu2"), plan.jobs) == (5, usual)


def test_a_host_with_more_nics_is_no_pod_of_its_own(plan_on):
    with pytest.raises(InputError, match="free hosts in two pods"):
        plan_on(POOR | {"gpu3": 5}, "{kind: allreduce, placement: scattered}")


def test_each_of_several_jobs_has_the_rails_of_its_own_hosts(plan_on):
    jobs = "{train: {hosts: 2}, backup: {hosts: [gpu1, storage1], size: 8B}}"
    plan = plan_on(POOR | {"storage2": 1}, f"{{kind: shared, jobs: {jobs}}}")
    assert (rails(plan), plan.hosts_left_out) == ([4, 1], ["storage2"])
    assert plan.jobs[1].links == ("gpu1:eth0", "storage1:eth0")


@pytest.mark.parametrize(
    ("workload", "error"),
    [
        ("allreduce, hosts: 4", "only 3 of the fabric's 3 hosts with 4 rails are free"),
        ("train, hosts: 3, recovery: spare", "leaves only 0 of the fabric's 3 hosts with 4 rails"),
        ("allreduce, size: 16B", "limits of 48B"),
    ],
)
def test_what_needs_a_host_or_a_size_that_would_narrow_the_job_is_refused(plan_on, workload, error):
    with pytest.raises(InputError, match=error):
        plan_on(POOR, f"{{kind: {workload}}}")


def test_a_users_program_may_take_any_nic_of_its_hosts(plan_on):
    plan = plan_on(POOR, "{kind: command, run: python, hosts: [gpu1, gpu2, storage1]}")
    assert "gpu1:eth3" in plan.jobs[0].links


def test_steering_leaves_out_only_the_rail_that_is_lost(plan_on):
    plan = plan_on(POOR)
    dead = frozenset([plan.fabric.port("gpu1:eth2").link])
    assert usable_rails(Router(plan.fabric), plan.jobs[0].settings.pattern, dead) == {0, 1, 3}


def test_a_background_flow_takes_any_rail_that_its_own_hosts_have(plan_on):
    plan = plan_on(POOR, faults="{kind: incast, at: 0s, to: gpu1, rail: 3}")
    assert plan.trials[0].schedule[0].action.senders == ("gpu2", "gpu3")
    with pytest.raises(InputError, match="storage1's last rail is 0"):
        plan_on(POOR, faults="{kind: elephant, at: 0s, from: storage1, to: gpu1, rail: 3}")


def test_plan_names_the_hosts_left_out_and_those_that_narrow_a_job(testbed, write, cabling):
    jobs = "{a: {hosts: 2}, b: {hosts: [gpu1, storage1]}}"
    topology = cabling(POOR | {"storage2": 1})
    workload = f"workload: {{kind: shared, jobs: {jobs}}}"
    file = write(f"name: x\ntopology: {topology}\n{workload}\ndetectors: none\nduration: 1s")
    text, data = testbed("plan", file).stdout, json.loads(testbed("plan", file, "--json").stdout)
    assert "with fewer NICs than the compute hosts' 4: storage2\n" in text
    assert "Job b uses 1 rail, since there are no more on storage1; the other NICs of gpu1" in text
    assert (data["hosts_left_out"], [job["rails"] for job in data["jobs"]]) == (
        ["storage2"],
        [4, 1],
    )


@pytest.mark.parametrize(
    ("groups", "size"),
    [
        ({"gpu": (2, "abcd"), "stor": (9, "ab")}, 4),
        ({"gpu": (3, "ab"), "nas": (2, "abcd")}, 2),
        ({"gpu": (3, "ab"), "x": (2, "abcd")}, 2),
        ({"node": (3, "ab"), "nas": (2, "abcd")}, 2),
        ({"node": (2, "abcd"), "gpu-storage": (50, "abc")}, 4),
        ({"node": (2, "abcd"), "x": (500, "ab")}, 4),
        ({"node": (3, "abcd"), "x": (2, "abcde")}, 4),
        ({"node": (3, "ab"), "x": (2, "aaaabbbb")}, 2),
        ({"node": (2, "aaaa"), "x": (50, "a")}, 4),
        ({"node": (3, "ab"), "x": (1, "abcdefgh")}, 2),
        ({"nas": (2, "ab")}, 2),
    ],
)
def test_neither_many_small_hosts_nor_a_few_large_ones_set_the_compute_size(groups, size):
    leaves = {f"{name}{n}": its for name, (hosts, its) in groups.items() for n in range(hosts)}
    assert compute_size(leaves) == size


@pytest.mark.parametrize("has", [(1, 2, 3), (0, 2, 3), (0, 1, 3), (1, 3), (2,)])
def test_a_job_takes_the_rails_that_its_hosts_share(plan_on, has):
    plan = plan_on(GAP | {"gpu2": has}, ALL_FOUR)
    equal = plan_on(dict.fromkeys(GAP, has), ALL_FOUR)
    assert set(plan.jobs[0].links) == {f"{host}:eth{n}" for host in GAP for n in has}
    assert plan.jobs == equal.jobs
    (note,) = _placement_notes(plan)
    assert note.endswith("the other NICs of gpu1 gpu3 gpu4 stay idle until a fault")


def test_a_port_is_on_the_rail_of_its_leaf_whatever_its_name(plan_of, cabling):
    with cabling(GPUS).open("a") as file:
        file.write("\nstorage1:eth0,leaf2:storage")
    workload = "{kind: allreduce, hosts: [gpu1, storage1]}"
    plan = plan_of(topology=file.name, workload=workload, faults="[]", expect="[]")
    assert plan.jobs[0].links == ("gpu1:eth2", "storage1:eth0")


def test_a_spare_has_the_rails_of_its_job_and_not_only_as_many(plan_on):
    nics = {"gpu1": 4, "gpu2": (0, 2, 3), "gpu3": 4, "a": (0, 1, 3), "x": (0, 2, 3)}
    plan = plan_on(nics, "{kind: train, hosts: [gpu1, gpu2, gpu3], recovery: spare}")
    assert plan.jobs[0].settings.training.spares == ("x",)


def test_a_host_outside_the_job_reorders_no_ports(plan_on):
    ports = plan_on(GAP).fabric.ports["gpu1"]
    assert [port.name for port in ports] == ["eth0", "eth1", "eth2", "eth3"]


@pytest.mark.parametrize("workload", [ALL_FOUR, "{kind: allreduce}"])
def test_a_fault_on_a_whole_rail_follows_the_cabling(plan_on, workload):
    fabric = plan_on(GAP, workload).fabric
    _, ports = Group(at="0s", rail=1).target_and_ports(fabric)
    assert [port.link.name for port in ports] == ["gpu1:eth1", "gpu3:eth1", "gpu4:eth1"]


def test_reordered_ports_keep_their_settings(plan_of, cabling):
    ports = '{"gpu1:eth1": {debounce: 5ms, queue: 64KiB}}'
    topology = f"{{kind: import, file: {cabling(GAP)}, ports: {ports}}}"
    fabric = plan_of(topology=topology, workload=ALL_FOUR, faults="[]", expect="[]").fabric
    port = fabric.ports["gpu1"][3]
    assert port is fabric.port("gpu1:eth1")
    assert (fabric.physical.debounce_ns, fabric.physical.queues[port].depth) == (
        {port: 5_000_000},
        65536,
    )


def test_plan_says_what_happens_to_a_rail_that_cannot_be_aligned(plan_on):
    plan = plan_on(GAP | {"gpu3": (0, 1, 3)}, ALL_FOUR, workload__pinned="false")
    narrowed, astray = _placement_notes(plan)
    assert narrowed.endswith("the other NICs of gpu4 stay idle until a fault")
    assert "its rail 2, since gpu1:eth1 gpu2:eth2 gpu3:eth1 gpu4:eth1 are cabled" in astray
    assert "also takes gpu1:eth2" in astray
    assert "gpu1:eth2" in plan.jobs[0].links
    assert "gpu4:eth2" not in plan.jobs[0].links


@pytest.mark.live
def test_a_failure_on_a_rail_that_a_storage_host_lacks_kills_the_job(plan_on):
    plan = plan_on(
        POOR,
        "{kind: allreduce, size: 64KiB, stall_limit: 500ms}",
        faults='{kind: fail, at: 100ms, link: "gpu1:eth2", mode: silent}',
        detectors="none",
        duration="1s",
        stream="1ms",
    )
    events = run_trial(plan, plan.trials[0]).events
    (fault,) = analyse([events]).faults.itertuples()
    assert fault.carried_bytes > 0
    assert "died" in [event.state for event in events if event.type == "job"]
    assert [gap.open for gap in events if gap.type == "gap"] == [True]


def test_a_pinned_job_keeps_to_its_own_nics_on_a_rail_that_cannot_be_aligned(plan_on):
    plan = plan_on(GAP | {"gpu3": (0, 1, 3)}, ALL_FOUR)
    assert list(_placement_notes(plan))[-1].endswith("crosses from one rail to another")
    assert "gpu1:eth2" not in plan.jobs[0].links
