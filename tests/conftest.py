import os
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings

from testbed.analysis.tables import analyse
from testbed.campaign import agents
from testbed.campaign.live_trial import run_trial
from testbed.campaign.plan import make_plan
from testbed.campaign.trial_result import TrialResult
from testbed.errors import InputError
from testbed.journal import stored
from testbed.lab.starter import kept
from testbed.spec.load import load_campaign

pytest_plugins = ["tests.lanes", "tests.debian13", "tests.lab.impaired"]
pytest.register_assert_rewrite("tests.books", "tests.analysis.story")

untimed = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, database=None, **untimed)
settings.load_profile("seeded")

OVER_TCP = {"workload": "ring", "responses": "reroute"}
QUICK = {"warmup": "500ms", "telemetry": "none"}

os.environ["PATH"] += ":/usr/sbin:/sbin"  # where `ip` and `tc` are, even for a plain user


@pytest.fixture(scope="session", autouse=True)
def starter():
    """As in a run, the labs of this process are forked from one starter."""
    with kept() as starter:
        yield starter


@pytest.fixture(autouse=True)
def warm_starter(request, starter):
    from tests.lanes import builds_labs

    if builds_labs(request.node):
        starter.warm_up([agents.MODULE, "testbed.jobs.coordinator"])


@pytest.fixture(autouse=True)
def balanced_books(request, monkeypatch):
    """Every journal that a live test makes, in this process or in its folder, is audited."""
    from tests.books import check_books

    if not request.node.get_closest_marker("live"):
        yield
        return
    results, folder, make = [], request.getfixturevalue("tmp_path"), TrialResult.__init__

    def make_and_keep(result, *arguments, **keywords):
        make(result, *arguments, **keywords)
        results.append(result)

    monkeypatch.setattr(TrialResult, "__init__", make_and_keep)
    yield
    journals = [result.events for result in results]
    for path in folder.rglob("events.jsonl"):
        with suppress(InputError):  # some tests damage theirs
            journals.append(stored.load(path))
    for events in {events[0].to_json(): events for events in journals if events}.values():
        check_books(events)


@pytest.fixture
def write(tmp_path):
    def write(text, name="flaps.yaml"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def plan_of(request):
    """The demo, with the given settings changed. `workload__size` sets `workload.size`.

    Its job runs over TCP and is rerouted, so that it is soon back after any fault that is detected.

    Live tests check logic and not figures, so half the usual warm-up will do, and no telemetry.
    With no job, there is no baseline to warm up for.
    """
    is_live = request.node.get_closest_marker("live")

    def plan_of(fabric=None, **changes):
        usual = QUICK if is_live else {}
        if is_live and changes.get("workload") == "none":
            usual = QUICK | {"warmup": "200ms"}
        settings = OVER_TCP | usual | changes
        pairs = [f"{key.replace('__', '.')}={value}" for key, value in settings.items()]
        return make_plan(load_campaign("demo", pairs), fabric)

    return plan_of


@pytest.fixture
def run(plan_of):
    """Runs such a plan, and returns its tables. A trial that fails, fails the test."""

    def run(**changes):
        plan = plan_of(**changes)
        tables = analyse(run_trial(plan, trial).events for trial in plan.trials)
        assert list(tables.trials.query("status == 'error'").reason) == []
        return tables

    return run


@pytest.fixture
def testbed(tmp_path):
    def testbed(*arguments, under=(), **options):
        command = [*under, sys.executable, "-m", "testbed", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options
        )
        assert "Traceback" not in done.stderr
        return done

    return testbed
