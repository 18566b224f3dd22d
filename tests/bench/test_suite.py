"""The harness and `testbed bench suite`, with made-up cases."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from testbed.bench import suite
from testbed.bench.harness import Figure
from testbed.cli.bench import command


def speed(small):
    yield Figure("median ms", np.float64(1.005 if small else 3), at_most=2)
    yield "a remark"


def interrupted(small):
    yield Figure("first", 7)
    raise KeyboardInterrupt


@pytest.fixture
def bench_suite(monkeypatch):
    cases = {case.__name__: suite.Case(case, 1) for case in (speed, interrupted)}
    monkeypatch.setattr(suite, "CASES", cases)
    return lambda *arguments: CliRunner().invoke(command, ["suite", *arguments])


def test_each_line_names_its_case_and_a_figure_stands_beside_its_target(bench_suite):
    assert bench_suite("speed", "--small").stdout.splitlines() == [
        "speed: median ms: 1.005 (at most 2: met)",
        "speed: a remark",
    ]


def test_json_has_the_findings_and_says_whether_each_target_was_met(bench_suite):
    results = json.loads(bench_suite("speed", "--json").stdout)
    assert results["findings"]["speed"][1] == "a remark"
    assert [(figure["value"], figure["met"]) for figure in results["figures"]] == [(3, False)]


def test_an_interrupted_benchmark_prints_what_it_has_measured(bench_suite):
    done = bench_suite()
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (130, "interrupted: first: 7")


def test_a_misspelt_name_is_refused_before_anything_runs(testbed):
    done = testbed("bench", "suite", "healthy", "netlnk")
    assert (done.returncode, done.stdout) == (2, "")
    assert 'there is no benchmark "netlnk"; did you mean "netlink"?' in done.stderr
