"""What the token costs a job on links that are slow or lossy and not dead, against `carrier`."""

from collections import Counter, defaultdict

from testbed import journal
from testbed.analysis.record import Record
from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Findings, journals, tables_of

_DELAYS = ("300us", "1ms", "5ms", "10ms")
_JOBS = (("ring", "reroute"), ("roce", "reroute"), ("roce", "failover"))
_LEAST_GOODPUT, _MOST_VERDICTS = 0.97, 3


def slow_links(small: bool) -> Findings:
    """New delay on a NIC's link. Only the first job meets the shorter delays."""
    for number, (engine, response) in enumerate(_JOBS[: 1 if small else None]):
        for delay in _DELAYS[-1:] if small or number else _DELAYS:
            fault = {"kind": "delay", "at": "300ms", "link": "h0:rail0", "delay": delay}
            settings = {"workload": engine, "responses": response, "faults": fault}
            runs = _paired("demo", small, duration="500ms" if small else "2s", **settings)
            name = f"{delay} under {engine} and {response}"
            yield from _goodput(name, runs)
            most = max(map(_most_verdicts, runs))
            yield Figure(f"{name}: most verdicts at one end", most, at_most=_MOST_VERDICTS)


def grey_failures(small: bool) -> Findings:
    brief = {"scenarios": {"loss": "lossy-link"}, "duration": "1.2s"} if small else {}
    by_scenario = defaultdict(list)
    for events in _paired("grey-failures", small, **brief):
        header = next(event for event in events if isinstance(event, journal.Trial))
        by_scenario[header.scenario].append(events)
    for name, own in by_scenario.items():
        yield from _goodput(name, own)
        yield Figure(f"{name}: most verdicts at one end", max(map(_most_verdicts, own)))


def _paired(campaign: str, small: bool, **settings: object) -> list[list[journal.Event]]:
    seeds = [1] if small else [1, 2, 3]
    return journals(campaign, detectors=["carrier", "token"], seeds=seeds, **settings)


def _goodput(name: str, runs: list[list[journal.Event]]) -> Findings:
    tables = yield from tables_of(runs)
    mean = tables.trials.groupby("detector")["goodput"].mean()
    ratio = mean["token"] / mean["carrier"]
    yield Figure(f"{name}: goodput under carrier", mean["carrier"])
    yield Figure(f"{name}: the token's over that", ratio, at_least=_LEAST_GOODPUT)


def _most_verdicts(events: list[journal.Event]) -> int:
    """Up and down together, after the warm-up."""
    verdicts = (it for it in Record(events).within(journal.Verdict) if it.t_ns >= 0)
    return max(Counter((it.node, it.link) for it in verdicts).values(), default=0)
