"""A record with one fault for each event, and an account of what was merged and by what rule."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from operator import attrgetter

from testbed.faults.traces.coincidence import OTHER_END
from testbed.faults.traces.events import DUPLICATE_WINDOW_NS
from testbed.faults.traces.mapping import NameResolver
from testbed.faults.traces.names import is_nic
from testbed.faults.traces.nic_functions import SAME_PORT, SAME_PORT_BY_TIME
from testbed.faults.traces.record import FaultRecord
from testbed.faults.traces.silent import NO_TIMEOUT, SAME_SILENT_FAULT
from testbed.faults.traces.window import select
from testbed.spec.units import MS, TIME, S
from testbed.text.durations import format_seconds
from testbed.text.wording import counted, first_few

CABLED_END = "a down that the other end of its cable also reported"

_RULES = {
    "cabling": CABLED_END,
    "coincidence": OTHER_END,
    "nic_name": SAME_PORT,
    "nic_coincidence": SAME_PORT_BY_TIME,
    "session": SAME_SILENT_FAULT,
}
_MOST_LISTED = 3
_SAME_LENGTH_NS = 50 * MS
_FEWEST_ECHOES = 3


@dataclass(frozen=True)
class MergedRecord:
    record: FaultRecord
    resolver: NameResolver | None
    """If there was a fabric, `resolver.port_of` gives the link of a fault or of a session."""
    doubtful_lines: Set[int]
    skews_ns: Mapping[tuple[str, str], int]
    """For two devices whose clocks differ, how far the second is ahead of the first."""
    other_networks: Mapping[int, str]
    """The network of each fault that the cabling puts outside the back end, by its line."""

    def select(self, since: str | None, until: str | None, causes: Sequence[str]) -> "MergedRecord":
        """Part of the record. Selecting after merging keeps an edge from splitting an event."""
        return replace(self, record=select(self.record, since, until, causes))

    @cached_property
    def merged_by(self) -> dict[str, int]:
        """How many reports each rule merged into the faults."""
        lines = set(chain.from_iterable(map(attrgetter("also_on"), self.record.faults)))
        unused = self.record.unused
        return {rule: len(lines.intersection(unused.get(why, ()))) for rule, why in _RULES.items()}

    @property
    def merged(self) -> int:
        """The reports that were merged as a link's other end."""
        return self.merged_by["cabling"] + self.merged_by["coincidence"]

    @cached_property
    def doubtful(self) -> int:
        """The faults that coincide with too many others to be paired."""
        lines = map(attrgetter("line"), self.record.faults if self.doubtful_lines else ())
        return sum(map(self.doubtful_lines.__contains__, lines))

    @cached_property
    def uncabled(self) -> list[str]:
        """The faults' ports that the cabling does not have."""
        if (resolver := self.resolver) is None:
            return []
        ports = {(it.node, it.port, it.peer_node): None for it in self.record.faults if it.port}
        return list(dict.fromkeys(f"{it[0]}:{it[1]}" for it in ports if not resolver.cable(*it)))

    def notes(self) -> Iterator[str]:
        """What was merged and assumed, as clauses without a capital or a full stop."""
        yield from self.guesses()
        by = self.merged_by
        if count := by["cabling"]:
            yield f"the cabling merged {counted(count, 'report')} with the other end's"
        if count := by["nic_name"]:
            yield f"a PCI address or a name merged {counted(count, 'report')} with the same port's"
        if count := by["session"]:
            yield (
                f"peers' names and addresses, any cabling, or else coincidence merged "
                f"{counted(count, 'report')} of a session with another of the same link"
            )
        if self.uncabled:
            yield (
                f"the cabling lacks {counted(len(self.uncabled), 'port')}, which only coincidence "
                f"can merge: {first_few(self.uncabled, _MOST_LISTED, ', ')}"
            )
        yield from self._of_lengths()

    def guesses(self) -> Iterator[str]:
        """The notes about what was judged from times alone."""
        if count := self.merged_by["coincidence"]:
            yield (
                f"{2 * count:,} reports are merged in pairs into {count:,} by coincidence, as the "
                "two ends of a link: ports of two devices went down, and came up, within "
                f"{TIME.show(DUPLICATE_WINDOW_NS)} of each other and for a like time"
            )
        if count := self.merged_by["nic_coincidence"]:
            yield (
                f"coincidence merged {counted(count, 'report')} of an RDMA device or a virtual "
                "function with a port of the same host"
            )
        if self.doubtful:
            yield (
                f"{self.doubtful:,} of the reports came when three or more ports went down "
                "together and could not be paired, so a link among them may count twice"
            )
        if echoes := self._echoes():
            yield (
                f"{echoes[0]:,} flaps each follow a like one on another device by "
                f"{format_seconds(echoes[1])}; if clocks differ, each counts twice until "
                "the cabling is given"
            )
        if skews := [
            f"{far} is {format_seconds(abs(ns) / S)} {'ahead of' if ns > 0 else 'behind'} {near}"
            for (near, far), ns in self.skews_ns.items()
        ]:
            yield f"like flaps show that clocks differ: {first_few(skews, _MOST_LISTED, ', ')}"

    def _echoes(self) -> tuple[int, int] | None:
        """How many unmerged flaps repeat the last after the same number of seconds, and that."""
        if self.resolver:
            return None
        alone = (it for it in self.record.faults if it.port and it.duration_ns and not it.also_on)
        delays_s = Counter(
            round((b.start_ns - a.start_ns) / S)
            for a, b in pairwise(alone)
            if abs((a.duration_ns or 0) - (b.duration_ns or 0)) <= _SAME_LENGTH_NS
            and is_nic(a.port or "") != is_nic(b.port or "")
        )
        for delay_s, count in delays_s.most_common(1):
            if (
                count >= max(_FEWEST_ECHOES, delays_s.total() / 4)
                and delay_s * S >= DUPLICATE_WINDOW_NS
            ):
                return count, delay_s
        return None

    def _of_lengths(self) -> Iterator[str]:
        kinds = Counter(map(attrgetter("seen_by", "ended_by"), self.record.faults))
        if bounded := kinds["carrier", "bfd"] + kinds["carrier", "bgp"]:
            yield (
                f"with no up logged, {counted(bounded, 'fault')} ended when a session came back, "
                "which is later than the link did"
            )
        if silent := sum(count for (seen_by, _), count in kinds.items() if seen_by != "carrier"):
            yield (
                f"{counted(silent, 'fault')} kept carrier, as far as the record shows; such a "
                "fault is timed by its sessions, which go down and come back after the link does"
            )
        if lines := self.record.unused.get(NO_TIMEOUT):
            yield (
                f"{counted(len(lines), 'session down')} gave no timeout and no loss of carrier, "
                "and so no fault; the peer's log may show one"
            )
