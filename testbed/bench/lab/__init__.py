"""`testbed bench lab`: a fabric's whole life on the default backend, beside plain Mininet's."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import median

from testbed.bench import observer
from testbed.bench.figure import Figure
from testbed.dataplane.backends import BackendChoice, selection
from testbed.errors import MachineError
from testbed.fabric.generators import generate
from testbed.fabric.graph import Fabric
from testbed.lab.client import OwnedLab, open_lab
from testbed.live import opening
from testbed.runtime.environment import python_command
from testbed.spec.topology import Rail

OURS, MININET = "netns", "plain Mininet"

_RAILS, _SPINES, _HOSTS_IN_A_POD = 8, 4, 16
_RACED_HOSTS, _MOST_HOSTS = 64, 1024
_ROUND = [(MININET, 64), (OURS, 64), (OURS, 16), (OURS, 160), (OURS, 640), (OURS, _MOST_HOSTS)]
_ROUNDS = 3
_ROUGH_S_PER_HOST = {OURS: 0.04, MININET: 0.6}


@dataclass(frozen=True)
class Cycle:
    builder: str
    hosts: int
    links: int
    up_s: float
    first_packet_s: float
    down_s: float
    """Until the kernel has removed the last namespace."""
    memory_gb: float | None = None
    """How much more of the machine's was in use while it was up, the kernel's included."""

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
                    f"{MININET} over {OURS} at {links[hosts]:,} links, {what}",
                    self._ratio(time_s, (MININET, hosts), (OURS, hosts)),
                    at_least=target if hosts == _RACED_HOSTS else None,
                )
        for hosts in sorted(hosts for hosts in links if 10 * hosts in links):
            for time_s, what in (("whole_s", "whole cycle"), ("up_s", "up")):
                yield Figure(
                    f"{links[10 * hosts]:,} links over {links[hosts]:,}, {what}",
                    self._ratio(time_s, (OURS, 10 * hosts), (OURS, hosts)),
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
            [getattr(c, time_s) for c in self.cycles if (c.builder, c.hosts) == heat]
            for heat in pair
        )
        return median(over) / median(under) if over and under else None


class Bench:
    def __init__(self, *, small: bool = False) -> None:
        """Refuses a machine that cannot run it. `small` only shows that it runs."""
        selection.require(BackendChoice("mininet"))
        if not shutil.which("ping"):
            raise MachineError("the first packet is a ping, so install ping")
        self._heats = [(MININET, 2), (OURS, 2)] if small else _ROUND * _ROUNDS
        self.estimates_s = [1 + hosts * _ROUGH_S_PER_HOST[by] for by, hosts in self._heats]
        self.results = Results()

    def run(self, on_heat: Callable[[str], None] = lambda name: None) -> None:
        """However this ends, `results` has the cycles that finished."""
        self.results.help_s = [_time_help() for _ in range(_ROUNDS)]
        with open_lab(generate(Rail(hosts=2, rails=1, spines=0))) as stand:
            stand.launch("referee", observer.__name__, None)
            for builder, hosts in self._heats:
                on_heat(f"{builder}, {hosts} hosts")
                _ask(stand)
                pods = max(1, hosts // _HOSTS_IN_A_POD)
                topology = Rail(hosts=hosts, rails=_RAILS, pods=pods, spines=_SPINES)
                fabric, memory_gb = generate(topology), None
                if builder == MININET:
                    times = _ask(stand, fabric)
                else:
                    times, memory_gb = _ours(topology, observer.first_packet(fabric), stand)
                up_s, first_s, down_s = (end - start for start, end in pairwise(times))
                cycle = Cycle(builder, hosts, len(fabric.links), up_s, first_s, down_s, memory_gb)
                self.results.cycles.append(cycle)


def _ours(topology: Rail, ping: list[str], stand: OwnedLab) -> tuple[list[float], float]:
    """As `testbed lab` has it, from the topology's few numbers on."""
    before_gb, times = _used_gb(), [time.monotonic()]
    with opening.open_lab(generate(topology)) as lab:
        times.append(time.monotonic())
        if (done := lab.exec(lab.fabric.hosts[0], ping)).returncode:
            raise MachineError(f"the fabric carried no packet: {done.stdout}")
        times.append(time.monotonic())
        memory_gb = _used_gb() - before_gb
    return times + _ask(stand), memory_gb


def _time_help() -> float:
    began = time.monotonic()
    subprocess.run(python_command("testbed", "--help"), check=True, capture_output=True)
    return time.monotonic() - began


def _ask(stand: OwnedLab, fabric: Fabric | None = None) -> list[float]:
    stand.tell("referee", fabric)
    return list(map(float, stand.wait_ready("referee", observer.WITHIN_S)["times"].split()))


def _used_gb() -> float:
    lines = map(str.split, Path("/proc/meminfo").read_text().splitlines())
    kib = {name.rstrip(":"): int(size) for name, size, *_ in lines}
    files_kib = kib["Buffers"] + kib["Cached"] - kib["Shmem"]
    return (kib["MemTotal"] - kib["MemFree"] - files_kib) * 1024 / 1e9
