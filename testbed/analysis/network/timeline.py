"""One trial as stretches of time: what was true of each link, and what each node believed."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from testbed import journal
from testbed.analysis.network.beliefs import LinkStatus, NetworkState
from testbed.analysis.record import Record

State = Literal["dead", "degraded", "ghost", "ghost down", "knows", "cut off", "failed"]
"""Of a link: its truth, and whether it is some node's ghost. Of a node: `knows` if it believes a
link down and is not wrong, and otherwise how it is wrong; or that it has failed."""


class StateSpan(NamedTuple):
    node: str | None
    link: str | None
    state: State
    start_ns: int
    end_ns: int


_What = tuple[str | None, State]


def state_spans(record: Record) -> list[StateSpan]:
    """The spans, by start time. A healthy link that is believed up has none."""
    state = NetworkState({name: (a, b) for name, (a, b, _) in record.trial.links.items()})
    since: dict[str | None, dict[_What, int]] = {}
    found: list[StateSpan] = []

    def now(link: str | None, holding: set[_What], t_ns: int) -> None:
        before = since.pop(link, {})
        for node, state in before.keys() - holding:
            found.append(StateSpan(node, link, state, before[node, state], t_ns))
        if holding:
            since[link] = {what: before.get(what, t_ns) for what in holding}

    for event in record.news:
        if event.t_ns > record.end_ns:
            break
        if isinstance(event, journal.Fault):
            state.on_fault(event)
            now(None, {(node, "failed") for node in state.failed}, event.t_ns)
            for link in filter(None, {*since, *event.links}):
                now(link, set(_holding(state.status(link))), event.t_ns)
        elif isinstance(event, journal.View | journal.Wave) and event.of == "view":
            state.on_news(event)
            now(event.link, set(_holding(state.status(event.link))), event.t_ns)
    for open_link in list(since):
        now(open_link, set(), record.end_ns)
    lasting = (one for one in found if one.end_ns > one.start_ns)
    return sorted(
        lasting, key=lambda one: (one.start_ns, one.link or "", one.node or "", one.state)
    )


def _holding(link: LinkStatus) -> Iterator[_What]:
    ghost: State = "ghost" if link.truth == "dead" else "ghost down"
    if link.truth != "healthy":
        yield None, link.truth
        yield from ((node, "knows") for node in link.believed_down)
    if link.ghosts:
        yield from ((node, ghost) for node in (None, *link.ghosts))
    yield from ((node, "cut off") for node in link.cut_off)
