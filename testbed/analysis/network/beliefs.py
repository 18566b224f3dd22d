"""Replays a journal, setting each link's truth beside what every node believed about it.

A link's truth is the union of its faults. A belief counts only while its holder has not failed,
and is an end of the link or has a working path to a live end. A degraded link is neither dead
nor healthy, so no belief about it is wrong.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Literal

from testbed import journal
from testbed.analysis.network.islands import Islands
from testbed.analysis.record import Record
from testbed.analysis.spans import Spans


@dataclass
class LinkHistory:
    """For one link, the times at which each of these conditions held."""

    dead: Spans = field(default_factory=Spans)
    degraded: Spans = field(default_factory=Spans)
    watched: Spans = field(default_factory=Spans)
    """The link had a live end."""
    suspected: Spans = field(default_factory=Spans)
    """Some live end said down."""
    agreed: Spans = field(default_factory=Spans)
    """Every live end said down."""
    converged: Spans = field(default_factory=Spans)
    """Every node whose belief counts believed it down."""
    ghost_up: Spans = field(default_factory=Spans)
    ghost_down: Spans = field(default_factory=Spans)
    split: Spans = field(default_factory=Spans)
    partitioned: Spans = field(default_factory=Spans)
    """A live node was wrong about it, and had no way to know."""
    down_verdicts_ns: list[int] = field(default_factory=list)
    reroutes_ns: list[int] = field(default_factory=list)


_SPANS = [one.name for one in fields(LinkHistory) if one.type is Spans]
_NOBODY: set[str] = set()


def replay(record: Record) -> dict[str, LinkHistory]:
    """The history of each link that anything happened to."""
    state = NetworkState({name: (a, b) for name, (a, b, _) in record.trial.links.items()})
    for event in record.news:
        if event.t_ns > record.end_ns:
            break
        if isinstance(event, journal.Fault):
            state.on_fault(event)
        elif isinstance(event, journal.LinkNews | journal.Wave):
            state.on_news(event)
    return dict(state.histories)


@dataclass(frozen=True)
class LinkStatus:
    """One link at one moment. Nodes that have failed hold no belief."""

    truth: Literal["healthy", "degraded", "dead"]
    believed_up: list[str]
    believed_down: list[str]
    ghosts: list[str]
    """The nodes that are wrong about it, and could know better."""
    cut_off: list[str]
    """The nodes that are wrong about it, and are cut off from both its ends."""


class NetworkState:
    """The true state of every link, and every node's belief, as the journal is replayed."""

    def __init__(self, ends: dict[str, tuple[str, str]]) -> None:
        self.histories: dict[str, LinkHistory] = defaultdict(LinkHistory)
        self._ends = ends
        self._nodes = dict.fromkeys(node for pair in ends.values() for node in pair)
        self._faults = {"dead": Counter[str](), "degraded": Counter[str]()}
        self._failures: Counter[str] = Counter()
        self._says_down: dict[str, set[str]] = defaultdict(set)
        self._believes_down: dict[str, set[str]] = defaultdict(set)
        self._unsettled: set[str] = set()
        self._judged: dict[str, tuple[bool, ...]] = defaultdict(lambda: (False,) * len(_SPANS))
        self._islands_of = Islands(ends)
        self._islands = lru_cache(maxsize=256)(self._search)
        self._find_islands()

    def on_fault(self, fault: journal.Fault) -> None:
        if fault.effect == "stress":
            return
        change = 1 if fault.phase == "start" else -1
        self._faults[fault.effect].update(dict.fromkeys(fault.links, change))
        if fault.effect == "dead":
            self._failures.update(dict.fromkeys(fault.nodes, change))
            self._find_islands()
        for link in self._unsettled | set(fault.links):
            self._judge(link, fault.t_ns)

    def on_news(self, news: journal.LinkNews | journal.Wave) -> None:
        down, history, of, nodes = (
            news.state == "down",
            self.histories[news.link],
            news.of,
            news.nodes,
        )
        if of == "route":
            if down and not self._live.isdisjoint(nodes):
                history.reroutes_ns.append(news.t_ns)
            return
        holders = (self._says_down if of == "verdict" else self._believes_down)[news.link]
        (holders.update if down else holders.difference_update)(nodes)
        if of == "verdict" and down and nodes[0] in self._live:
            history.down_verdicts_ns.append(news.t_ns)
        self._judge(news.link, news.t_ns)

    @property
    def failed(self) -> list[str]:
        return [node for node in self._nodes if node not in self._live]

    def is_notable(self, link: str) -> bool:
        """Whether the link is unhealthy, or some node believes it down."""
        return link in self._unsettled or bool(self._faults["degraded"][link])

    def status(self, link: str) -> LinkStatus:
        dead, degraded = self._faults["dead"][link], self._faults["degraded"][link]
        wrong, counted = self._wrong(link), self._counted(link)
        down = self._believes_down[link] & self._live
        groups = (self._live - down, down, wrong & counted, wrong - counted)
        return LinkStatus(
            "dead" if dead else "degraded" if degraded else "healthy",
            *([node for node in self._nodes if node in group] for group in groups),
        )

    def _wrong(self, link: str) -> set[str]:
        if self._faults["dead"][link]:
            return self._live - self._believes_down[link]
        return set() if self._faults["degraded"][link] else self._live & self._believes_down[link]

    def _counted(self, link: str) -> set[str]:
        near, far = (self._island.get(end, _NOBODY) for end in self._ends[link])
        return near if near is far else near | far

    def _find_islands(self) -> None:
        self._live = {node for node in self._nodes if not self._failures[node]}
        self._island = self._islands(frozenset(+self._faults["dead"]), frozenset(+self._failures))

    def _search(self, dead: frozenset[str], failed: frozenset[str]) -> dict[str, set[str]]:
        """Which live nodes can still reach each other. Hosts count: they relay link state."""
        return self._islands_of.without(dead, failed)

    def _judge(self, link: str, t_ns: int) -> None:
        dead, degraded = bool(self._faults["dead"][link]), bool(self._faults["degraded"][link])
        ends = self._live.intersection(self._ends[link])
        says_down, believes_down = self._says_down[link] & ends, self._believes_down[link]
        wrong, counted = self._wrong(link), self._counted(link)
        ghost = not wrong.isdisjoint(counted)
        holding = (
            dead,
            degraded,
            bool(ends),  # watched
            bool(says_down),  # suspected
            bool(ends) and says_down == ends,  # agreed
            bool(ends) and counted <= believes_down,  # converged
            ghost and dead,
            ghost and not dead,
            len(ends) == 2 and len(says_down) == 1 and (dead or not degraded),  # split
            not wrong <= counted,  # partitioned
        )
        if holding != (before := self._judged[link]):
            self._judged[link] = holding
            for name, holds, held in zip(_SPANS, holding, before, strict=True):
                if holds != held:
                    getattr(self.histories[link], name).mark(t_ns, holds)
        troubled = dead or self._says_down[link] or believes_down
        (self._unsettled.add if troubled else self._unsettled.discard)(link)
