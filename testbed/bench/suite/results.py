"""What it costs to run many trials, analyse them and open their report; and how the gate does."""

import statistics
import time
from itertools import pairwise, permutations, product
from pathlib import Path
from tempfile import TemporaryDirectory

from testbed import api
from testbed.analysis import regressions
from testbed.analysis.gate import Gate
from testbed.analysis.tables import Tables
from testbed.bench.harness import Figure
from testbed.bench.suite.browser import chromium, seconds_to_first_figure
from testbed.bench.suite.demo import Findings
from testbed.bench.suite.journals import Journal, busy_trials, lengthened, store, typical_trial
from testbed.campaign.launch import prepare
from testbed.campaign.results import Folder
from testbed.campaign.series import make_series
from testbed.spec.backends import NETNS
from testbed.spec.load import load_campaign

_ONE_FLAP = "{kind: flap, at: 50ms, link: 'h0:rail0', duration: 300ms, mode: silent}"
_FIVE_DETECTORS = (
    "[none, carrier, {kind: heartbeat, interval: 20ms}, {kind: phi, interval: 20ms}, token]"
)
_OVERHEAD_TRIALS = {
    "ring without telemetry": ["telemetry=none", "workload=ring", "responses=reroute"],
    "the demo's roce": [],
}


def overhead(small: bool) -> Findings:
    """From one trial's start to the next's, minus its warm-up and measured time."""
    for name, settings in _OVERHEAD_TRIALS.items():
        extra_s = _overheads_s(settings, trials=2 if small else 31)
        yield Figure(f"{name}, median seconds", statistics.median(extra_s), at_most=0.5)
        yield Figure(f"{name}, worst seconds", max(extra_s))


def _overheads_s(settings: list[str], trials: int) -> list[float]:
    brief = ["faults=none", "duration=100ms", "detectors=token", f"seeds={list(range(trials))}"]
    series = make_series(load_campaign("demo", [*brief, *settings]))
    starts: list[float] = []
    with (
        TemporaryDirectory() as out,
        prepare(series, Folder(Path(out)), NETNS, resume=False, scheduler=None) as run,
    ):
        run.execute(lambda trial: starts.append(time.monotonic()))
    own_s = (series.plans[0].warmup_ns + series.campaign.duration) / 1e9
    return [later - earlier - own_s for earlier, later in pairwise(starts)]


def analysis(small: bool) -> Findings:
    """From journals on disk to tables and timelines, as one long trial and as many short ones."""
    if small:
        yield f"3,000 events: {_analyse(busy_trials('token')[0], 3000, as_one=True):.2f} s"
        return
    mixes = {"a flap in 5 s": typical_trial(), "five flaps a second": busy_trials("token")[0]}
    for (mix, events), as_one in product(mixes.items(), (True, False)):
        few_s, many_s = (_analyse(events, count, as_one=as_one) for count in (10**5, 10**6))
        case = f"a million events in {'one trial' if as_one else 'many trials'}, with {mix}"
        yield Figure(f"{case}, seconds", many_s, at_most=4)
        yield Figure(f"{case}, over a tenth as many", many_s / few_s)


def _analyse(events: Journal, count: int, *, as_one: bool) -> float:
    with TemporaryDirectory() as out:
        folder = Folder(Path(out))
        if as_one:
            manifest = store(folder, [lengthened(events, count)])
        else:
            manifest = store(folder, [events], seeds=-(-count // len(events)))
        began = time.monotonic()
        folder.digest(manifest, fork=True).tables()
        return time.monotonic() - began


def report(small: bool) -> Findings:
    """The report's size, the time to its first figure, and the time to draw a timeline."""
    trials = busy_trials("token" if small else _FIVE_DETECTORS)
    with TemporaryDirectory() as out, chromium() as browser:
        folder = Folder(Path(out))
        manifest = store(folder, trials, seeds=2 if small else 100)
        folder.write_report(folder.digest(manifest, fork=True), manifest)
        path, opened_s, drawn_s = folder.path / "report.html", [], []
        for _ in range(1 if small else 5):
            page = browser.new_page()
            opened_s.append(seconds_to_first_figure(page, path))
            page.evaluate("new Promise(requestIdleCallback)")
            began = time.monotonic()
            page.locator("#trial").scroll_into_view_if_needed()
            page.wait_for_selector("#trial[data-shown]")
            drawn_s.append(time.monotonic() - began)
            page.close()
        yield Figure(f"MB for {manifest.planned} trials", path.stat().st_size / 1e6, at_most=15)
        yield Figure("median seconds to the first figure", statistics.median(opened_s), at_most=3)
        yield Figure("worst seconds to the first figure", max(opened_s))
        yield Figure("median seconds more for a timeline", statistics.median(drawn_s))


def gate(small: bool) -> Findings:
    """The library's gate on an unchanged tree, run against run, and with a slow token."""
    brief = {"seeds": 1, "duration": "500ms", "faults": _ONE_FLAP} if small else {}
    runs = [api.run("gate", settings=brief) for _ in range(0 if small else 10)]
    for hurry in ("false",) if small else ("false", "true"):
        slow = {"detectors.token.interval": "20ms", "detectors.token.hurry": hurry}
        slowed = api.run("gate", settings=brief | slow)
        failures = sum(judgement.verdict == "fail" for judgement in slowed.expectations)
        outcome = "it passes" if slowed.passed else f"it does not pass, with {failures} failures"
        yield f"with 20 ms rounds and hurry: {hurry}, {outcome}"
    if runs:
        yield f"unchanged, it passed {sum(run.passed for run in runs)} times in {len(runs)}"
        outcomes = [_against(*pair) for pair in permutations(runs, 2)]
        counts = ", ".join(f"{outcomes.count(v)} {v}" for v in ("pass", "inconclusive", "fail"))
        yield f"one unchanged run against another: {counts}"
        caught = sum(_against(slowed, run) == "fail" for run in runs)
        yield f"the last slowed run failed against {caught}"


def _against(*pair: api.Results) -> str:
    """The gate's outcome for the first run, with the second as its baseline."""
    now, before = (Tables(results.faults, results.trials) for results in pair)
    return Gate(regressions.against(now, before, tolerance=0.5), {}).outcome
