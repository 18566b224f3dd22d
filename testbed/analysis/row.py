"""Part of one row of a results table. A value that did not occur is left unset, never set to 0."""

from collections.abc import Mapping
from typing import Any, Generic, Self, TypeVar

from testbed.columns import Column, FaultColumn, TrialColumn

C = TypeVar("C", bound=Column)


class Row(Generic[C]):
    def __init__(self, values: Mapping[C, object] | None = None) -> None:
        self.values: dict[str, Any] = {}
        """By column name."""
        self.censored: list[str] = []
        """The columns that are only lower bounds."""
        if values:
            for column, value in values.items():
                self.set(column, value)

    def set(self, column: C, value: Any, censored: bool = False) -> None:
        """Store a value that is in the column's unit, rounded as that unit says."""
        if value is not None and (decimals := column.unit.decimals) is not None:
            value = round(value, decimals)
        self.values[column.name] = value
        if censored:
            self.censored.append(column.name)

    def set_ns(self, column: C, ns: float, censored: bool = False) -> None:
        """Store a time that is in nanoseconds."""
        self.set(column, column.from_ns(ns), censored)

    def set_parts(self, start_ns: int, ends_ns: Mapping[C, int]) -> None:
        """Store the consecutive parts of a time, each given by its end.

        The ends are rounded, and not the lengths, so that the parts add up to the stored whole.
        """
        earlier_ns = 0
        for column, end_ns in ends_ns.items():
            elapsed_ns = end_ns - start_ns
            self.set(column, column.from_ns(elapsed_ns) - column.from_ns(earlier_ns))
            earlier_ns = elapsed_ns

    def censor(self, *columns: C) -> None:
        """Mark these columns as lower bounds. That holds too for what an empty one counts as."""
        names = (column.name for column in columns)
        self.censored = list(dict.fromkeys([*self.censored, *names]))

    def __getitem__(self, column: C) -> Any:
        return self.values[column.name]

    def __contains__(self, column: C) -> bool:
        return column.name in self.values

    def __or__(self, other: "Row[C]") -> Self:
        merged = type(self)()
        merged.values, merged.censored = self.values | other.values, self.censored + other.censored
        return merged


class FaultRow(Row[FaultColumn]):
    """A class, since an alias of a generic one takes several times as long to call."""


class TrialRow(Row[TrialColumn]):
    pass
