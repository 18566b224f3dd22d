"""What the README and the docs tell a user to type."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from testbed import api
from testbed.campaign.series import make_series
from testbed.columns import FAULT_COLUMNS, TRIAL_COLUMNS
from testbed.spec.load import load_campaign
from tests.lanes import its_turn
from tests.machine import CHECKOUT, install

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def blocks(language, pages):
    text = "\n".join(page.read_text() for page in pages)
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def examples(language):
    return [block for block in blocks(language, PAGES) if not block.startswith("make")]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.live
def test_make_demo_compares_four_detectors_on_four_faults(tmp_path):
    stdout = run("make", "--silent", "demo", f"ARGS=--out {tmp_path}", cwd=CHECKOUT)
    assert max(map(len, stdout.splitlines())) <= 100
    assert stdout.split("\n\n")[-1].startswith("Ghosts were shortest under token")

    faults = pd.read_csv(tmp_path / "faults.csv")
    assert len(faults) == 16
    assert list(faults["class"][::4]) == ["self-healing", "self-healing", "disruptive", "hard"]
    died = faults[faults.outcome == "died"]
    assert list(zip(died.scenario, died.detector, strict=True)) == [
        ("disruptive-flap", "none"),
        ("hard-failure", "none"),
        ("hard-failure", "carrier"),
    ]
    assert pd.read_csv(tmp_path / "trials.csv").wrong_steps.sum() == 0


@pytest.mark.live
@pytest.mark.parametrize("example", examples("sh"), ids=lambda text: text.split()[1])
def test_the_commands_in_the_readme_and_the_docs_run(example, tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    assert run("sh", "-ec", example, cwd=tmp_path, env=os.environ | {"PATH": path})


@pytest.mark.live
@pytest.mark.parametrize("example", examples("python"), ids=lambda text: text.split()[1])
def test_the_programs_in_the_docs_run(example, write, tmp_path):
    runner = ["-m", "pytest"] if "def test_" in example else []
    run(sys.executable, *runner, write(example, "test_example.py"), cwd=tmp_path)


@pytest.mark.live
@pytest.mark.patient
def test_a_small_case_of_every_benchmark_runs():
    install("chromium")
    with its_turn():
        stdout = run(sys.executable, "-m", "benchmarks", "--small", cwd=CHECKOUT)
    documented = re.findall(
        r"`make bench ARGS=(\w+)`", (CHECKOUT / "docs/measurements.md").read_text()
    )
    assert {line.partition(":")[0] for line in stdout.splitlines()} == set(documented)
    assert "nan" not in stdout
    assert "gate: with 20 ms rounds and hurry: false, it does not pass" in stdout


@pytest.mark.parametrize("campaign", blocks("yaml", PAGES), ids=lambda text: text.split()[1])
def test_every_campaign_in_the_docs_plans(campaign, write):
    assert make_series(load_campaign(write(campaign))).turns


def test_every_column_is_documented():
    page = (CHECKOUT / "docs/results.md").read_text()
    assert [name for name in FAULT_COLUMNS | TRIAL_COLUMNS if f"`{name}`" not in page] == []


@pytest.mark.parametrize("path", sorted(CHECKOUT.glob("results/*/")), ids=lambda path: path.name)
def test_reference_results_open_and_have_every_trial_of_their_campaign(path):
    stored = json.loads((path / "manifest.json").read_text())
    assert stored["trials"]["planned"] == len(make_series(load_campaign(path.name)).turns)
    assert api.load(path).trials["trial"].nunique() == stored["trials"]["planned"]
