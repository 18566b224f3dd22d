"""Parses the times and durations in a CSV's cells. An ambiguous value is refused."""

import re
from collections.abc import Iterable
from decimal import Decimal

from testbed.errors import InputError, quote
from testbed.faults.traces.csv_columns import Column
from testbed.faults.traces.timestamps import (
    MIN_UNIX_TIME_NS,
    MONTHS,
    Timestamp,
    nanoseconds,
    parse_timestamp,
)
from testbed.spec.units import MS, TIME, US, S

_NUMBER = re.compile(r"\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([eE][-+]?\d\d?)?", re.ASCII)
_HOURS_MINUTES_SECONDS = re.compile(r"(\d{1,5}):([0-5]\d):([0-5]\d)(?:[.,](\d{1,9}))?", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/. ])(\d\d?|[A-Za-z]{3,9})\2(\d{4}),?", re.ASCII)
_SPREADSHEET_DAYS = (36_526, 55_153)  # the years 2000 to 2050, as a spreadsheet counts
_LONGEST_NS = 7 * 10**18  # into the 22nd century


class CellParser:
    def __init__(self, times: Iterable[str], *, decimal_comma: bool) -> None:
        """`times` is every time in the table, since any one may show whether days come first."""
        self._decimal_comma = decimal_comma
        dates = (match for text in times if (match := _YEAR_LAST.match(text)))
        pairs = {(int(date[1]), int(date[3])) for date in dates if date[3].isdigit()}
        self._day_first = any(first > 12 for first, _ in pairs)
        self._month_first = any(second > 12 for _, second in pairs)

    def duration_ns(self, text: str, column: Column) -> int:
        """Parse a duration. A bare number is in seconds, unless the column's title has a unit."""
        if (number := self._number(text)) is not None:
            duration_ns = round(number * (column.unit_ns or S))
        elif match := _HOURS_MINUTES_SECONDS.fullmatch(text):
            seconds = int(match[1]) * 3600 + int(match[2]) * 60 + int(match[3])
            duration_ns = nanoseconds(seconds, match[4])
        else:
            try:
                duration_ns = round(
                    TIME.parse(text.replace(",", ".") if self._decimal_comma else text)
                )
            except ValueError as error:
                raise InputError(str(error)) from None
        if duration_ns > _LONGEST_NS:
            raise InputError(f"{quote(text)} is centuries; check its unit")
        return duration_ns

    def time(self, text: str, column: Column) -> Timestamp | int:
        """Parse a time: a calendar date gives a `Timestamp`, and a number gives nanoseconds."""
        if (number := self._number(text)) is None:
            if stamp := parse_timestamp(self._year_first(text)):
                return stamp
            try:
                return self.duration_ns(text, column)
            except InputError:
                hint = "write it like 2025-03-04 10:00:00.250, or in seconds"
                raise InputError(f"{quote(text)} is not a time; {hint}") from None
        if column.unit_ns is None:
            if _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1] and number % Decimal("0.001"):
                hint = f"format it as a date, or call the column {quote(column.title + '_s')}"
                raise InputError(f"{quote(text)} may be a spreadsheet's date, or seconds; {hint}")
            # A Unix time shows its unit by its size.
            unit_ns = next((unit for unit in (1, US, MS) if number * unit >= MIN_UNIX_TIME_NS), S)
            column = column._replace(unit_ns=unit_ns)
        return self.duration_ns(text, column)

    def _number(self, text: str) -> Decimal | None:
        text = text.replace(",", ".") if self._decimal_comma else text
        return Decimal(text) if _NUMBER.fullmatch(text) else None

    def _year_first(self, text: str) -> str:
        """Rewrite a date that ends with its year as YYYY-MM-DD."""
        if not (match := _YEAR_LAST.match(text)):
            return text
        day, separator, month, year = match.groups()
        if month[:3].lower() in MONTHS:
            month = str(MONTHS.index(month[:3].lower()) + 1)
        elif separator != "." and day != month and self._day_first == self._month_first:
            raise InputError(f"{quote(text)} may have its day or its month first; write YYYY-MM-DD")
        elif separator != "." and self._month_first:
            day, month = month, day
        return f"{year}-{month}-{day}{text[match.end() :]}"
