"""The simulator: its speed, and its figures at real rates beside published ones."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd

from testbed import api
from testbed.bench.campaigns import Settings
from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Findings
from testbed.errors import MachineError

_JOB = {"kind": "allreduce", "size": "8GiB", "stall_limit": {"ib_timeout": 20}}
_SUPERPOD = {"kind": "superpod", "gpus": 8192, "rate": "400Gbit"}


class _Cost(NamedTuple):
    seconds: float
    gigabytes: float


def speed(small: bool) -> Findings:
    """Each figure is of a whole `testbed run`, with its start, its analysis and its report."""
    simulated = _run("demo", "sim")
    yield Figure("the demo, seconds", simulated.seconds)
    if small:
        return
    sooner = _run("demo", "netns").seconds / simulated.seconds
    yield Figure("the demo, times sooner than live", sooner, at_least=25)
    large = _run(_flapping(_SUPERPOD, 100), "sim")
    yield Figure("8,192 GPUs for an hour with 100 flaps, seconds", large.seconds, at_most=60)
    yield Figure("8,192 GPUs for an hour with 100 flaps, GB", large.gigabytes, at_most=4)
    few_links, many_links, many_faults = (
        _run(_flapping(_pods(pods), flaps), "sim").seconds
        for pods, flaps in ((2, 100), (20, 100), (2, 1000))
    )
    yield Figure("10,240 links over 1,024", many_links / few_links, at_most=13)
    yield Figure("1,000 flaps over 100", many_faults / few_links, at_most=13)
    minute, day = (_run(_flapping(_pods(2), 0, length), "sim").seconds for length in (60, 86_400))
    yield Figure("a quiet day over a quiet minute", day / minute, at_most=2)


def _pods(count: int) -> Settings:
    shape = {"hosts": 32 * count, "rails": 8, "pods": count, "spines": 32}
    return {"kind": "rail", "rate": "400Gbit"} | shape


def _flapping(topology: Settings, flaps: int, duration_s: int = 3600) -> str:
    """Silent flaps of any link, under the token and `failover`, which is the most work."""
    arrivals = {"kind": "random", "rate": f"{flaps}/h", "links": "all", "mode": "silent"}
    campaign = {"topology": topology, "workload": _JOB, "duration": f"{duration_s}s"}
    faults = [arrivals | {"mix": {"self-healing": 1}}] * bool(flaps)
    return json.dumps(campaign | {"faults": faults, "detectors": "token", "responses": "failover"})


def _run(campaign: str, backend: str) -> _Cost:
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "testbed", "run", campaign, "--backend", backend]
        began = time.monotonic()
        with (Path(folder) / "log").open("w+") as log:
            child = subprocess.Popen([*command, "--out", f"{folder}/out"], stdout=log, stderr=log)
            _, child.returncode, usage = os.wait4(child.pid, 0)
            if child.returncode:
                raise MachineError(f"a run failed: {Path(log.name).read_text()[-500:]}")
        return _Cost(time.monotonic() - began, usage.ru_maxrss / 1e6)


def published(small: bool) -> Findings:
    """One link of a host with eight NICs dies, at 400 Gbit/s."""
    for tors, source in ((2, "Alibaba HPN has 6.25"), (1, "OpenAI has at most 12.5")):
        fault = _one_fault({"kind": "fail"}, "failover", tors=tors)
        lost = 100 * (1 - fault["degraded_ratio"])
        yield Figure(f"speed lost to one dead link of {8 * tors}, %; {source}", lost)
    lengths_s = [length / 10 for length in range(70, 81, 5 if small else 1)]
    flaps = {s: _one_fault({"kind": "flap", "duration": f"{s}s"}, "reroute") for s in lengths_s}
    fatal_s = min(s for s, fault in flaps.items() if fault["outcome"] == "died")
    yield Figure("shortest fatal flap at ib_timeout 18, s; Databricks has about 7", fatal_s)


def _one_fault(fault: Settings, response: str, tors: int = 1) -> "pd.Series[Any]":
    topology = {"kind": "rail", "hosts": 8, "rails": 8, "tors": tors, "rate": "400Gbit"}
    campaign = {
        "topology": topology,
        "workload": _JOB | {"stall_limit": {"ib_timeout": 18}},
        "faults": fault | {"at": "1s", "link": "h1:rail0" + "a" * (tors > 1)},
        "detectors": "carrier",
        "responses": response,
        "duration": "15s",
    }
    return api.run(campaign, backend="sim").faults.iloc[0]
