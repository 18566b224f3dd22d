"""The campaign file. One trial runs for each scenario × detector × response × seed × point."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from testbed.detect.kinds import AnyDetector
from testbed.errors import FieldError, at_field, did_you_mean, quote
from testbed.faults.registry import AnyFault
from testbed.journal.telemetry import Policy
from testbed.spec import limits
from testbed.spec.clocks import Clocks
from testbed.spec.expect import Expectation
from testbed.spec.hardware import Hardware
from testbed.spec.model import Count, Model, Name, written
from testbed.spec.own_timers import OwnTimers
from testbed.spec.responses import ResponseName
from testbed.spec.sweep import cell
from testbed.spec.sweep import check as check_sweep
from testbed.spec.telemetry import Telemetry
from testbed.spec.topology import Topology
from testbed.spec.units import MS, TIME, US, Duration, S
from testbed.spec.workload import Workload

Faults = tuple[AnyFault, ...]

DEFAULT_SCENARIO = "default"


class Campaign(Model):
    """An experiment: a fabric, a job, the faults to inject and the detectors to compare."""

    name: Name = "campaign"
    topology: Topology
    workload: Workload = written({"kind": "allreduce"})
    faults: Faults | None = None
    scenarios: Annotated[dict[Name, Faults], Field(min_length=1)] | None = None
    """Named sets of faults, in place of `faults`. Each gets trials of its own."""
    detectors: Annotated[tuple[AnyDetector, ...], Field(min_length=1)]
    responses: Annotated[tuple[ResponseName, ...], Field(min_length=1)] = ("reroute",)
    duration: Annotated[Duration, TIME.between(100 * MS, limits.SIMULATED.duration_ns)]
    """The measured time of each trial, from the end of its warm-up."""
    warmup: Annotated[Duration, TIME.between(200 * MS, 600 * S)] | None = None
    """The shortest warm-up: by default 1s, or 2s for a command. It also lasts ten ideal steps."""
    seeds: Annotated[tuple[Annotated[Count, Field(ge=0, lt=2**63)], ...], Field(min_length=1)] = (
        1,
    )
    stream: Annotated[Duration, TIME.between(200 * US, S // 10)] | None = None
    """Send a UDP datagram this often across each fault's target, to measure `outage_ms`."""
    capture: tuple[str, ...] = ()
    """The links to capture, each at its first-named end, to pcap files in the trial's folder."""
    snaplen: Annotated[Count, Field(ge=64, le=65_535)] | None = None
    """How many bytes of each frame a capture keeps; all by default."""
    telemetry: Telemetry = written({})
    """What is read from every port into the journal, or `none`."""
    clocks: Clocks | None = None
    """Give the nodes clocks with offset and drift, and a probe mesh that measures them."""
    own_timers: OwnTimers | None = None
    """Give each node's detector a phase and a drift of its own, and each node its own pauses."""
    hardware: Hardware = written({})
    """The timings of the equipment that the simulator stands for."""
    remedies: tuple[Policy, ...] = ()
    """The automatic remedies for a link or a host that the monitoring blames."""
    sweep: dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]] | None = None
    """Keys as for `--set`, each with a list of values. Every combination gets its own trials."""
    expect: tuple[Expectation, ...] = ()

    @property
    def faults_by_scenario(self) -> dict[str, Faults]:
        return self.scenarios or {DEFAULT_SCENARIO: self.faults or ()}

    def path_to_faults(self, scenario: str) -> tuple[str, ...]:
        """The keys under which a scenario's faults are written."""
        return ("scenarios", scenario) if self.scenarios else ("faults",)

    def as_written(self) -> dict[str, Any]:
        """Every setting, defaults included, in a form that loads as the same campaign."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.faults is not None and self.scenarios is not None:
            raise FieldError("give either faults or scenarios, not both", "scenarios")
        names = {
            "scenario": list(self.faults_by_scenario),
            "detector": [detector.name for detector in self.detectors],
            "response": self.responses,
        }
        _refuse_repeats("detectors", names["detector"], "give each a name of its own")
        _refuse_repeats("responses", self.responses, "list each once")
        _refuse_repeats("remedies", self.remedies, "list each once")
        _refuse_repeats("seeds", self.seeds, "list each once")
        check_sweep(sweep := self.sweep or {})
        if (points := math.prod(map(len, sweep.values()))) > limits.POINTS:
            raise FieldError(f"{points:,} points are past the limit of {limits.POINTS}", "sweep")
        trials = points * len(self.seeds) * math.prod(map(len, names.values()))
        if trials > limits.TRIALS:
            raise FieldError(f"{trials:,} trials are past the limit of {limits.TRIALS:,}", "seeds")
        for index, expectation in enumerate(self.expect):
            with at_field("expect", index):
                self._check_expectation(expectation, names | {"job": list(self.workload.jobs)})
        return self

    def _check_expectation(
        self, expectation: Expectation, names: Mapping[str, Sequence[str]]
    ) -> None:
        sweep = self.sweep or {}
        if expectation.metric == "outage_ms" and not (self.stream or "stream" in sweep):
            raise FieldError("this needs a stream, as in `stream: 1ms`", "metric")
        for key, name in (expectation.filters | {"over": expectation.over}).items():
            known = names.get(kind := "detector" if key == "over" else key)
            if known is not None and name is not None and name not in known:
                hint = did_you_mean(name, known) if known else "there is none"
                raise FieldError(f"no {kind} is named {quote(name)}; {hint}", key)
        for key, value in (expectation.sweep or {}).items():
            if key not in sweep:
                raise FieldError("the campaign does not sweep this", "sweep", key)
            if cell(value) not in (cells := list(map(cell, sweep[key]))):
                hint = did_you_mean(str(value), map(str, cells))
                raise FieldError(f"the sweep has no {quote(value)}; {hint}", "sweep", key)


def _refuse_repeats(key: str, values: Sequence[object], advice: str) -> None:
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            raise FieldError(f"{quote(value)} appears twice; {advice}", key, index)
        seen.add(value)
