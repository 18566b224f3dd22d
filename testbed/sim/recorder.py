"""A simulated trial's journal. It joins runs of equal steps, and news that many nodes share."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

from testbed import journal

_MOST_SINGLE_LINES = 16


@dataclass(slots=True)
class _News:
    t_ns: int
    of: Literal["view", "route"]
    link: str
    state: journal.State
    nodes: list[str]


@dataclass(slots=True)
class _Run:
    step: int
    start_ns: int
    length_ns: int
    count: int


class Recorder:
    def __init__(self, *, joins_steps: bool) -> None:
        self._events: list[journal.Event] = []
        self._joins_steps = joins_steps
        self._news: _News | None = None
        self._runs: dict[str, _Run] = {}

    def write(self, event: journal.Event) -> None:
        self._flush_news()
        if isinstance(event, journal.Job):
            self._flush_run(event.job)
        self._events.append(event)

    def news(
        self, of: Literal["view", "route"], t_ns: int, node: str, link: str, state: journal.State
    ) -> None:
        last = self._news
        if last and (last.t_ns, last.of, last.link, last.state) == (t_ns, of, link, state):
            last.nodes.append(node)
        else:
            self._flush_news()
            self._news = _News(t_ns, of, link, state, [node])

    def steps(self, job: str, step: int, start_ns: int, length_ns: int, count: int = 1) -> None:
        if (run := self._runs.get(job)) and run.length_ns == length_ns and self._joins_steps:
            run.count += count
        else:
            self._flush_run(job)
            self._runs[job] = _Run(step, start_ns, length_ns, count)

    def equal_steps(self, job: str) -> int:
        """How many of the job's latest steps were of one length."""
        return run.count if (run := self._runs.get(job)) else 0

    def events(self) -> list[journal.Event]:
        self._flush_news()
        for job in list(self._runs):
            self._flush_run(job)
        # A run of steps is written when it is broken, so a tie is settled by kind.
        steps_first = sorted(self._events, key=lambda event: type(event) is not journal.Steps)
        return sorted(steps_first, key=attrgetter("t_ns"))

    def _flush_news(self) -> None:
        news, self._news = self._news, None
        if news and len(news.nodes) > _MOST_SINGLE_LINES:
            self._events.append(journal.Wave(news.t_ns, news.of, news.nodes, news.link, news.state))
        elif news:
            kind = journal.View if news.of == "view" else journal.Route
            self._events += (kind(news.t_ns, node, news.link, news.state) for node in news.nodes)

    def _flush_run(self, job: str) -> None:
        if run := self._runs.pop(job, None):
            end_ns = run.start_ns + run.count * run.length_ns
            self._events.append(journal.Steps(end_ns, job, run.step, run.start_ns, run.count))
