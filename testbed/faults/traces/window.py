"""Narrows a record to a time range or to some causes, without shifting its times."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from testbed.errors import FieldError, InputError, at_field, did_you_mean, quote
from testbed.faults.traces.record import FaultRecord, Outage, RecordBuilder
from testbed.faults.traces.timestamps import EPOCH, parse_timestamp
from testbed.faults.traces.unix_time import unix_times
from testbed.spec.units import TIME, US


def select(
    record: FaultRecord,
    since: str | None = None,
    until: str | None = None,
    causes: Sequence[str] = (),
) -> FaultRecord:
    """Filter a record. `since` and `until` are dates, or times after its first fault."""
    if since is None and until is None and not causes:
        return record
    with at_field("since"):
        begins_ns = record.begins_ns if since is None else parse_record_time_ns(since, record)
    with at_field("until"):
        ends_ns = record.ends_ns + 1 if until is None else parse_record_time_ns(until, record)
    if since is not None and until is not None and ends_ns <= begins_ns:
        raise FieldError(f"{quote(until)} is not later than {quote(since)}", "until")
    record = between(record, begins_ns, ends_ns)
    if not causes:
        return record
    known = {label for fault in record.faults for label in (fault.cause, fault.category) if label}
    wanted: set[str] = set()
    for word in causes:
        if not (found := {label for label in known if word.casefold() in label.casefold()}):
            hint = did_you_mean(word, sorted(known)) if known else "this record gives none"
            raise FieldError(f"no cause has {quote(word)} in it; {hint}", "causes")
        wanted |= found
    faults = (fault for fault in record.faults if wanted & {fault.cause, fault.category})
    return replace(record, faults=tuple(faults))


def between(record: FaultRecord, begins_ns: int, ends_ns: int) -> FaultRecord:
    """The part of the record whose faults begin at or after `begins_ns` and before `ends_ns`."""

    def within(outages: Sequence[Outage]) -> tuple[Outage, ...]:
        return tuple(outage for outage in outages if begins_ns <= outage.start_ns < ends_ns)

    first_ns = min(max(begins_ns, record.begins_ns), record.ends_ns)
    return replace(
        record,
        faults=within(record.faults),
        admin_downs=within(record.admin_downs),
        begins_ns=first_ns,
        ends_ns=max(first_ns, min(ends_ns, record.ends_ns)),
    )


def date_of(t_ns: int, record: FaultRecord) -> datetime | None:
    if record.epoch_ns is None:
        return None
    utc = EPOCH.replace(tzinfo=UTC) + timedelta(microseconds=(record.epoch_ns + t_ns) // US)
    return utc.astimezone(record.zone)


def parse_record_time_ns(text: str, record: FaultRecord) -> int:
    """Parse a date, or a time after the first fault, into a time on the record's clock."""
    if not (stamp := parse_timestamp(text)):
        try:
            return round(TIME.parse(text))
        except ValueError:
            hint = "write it like 2025-03-04 10:00, Mar 4 10:00, or 36h after the first fault"
            raise InputError(f"{quote(text)} is not a time; {hint}") from None
    if record.epoch_ns is None or (first := date_of(record.begins_ns, record)) is None:
        raise InputError("this record has no dates, so give a time after its first fault, as 36h")
    years = (
        [stamp.year] if stamp.year and record.has_year else range(first.year - 1, first.year + 2)
    )
    stamps = [(str(year), stamp._replace(year=year)) for year in years]
    times_ns = unix_times([stamps], None, RecordBuilder(zone=record.zone))
    if not (candidates_ns := [t_ns - record.epoch_ns for t_ns in times_ns if t_ns is not None]):
        raise InputError(f"there is no such date as {quote(text)}")
    return min(candidates_ns, key=lambda t_ns: max(record.begins_ns - t_ns, t_ns - record.ends_ns))
