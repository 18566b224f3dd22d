"""What every benchmark is made of: a list of runs, which fill in results, which give figures."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar


@dataclass(frozen=True)
class Figure:
    """A measured number, and its target if it has one."""

    what: str
    value: float | None
    """None if a measurement that it needs is unreliable."""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool | None:
        """Whether the target is met, or None without a value or a target."""
        if self.value is None:
            return None
        if self.at_least is not None:
            return bool(self.value >= self.at_least)
        return None if self.at_most is None else bool(self.value <= self.at_most)


class Results(Protocol):
    """A dataclass of raw measurements, whose fields are what `--json` prints."""

    def figures(self) -> Iterator[Figure]: ...


class Run(NamedTuple):
    """One item of a benchmark's progress, such as a trial."""

    name: str
    estimate_s: float
    measure: Callable[[], None]
    """Takes the measurement, and adds it to the benchmark's results."""


R = TypeVar("R", bound=Results)


class Benchmark(Generic[R]):
    """A subclass plans its runs when it is made. With `small`, they only show that it works."""

    def __init__(self, results: R, runs: list[Run]) -> None:
        self.results, self.runs = results, runs

    def set_up(self) -> AbstractContextManager[object]:
        """Whatever must be held while the runs go on."""
        return nullcontext()

    def run(self, on_run: Callable[[str], None]) -> None:
        """Carry out the runs in order. However this ends, `results` has those that finished."""
        with self.set_up():
            for run in self.runs:
                on_run(run.name)
                run.measure()
