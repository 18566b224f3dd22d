import pytest

from testbed.campaign.plan import make_plan
from testbed.errors import InputError
from testbed.spec.load import load_campaign


@pytest.mark.parametrize("kind", ["allgather", "reducescatter", "alltoall"])
def test_the_other_collectives_move_half_of_what_an_all_reduce_does(plan_of, kind):
    all_reduce_ns = plan_of(workload="allreduce").ideal_step_ns
    assert plan_of(workload=kind).ideal_step_ns == pytest.approx(all_reduce_ns / 2)


def test_a_job_on_every_host_leaves_the_last_as_its_spare(plan_of):
    job = plan_of(workload="{kind: train, recovery: spare}").jobs[0].settings
    assert (job.hosts, job.training.spares) == (("h0", "h1", "h2"), ("h3",))


def test_a_command_runs_beside_its_file_and_is_split_as_a_shell_would(write, tmp_path):
    workload = """{kind: command, run: "python 'my job.py' $HOME"}"""
    path = write(f"{{topology: rail, detectors: none, duration: 1s, workload: {workload}}}")
    command = make_plan(load_campaign(path)).jobs[0].settings.command
    assert (command.argv, command.folder) == (("python", "my job.py", "$HOME"), str(tmp_path))


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ("{kind: allreduce, stall_limit: {ib_timeout: -1}}", "ib_timeout: must be at least 0"),
        (
            "{kind: allreduce, stall_limit: {ib_retry_cnt: 8}}",
            "ib_retry_cnt: .8. is past the limit",
        ),
        ("{kind: allreduce, stall_limit: 99ms}", "below the limit of 100ms"),
        ("{kind: allreduce, rto_min: 20ms}", "rto_min: this is a setting of TCP"),
        (
            "{kind: shared, jobs: {a: {}}, congestion_control: cubic}",
            "control: this is a setting of",
        ),
        ("{kind: allreduce, engine: gloo, qps: 1}", "qps: this is a setting of RoCE, and the gloo"),
        ("{kind: shared, jobs: {a: {engine: mpi, retransmit: fixed}}}", "a.retransmit: this is a"),
        ("{kind: train, retransmit: adaptive}", "retransmit: unknown key"),
        ("{kind: allreduce, engine: ring, watchdog: 1min}", "watchdog: over TCP, a stall_limit"),
        ("{kind: allreduce, watchdog: 100ms, size: 1MiB}", "watchdog: a healthy step takes"),
        ("{kind: alltoall, qps: 128}", "qps: 6,144 queue pairs are past the limit"),
        (
            "{kind: shared, jobs: {a: {engine: ring, pinned: true}, b: {engine: ring}}}",
            "a.pinned: over TCP a job is pinned by its hosts' routes, and h0",
        ),
        ("{kind: allreduce, stall_limit: {timeout: 18}}", "unknown key.*ib_timeout"),
        ("{kind: train, state: 300KiB}", "state: the weights and their momentum alone take 512KiB"),
        ("{kind: train, state: 64MiB}", "a healthy step with its checkpoint takes"),
        ("{kind: train, hosts: 4, recovery: spare}", "leaves only 0 .* lower spares"),
        ("{kind: train, recovery: elastic, min_hosts: 5}", "min_hosts: the job has only 4"),
        ("{kind: train, recovery: elastik}", "elastic"),
        ("command", 'the key "run" is missing'),
        ("{kind: command, run: [x, 3.10]}", "run.1: put this word in quotes"),
        ("{kind: command, run: []}", "run: a command needs at least one word"),
        ("""{kind: command, run: "echo 'a"}""", "run: .* no closing quotation"),
        ("{kind: command, run: x, step_pattern: '('}", "step_pattern: .* not a regular expression"),
        ("{kind: command, run: x, env: {a=b: c}}", "cannot be an environment variable"),
    ],
)
def test_a_workload_that_cannot_run_is_refused_by_name(plan_of, workload, message):
    with pytest.raises(InputError, match=message):
        plan_of(workload=workload)
