"""Large results for the benchmarks of analysis, made by replaying one real trial many times."""

from dataclasses import replace
from itertools import product

from testbed import journal
from testbed.bench.suite.demo import flapping, journals
from testbed.campaign.manifest import Manifest
from testbed.campaign.results import Folder

Journal = list[journal.Event]


def busy_trials(detectors: str) -> list[Journal]:
    """The 4×4 fabric under `ring`, with a silent flap every 200 ms."""
    return journals(detectors=detectors, **flapping("silent", 100, 200, 10))


def typical_trial() -> Journal:
    """A trial with one flap in 5 s, which is the pace of the library's `production-mix`."""
    (events,) = journals(detectors="token", **flapping("silent", 500, 4900, 1))
    return events


def lengthened(events: Journal, count: int) -> Journal:
    """A journal that repeats this one's measured time until it has `count` events."""
    header, *body, _ = events
    assert isinstance(header, journal.Trial)
    steps = [e for e in body if isinstance(e, journal.Step) and e.t_ns >= 0]
    first, last = steps[0].step + 1, steps[-1].step - 1
    body = [e for e in body if not isinstance(e, journal.Step) or e.step <= last]
    period = [
        e for e in body if 0 <= e.t_ns < header.duration_ns and getattr(e, "step", first) >= first
    ]
    longer = [e for e in body if e.t_ns < 0 or getattr(e, "step", first) < first]
    repeats = -(-count // len(period))
    for number in range(repeats):
        for event in period:
            event = event.since(-number * header.duration_ns)
            if isinstance(event, journal.Step):
                event = replace(event, step=event.step + number * (last - first + 1))
            elif isinstance(event, journal.Fault):
                event = replace(event, fault=event.fault + number * len(period))
            longer.append(event)
    duration_ns = repeats * header.duration_ns
    return [replace(header, duration_ns=duration_ns), *longer, journal.End(duration_ns)]


def store(folder: Folder, trials: list[Journal], seeds: int = 1) -> Manifest:
    """Write a results folder that has each of these trials once for every seed."""
    with folder.locked():
        for number, (seed, (header, *events)) in enumerate(product(range(seeds), trials)):
            assert isinstance(header, journal.Trial)
            header = replace(header, trial=f"{number:04}-{header.detector}", seed=seed)
            folder.write_journal(header.trial, [header, *events])
    counts = dict.fromkeys(("planned", "finished"), seeds * len(trials))
    manifest = Manifest.parse({"format": 1, "campaign": {"expect": []}, "trials": counts})
    folder.write_manifest(manifest)
    return manifest
