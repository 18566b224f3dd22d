"""A real Dask scheduler and real workers, on loopback."""

import json
import os
import socket
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from itertools import dropwhile, pairwise
from types import SimpleNamespace

import pandas as pd
import pytest

from testbed import api
from testbed.campaign import cluster, dask_client, launch, worker
from testbed.campaign.trial_result import TrialResult, failure
from testbed.journal import Cost, End, stored
from tests.machine import eventually, whole_journals

pytestmark = [pytest.mark.live, pytest.mark.system]

CAMPAIGN = {
    "topology": {"kind": "rail", "hosts": 2, "rails": 1, "spines": 0},
    "workload": "none",
    "faults": {"kind": "fail", "at": "10ms", "link": "h0:rail0"},
    "detectors": ["none", "carrier"],
    "duration": "100ms",
    "seeds": [1, 2],
    "capture": "h1:rail0",
}
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start(stack, program, *arguments, **options):
    command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments, *ON_LOOPBACK]
    process = stack.enter_context(subprocess.Popen(command, **options))
    stack.callback(process.kill)
    return process


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    with ExitStack() as stack:
        start(stack, "scheduler", "--port", "0", "--scheduler-file", file)
        from distributed import Client  # an extra, which `make quick` does not install

        yield stack.enter_context(Client(scheduler_file=str(file), set_as_default=False))


@pytest.fixture
def start_workers(client, tmp_path_factory):
    """Starts a worker for each machine that is named, each in a folder of its own."""

    def start_workers(*machines, **environment):
        workers = {}
        for name, machine in enumerate(machines):
            options = ["--name", f"w{name}", "--no-nanny", "--local-directory", "."]
            env = os.environ | {"TESTBED_MACHINE": machine} | environment
            place = {"cwd": tmp_path_factory.mktemp("worker"), "env": env}
            workers[f"w{name}"] = start(
                stack, "worker", client.scheduler.address, *options, **place
            )
        client.wait_for_workers(len(machines), timeout=120)
        return workers

    with ExitStack() as stack:
        yield start_workers
    eventually(lambda: not client.nthreads())


def busy(client):
    """The names of the workers that have a task."""
    return client.run_on_scheduler(
        lambda dask_scheduler: [w.name for w in dask_scheduler.workers.values() if w.processing]
    )


def spans(out):
    """When each trial's lab was running, on the wall clock."""
    for path in out.glob("trials/*/events.jsonl"):
        header, *_, end = map(json.loads, path.read_text().splitlines())
        yield header["zero_unix_ns"] + header["t_ns"], header["zero_unix_ns"] + end["t_ns"]


def replaced_whole(out):
    """The finished trials that were run again."""
    journals = out.glob("replaced/*/events.jsonl")
    return [path for path in journals if isinstance(stored.load(path)[-1], End)]


def test_two_workers_on_one_machine_take_turns_and_a_killed_ones_trial_runs_again(
    client, start_workers, tmp_path
):
    workers = start_workers("one", "one")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(api.run, CAMPAIGN, out=tmp_path, scheduler=client.scheduler.address)
        eventually(lambda: whole_journals(tmp_path), 120)
        eventually(lambda: len(list(tmp_path.glob("trials/*"))) == 2)
        (victim,) = eventually(lambda: busy(client))
        workers[victim].kill()
        results = run.result(300)
    assert list(results.faults.detected) == ["missed", "yes"] * 2
    assert set(results.trials.machine) == {"one"}
    assert all(a[1] < b[0] for a, b in pairwise(sorted(spans(tmp_path))))
    assert len(list(tmp_path.glob("trials/*/*.pcap"))) == 4
    assert replaced_whole(tmp_path) == []


def test_when_a_machine_is_lost_its_pairs_are_run_again_whole_on_another(
    client, start_workers, tmp_path
):
    workers = start_workers("left", "right")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(api.run, CAMPAIGN, out=tmp_path, scheduler=client.scheduler.address)
        (first,) = eventually(
            lambda: [it for it in whole_journals(tmp_path) if it.match("1-*/*")], 120
        )
        lost = json.loads(first.read_text().partition("\n")[0])["machine"]
        workers["w0" if lost == "left" else "w1"].kill()
        results = run.result(300)
    assert set(results.trials.machine) == {"left", "right"} - {lost}
    assert (len(results.trials), len(list(tmp_path.glob("trials/*")))) == (4, 4)
    assert [path.parent.name[:4] for path in replaced_whole(tmp_path)] == ["1-1-"]
    assert api.load(tmp_path).passed


def test_a_journal_comes_back_as_it_grows_and_outlasts_its_worker(
    client, start_workers, tmp_path, monkeypatch
):
    def has_a_verdict():
        events = [e for path in tmp_path.glob("trials/*/events.jsonl") for e in stored.load(path)]
        since_verdict = dropwhile(lambda e: (e.type, e.t_ns > 0) != ("verdict", True), events)
        return any(event.type == "cost" for event in since_verdict)

    (victim,) = start_workers("one").values()
    campaign = CAMPAIGN | {"detectors": "carrier", "seeds": 1, "duration": "1h"}
    monkeypatch.setattr(cluster, "NO_WORKER_TIMEOUT_S", 0)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(api.run, campaign, out=tmp_path, scheduler=client.scheduler.address)
        try:
            eventually(has_a_verdict, 120)
        finally:
            victim.kill()
        with pytest.raises(api.MachineError, match="has had no worker"):
            run.result(300)
    assert list(pd.read_csv(tmp_path / "trials.csv").reason) == ["the journal is cut short"]
    assert list(pd.read_csv(tmp_path / "faults.csv").detected) == ["yes"]


def test_a_cluster_with_no_worker_or_no_fit_one_says_so(client, start_workers, monkeypatch):
    monkeypatch.setattr(cluster, "NO_WORKER_TIMEOUT_S", 0)
    with pytest.raises(api.MachineError, match="has had no worker"):
        api.run(CAMPAIGN, scheduler=client.scheduler.address)
    start_workers("bare", PATH="/nowhere")
    with pytest.raises(api.MachineError, match="bare: the mpi engine cannot run"):
        api.run(CAMPAIGN | {"workload": "mpi"}, scheduler=client.scheduler.address)


class InstantClient:
    """In place of Dask: each task is done at once, and on `broken` every trial fails."""

    def nthreads(self):
        return ["broken", "sound"]

    def run(self, _, workers):
        return {workers[0]: workers[0]}

    def subscribe_topic(self, topic, handler):
        self.on_event = handler

    def submit(self, task, key, workers):
        result = {}
        if task.func is worker.run:
            header, _ = failure(*task.args[:2], "", workers[0]).events
            result = TrialResult([header, End(0, "full" if workers == ["broken"] else None)], {})
        return SimpleNamespace(status="finished", result=lambda timeout: result)


def test_a_machine_whose_trials_keep_failing_is_left_out_and_its_work_is_done_again(monkeypatch):
    monkeypatch.setattr(cluster, "_POLL_S", 0)
    monkeypatch.setattr(launch, "connect", lambda *_: nullcontext(InstantClient()))
    trials = api.run(CAMPAIGN | {"seeds": range(8)}, scheduler="instant").trials
    assert (len(trials), set(trials.machine), set(trials.status)) == (16, {"sound"}, {"ok"})


class FailingClient(InstantClient):
    """Each attempt sends two lines and fails. Those that were given up go on sending theirs."""

    def __init__(self):
        self.attempts = []

    def submit(self, task, key, workers):
        if task.func is not worker.run:
            return super().submit(task, key, workers)
        plan, trial, _, attempt = task.args
        self.attempts.append(attempt)
        for number, attempt_id in enumerate(self.attempts, 1):
            lines = stored.dump([failure(plan, trial, "").events[0], Cost(number, 0, 0, 0)])
            self.on_event((0, (attempt_id, zlib.compress(lines.encode()))))
        return SimpleNamespace(status="error", exception=lambda: "it broke", cancel=lambda: None)


def test_each_lost_attempt_keeps_its_own_lines_and_no_others(monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "_POLL_S", 0)
    monkeypatch.setattr(launch, "connect", lambda *_: nullcontext(FailingClient()))
    api.run(CAMPAIGN | {"seeds": 1, "detectors": "none"}, out=tmp_path, scheduler="failing")
    first, second, last = (stored.load(it)[1:] for it in sorted(tmp_path.glob("*/*/events.jsonl")))
    assert (first, second) == ([Cost(1, 0, 0, 0)], [Cost(2, 0, 0, 0)])
    assert last == [
        Cost(3, 0, 0, 0),
        End(3, "its worker failed: it broke, on each of 3 attempts"),
    ]


def test_a_scheduler_that_is_not_there_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(dask_client, "CONNECT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(api.MachineError, match=f'no Dask scheduler answers at "{address}"'):
            api.run(CAMPAIGN, out=tmp_path / "out", scheduler=address)
    assert list(tmp_path.iterdir()) == []


def test_workers_simulate_trials_to_the_same_bytes(client, start_workers, tmp_path):
    start_workers("a", "a")
    for name, scheduler in (("here", None), ("there", client.scheduler.address)):
        api.run("demo", backend="sim", out=tmp_path / name, scheduler=scheduler)
    for table in ("faults.csv", "trials.csv"):
        assert (tmp_path / "here" / table).read_bytes() == (tmp_path / "there" / table).read_bytes()
