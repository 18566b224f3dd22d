import re

import pytest

from testbed.analysis.job.bandwidth import bus_bytes
from tests.analysis.story import Story
from tests.samples import sample

ROW = re.compile(r"^ *(\d+) +\d+ +\w+ +\w+ +(?:-?\d+ +)?([\d.]+) +[\d.]+ +([\d.]+) ", re.MULTILINE)


@pytest.mark.parametrize(
    ("kind", "mbit"),
    [("allreduce", 20), ("allgather", 10), ("reducescatter", 10), ("alltoall", 10)],
)
def test_busbw_follows_the_collective(kind, mbit):
    assert Story(job_kinds={"job": kind}).trial["busbw_mbit"] == mbit


@pytest.mark.parametrize(("name", "ranks"), [("nccl_N10_G1.log", 10), ("nccl_N10_G8.log", 80)])
@pytest.mark.parametrize("test", ["all_reduce", "all_gather", "reduce_scatter", "alltoall"])
def test_the_formulas_give_what_nccl_tests_printed(name, ranks, test):
    table = sample(f"nccl-tests/{name}").read_text().split(f"{test}_perf")[1]
    rows = ROW.findall(table)
    assert len(rows) == 10
    for size, time_us, busbw in rows:
        ours = bus_bytes(test.replace("_", ""), int(size), ranks) / float(time_us) / 1e3
        assert ours == pytest.approx(float(busbw), abs=0.011, rel=1e-4)
