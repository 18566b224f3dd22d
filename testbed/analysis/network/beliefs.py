"""Replays a journal, setting each link's truth beside what every node believed about it.

A link's truth is the union of its faults. A belief counts only while its holder has not failed,
and is an end of the link or has a working path to a live end. A degraded link is neither dead
nor healthy, so no belief about it is wrong.
"""

from collections import defaultdict
from dataclasses import dataclass, field, fields
from itertools import compress
from operator import ne

from testbed import journal
from testbed.analysis.network.truth import Health, Holders, Truth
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
    """Its route changes, except those of a node that was catching up after being away."""


_SPANS = [one.name for one in fields(LinkHistory) if one.type is Spans]
_NEWS = (journal.LinkNews, journal.Wave)


def replay(record: Record) -> dict[str, LinkHistory]:
    """The history of each link that anything happened to."""
    state = NetworkState({name: (a, b) for name, (a, b, _) in record.trial.links.items()})
    for event in record.news:
        if event.t_ns > record.end_ns:
            break
        if isinstance(event, _NEWS):
            state.on_news(event)
        elif isinstance(event, journal.Fault):
            state.on_fault(event)
        elif isinstance(event, Holders):
            state.on_holders(event)
    return dict(state.histories)


@dataclass(frozen=True)
class LinkStatus:
    """One link at one moment. Nodes that have failed hold no belief."""

    truth: Health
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
        self._truth = Truth(ends)
        self._says_down: dict[str, set[str]] = defaultdict(set)
        self._believes_down: dict[str, set[str]] = defaultdict(set)
        self._unsettled: set[str] = set()
        self._were_away: dict[str, set[str]] = defaultdict(set)
        """By link, the nodes that have been failed or cut off since its outage began."""
        self._judged: dict[str, tuple[bool, ...]] = defaultdict(lambda: (False,) * len(_SPANS))

    def on_fault(self, fault: journal.Fault) -> None:
        if fault.effect == "stress":
            return
        for link in fault.links if fault.phase == "start" else ():
            if not self._truth.is_dead(link):
                self._were_away.pop(link, None)
        self._truth.on_fault(fault)
        failed = self._truth.failed
        for link in self._unsettled.union(fault.links):
            if (cut_off := self._truth[link].cut_off) or failed:
                self._were_away[link].update(cut_off, failed)
            self._judge(link, fault.t_ns)

    def on_holders(self, holders: Holders) -> None:
        self._truth.on_holders(holders)
        self._judge(holders.link, holders.t_ns)

    def on_news(self, news: journal.LinkNews | journal.Wave) -> None:
        link, down = news.link, news.state == "down"
        history = self.histories[link]
        if isinstance(news, journal.LinkNews):
            of, nodes = news.type, [news.node]
        else:
            of, nodes = news.of, news.nodes
        if of == "route":
            away, live = self._were_away.get(link, ()), self._truth.live
            if down and any(node in live and node not in away for node in nodes):
                history.reroutes_ns.append(news.t_ns)
            return
        holders = (self._says_down if of == "verdict" else self._believes_down)[link]
        if down:
            holders.update(nodes)
            if of == "verdict" and nodes[0] in self._truth.live:
                history.down_verdicts_ns.append(news.t_ns)
        else:
            holders.difference_update(nodes)
        self._judge(link, news.t_ns)

    @property
    def failed(self) -> list[str]:
        return self._truth.failed

    def is_notable(self, link: str) -> bool:
        """Whether the link is unhealthy, or some node believes it down."""
        return link in self._unsettled or self._truth[link].degraded

    def status(self, link: str) -> LinkStatus:
        truth = self._truth[link]
        live = truth.informed | truth.cut_off
        down = self._believes_down[link] & live
        wrong = live - down if truth.dead else set() if truth.degraded else down
        groups = (live - down, down, wrong & truth.informed, wrong & truth.cut_off)
        return LinkStatus(
            truth.health,
            *([node for node in self._truth.nodes if node in group] for group in groups),
        )

    def _judge(self, link: str, t_ns: int) -> None:
        truth = self._truth[link]
        dead, degraded, ends = truth.dead, truth.degraded, len(truth.live_ends)
        says_down, believes_down = self._says_down[link], self._believes_down[link]
        saying = len(says_down & truth.live_ends)
        ghost = truth.misleads(truth.informed, believes_down)
        holding = (
            dead,
            degraded,
            ends > 0,  # watched
            saying > 0,  # suspected
            saying == ends > 0,  # agreed
            len(truth.informed) > 0 and truth.informed <= believes_down,  # converged
            ghost and dead,
            ghost and not dead,
            ends == 2 and saying == 1 and (dead or not degraded),  # split
            truth.misleads(truth.cut_off, believes_down) if truth.cut_off else False,  # partitioned
        )
        if holding != (before := self._judged[link]):
            self._judged[link], history = holding, self.histories[link]
            for name, holds in compress(
                zip(_SPANS, holding, strict=True), map(ne, holding, before)
            ):
                getattr(history, name).mark(t_ns, holds)
        if dead or says_down or believes_down:
            self._unsettled.add(link)
        else:
            self._unsettled.discard(link)
