"""`testbed bench suite`: the single measurements, which `make bench ARGS=NAME` runs by name.

To add one, write a function that takes `small` and yields findings, and list it in `CASES`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from testbed.bench.harness import Benchmark, Figure, Run
from testbed.bench.suite import (
    clocks,
    fair_clock,
    faults,
    fleet,
    fleet_blind,
    grey,
    health,
    hunt,
    local_repair,
    logs,
    netlink,
    results,
    roce,
    routing,
    simulator,
)
from testbed.bench.suite.demo import Finding, Findings
from testbed.errors import InputError, did_you_mean, quote

_SMALL_S = 5


class Case(NamedTuple):
    measure: Callable[[bool], Findings]
    estimate_s: float
    """A rough guess, for the progress line."""


CASES = {
    "healthy": Case(faults.healthy, 120),
    "injection": Case(faults.injection, 20),
    "backoff": Case(faults.backoff, 140),
    "roce": Case(roce.roce, 220),
    "routing": Case(routing.routing, 260),
    "simulator": Case(simulator.speed, 240),
    "published": Case(simulator.published, 10),
    "hunt": Case(hunt.hunt, 60),
    "fair-clock": Case(fair_clock.fair_clock, 180),
    "slow-links": Case(grey.slow_links, 130),
    "grey-failures": Case(grey.grey_failures, 360),
    "scale": Case(faults.scale, 120),
    "failover": Case(local_repair.outage, 120),
    "ledger": Case(local_repair.ledger, 200),
    "impairments": Case(faults.impairments, 110),
    "netlink": Case(netlink.netlink, 30),
    "overhead": Case(results.overhead, 90),
    "analysis": Case(results.analysis, 180),
    "report": Case(results.report, 90),
    "gate": Case(results.gate, 600),
    "fleet": Case(fleet.fleet, 60),
    "fleet-blind": Case(fleet_blind.blind, 170),
    "logs": Case(logs.logs, 40),
    "clocks": Case(clocks.clocks, 150),
    "diagnosis": Case(health.diagnosis, 600),
    "monitoring": Case(health.monitoring, 200),
    "drain": Case(health.drain, 200),
}


@dataclass
class Results:
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    """By case."""

    def figures(self) -> Iterator[Figure]:
        for findings in self.findings.values():
            yield from (finding for finding in findings if isinstance(finding, Figure))


class Suite(Benchmark[Results]):
    def __init__(self, names: Sequence[str], *, small: bool) -> None:
        """With no `names`, every case runs."""
        for name in names:
            if name not in CASES:
                hint = did_you_mean(name, CASES)
                raise InputError(f"there is no benchmark {quote(name)}; {hint}")
        runs = [
            Run(name, _SMALL_S if small else CASES[name].estimate_s, partial(self._measure, name))
            for name in names or CASES
        ]
        self._small = small
        super().__init__(Results(), runs)

    def _measure(self, name: str) -> None:
        findings = self.results.findings.setdefault(name, [])
        for finding in CASES[name].measure(self._small):
            findings.append(finding)
