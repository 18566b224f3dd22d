"""Puts the entries of one or more logs on one clock."""

from collections.abc import Iterator, Sequence
from itertools import islice

from testbed.faults.traces.events import DUPLICATE_WINDOW_NS
from testbed.faults.traces.log import Entry, Log
from testbed.faults.traces.record import LineError, RecordBuilder
from testbed.faults.traces.text import blaming
from testbed.faults.traces.timestamps import MIN_UNIX_TIME_NS
from testbed.faults.traces.unix_time import unix_times
from testbed.spec.units import S

_REBOOT_NS = 60 * S


def entry_times(
    logs: Sequence[Log], year: int | None, builder: RecordBuilder
) -> Iterator[list[int | None]]:
    """For each log, yield the time of each of its entries, or None if that has none."""
    if not _is_dated(logs):
        of_entries_ns = list(_by_uptime(logs[0].entries, builder))
        builder.dated = next(filter(None, of_entries_ns), 0) > MIN_UNIX_TIME_NS
        yield of_entries_ns
        return
    stamps = [[(entry[1], entry[2]) for entry in log.entries if entry[2]] for log in logs]
    times_ns = unix_times(stamps, year, builder)
    for log, of_log in zip(logs, stamps, strict=True):
        with blaming(log.name):
            if log.first_undated:
                raise log.first_undated
            of_entries_ns = list(_by_calendar(log.entries, islice(times_ns, len(of_log))))
        yield of_entries_ns


def _is_dated(logs: Sequence[Log]) -> bool:
    """Whether to go by dates. Times since boot serve only in one log whose events have no date."""
    entries = logs[0].entries
    if logs[1:] or not logs[0].first_undated:
        return bool(logs[1:]) or any(entry[2] for entry in entries)
    return any(entry[2] and entry[4] for entry in entries)


def _by_calendar(entries: list[Entry], times_ns: Iterator[int | None]) -> Iterator[int | None]:
    boots_ns: dict[str, int] = {}
    for line, node, stamp, uptime_ns, message in entries:
        t_ns = next(times_ns) if stamp else None
        if t_ns is None:
            if stamp and message:
                raise LineError(line, "there is no such date as this line's; check `year`")
        elif uptime_ns is not None and message:
            # The kernel's own count is finer than syslog's, but drifts, and starts anew.
            boot_ns = t_ns - uptime_ns
            if abs(boots_ns.setdefault(node, boot_ns) - boot_ns) > DUPLICATE_WINDOW_NS:
                boots_ns[node] = boot_ns
            t_ns = boots_ns[node] + uptime_ns
        yield t_ns


def _by_uptime(entries: list[Entry], builder: RecordBuilder) -> Iterator[int | None]:
    clocks_ns: dict[str, tuple[int, int]] = {}
    for line, node, _, now_ns, message in entries:
        if now_ns is None or message is None:
            yield now_ns
            continue
        boot_ns, before_ns = clocks_ns.get(node, (0, 0))
        if now_ns + _REBOOT_NS < before_ns / 2:
            boot_ns += before_ns
            builder.assumptions.append(f"line {line} follows a restart, which took no time")
        clocks_ns[node] = boot_ns, now_ns
        yield boot_ns + now_ns
