"""`testbed bench lab`: the time to bring a fabric up and down, beside plain Mininet's."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from testbed.bench.harness import Benchmark, Figure, Run
from testbed.bench.lab import observer
from testbed.dataplane.backends import selection
from testbed.errors import MachineError
from testbed.fabric.generators import generate
from testbed.fabric.graph import Fabric
from testbed.lab.client import OwnedLab, open_lab
from testbed.live import opening
from testbed.runtime.environment import python_command
from testbed.spec.backends import BackendChoice
from testbed.spec.topology import Rail

NETNS, MININET = "netns", "plain Mininet"

_RAILS, _SPINES, _HOSTS_IN_A_POD = 8, 4, 16
_COMPARED_HOSTS, _MOST_HOSTS = 64, 1024
_ROUND = [(MININET, 64), (NETNS, 64), (NETNS, 16), (NETNS, 160), (NETNS, 640), (NETNS, _MOST_HOSTS)]
_ROUNDS = 3
_ROUGH_S_PER_HOST = {NETNS: 0.04, MININET: 0.6}


@dataclass(frozen=True)
class Cycle:
    """One fabric brought up, pinged across, and taken down."""

    builder: str
    hosts: int
    links: int
    up_s: float
    first_packet_s: float
    down_s: float
    """Until the kernel has removed the last namespace."""
    memory_gb: float | None = None
    """How much more memory was in use while the fabric was up, the kernel's included."""

    @property
    def whole_s(self) -> float:
        return self.up_s + self.first_packet_s + self.down_s


@dataclass
class Results:
    cycles: list[Cycle] = field(default_factory=list)
    help_s: list[float] = field(default_factory=list)

    def figures(self) -> Iterator[Figure]:
        """Ratios of medians."""
        links = {cycle.hosts: cycle.links for cycle in self.cycles}
        for hosts in {cycle.hosts for cycle in self.cycles if cycle.builder == MININET}:
            for time_s, what, target in (("whole_s", "whole cycle", 10), ("up_s", "up", 3)):
                yield Figure(
                    f"{MININET} over {NETNS} at {links[hosts]:,} links, {what}",
                    self._ratio(time_s, (MININET, hosts), (NETNS, hosts)),
                    at_least=target if hosts == _COMPARED_HOSTS else None,
                )
        for hosts in sorted(hosts for hosts in links if 10 * hosts in links):
            for time_s, what in (("whole_s", "whole cycle"), ("up_s", "up")):
                yield Figure(
                    f"{links[10 * hosts]:,} links over {links[hosts]:,}, {what}",
                    self._ratio(time_s, (NETNS, 10 * hosts), (NETNS, hosts)),
                    at_most=13,
                )
        if largest := [c.memory_gb or 0 for c in self.cycles if c.hosts == _MOST_HOSTS]:
            yield Figure(
                f"GB for {_MOST_HOSTS:,} hosts on 8 rails, at worst", max(largest), at_most=4
            )

        if self.help_s:
            yield Figure("seconds for testbed --help", median(self.help_s), at_most=0.3)

    def _ratio(self, time_s: str, *pair: tuple[str, int]) -> float | None:
        over, under = (
            [getattr(c, time_s) for c in self.cycles if (c.builder, c.hosts) == case]
            for case in pair
        )
        return median(over) / median(under) if over and under else None


class LabBenchmark(Benchmark[Results]):
    def __init__(self, *, small: bool = False) -> None:
        """Refuses a machine that cannot run it."""
        selection.require(BackendChoice("mininet"))
        if not shutil.which("ping"):
            raise MachineError("the first packet is a ping, so install ping")
        runs = [
            Run(
                f"{builder}, {hosts} hosts",
                1 + hosts * _ROUGH_S_PER_HOST[builder],
                partial(self._measure_cycle, builder, hosts),
            )
            for builder, hosts in ([(MININET, 2), (NETNS, 2)] if small else _ROUND * _ROUNDS)
        ]
        super().__init__(Results(), runs)

    @contextmanager
    def set_up(self) -> Iterator[None]:
        """Time `testbed --help` while no lab runs, and then start the observer."""
        self.results.help_s = [_time_help() for _ in range(_ROUNDS)]
        with open_lab(generate(Rail(hosts=2, rails=1, spines=0))) as self._observer_lab:
            self._observer_lab.launch("observer", observer.__name__, None)
            yield

    def _measure_cycle(self, builder: str, hosts: int) -> None:
        _ask_observer(self._observer_lab)
        pods = max(1, hosts // _HOSTS_IN_A_POD)
        topology = Rail(hosts=hosts, rails=_RAILS, pods=pods, spines=_SPINES)
        fabric, memory_gb = generate(topology), None
        if builder == MININET:
            times = _ask_observer(self._observer_lab, fabric)
        else:
            ping = observer.ping_command(fabric)
            times, memory_gb = _netns_cycle(topology, ping, self._observer_lab)
        up_s, first_s, down_s = (end - start for start, end in pairwise(times))
        cycle = Cycle(builder, hosts, len(fabric.links), up_s, first_s, down_s, memory_gb)
        self.results.cycles.append(cycle)


def _netns_cycle(
    topology: Rail, ping: list[str], observer_lab: OwnedLab
) -> tuple[list[float], float]:
    """The four times of a cycle as `testbed lab` runs it, generation included, and its memory."""
    before_gb, times = _used_gb(), [time.monotonic()]
    with opening.open_lab(generate(topology)) as lab:
        times.append(time.monotonic())
        if (done := lab.exec(lab.fabric.hosts[0], ping)).returncode:
            raise MachineError(f"the fabric carried no packet: {done.stdout}")
        times.append(time.monotonic())
        memory_gb = _used_gb() - before_gb
    return times + _ask_observer(observer_lab), memory_gb


def _time_help() -> float:
    began = time.monotonic()
    subprocess.run(python_command("testbed", "--help"), check=True, capture_output=True)
    return time.monotonic() - began


def _ask_observer(observer_lab: OwnedLab, fabric: Fabric | None = None) -> list[float]:
    observer_lab.tell("observer", fabric)
    return list(
        map(float, observer_lab.wait_ready("observer", observer.TIMEOUT_S)["times"].split())
    )


def _used_gb() -> float:
    lines = map(str.split, Path("/proc/meminfo").read_text().splitlines())
    kib = {name.rstrip(":"): int(size) for name, size, *_ in lines}
    files_kib = kib["Buffers"] + kib["Cached"] - kib["Shmem"]
    return (kib["MemTotal"] - kib["MemFree"] - files_kib) * 1024 / 1e9
