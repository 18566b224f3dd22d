"""Part of a table's row. A value that did not occur is simply not set, so it is never 0."""

from dataclasses import dataclass, field


@dataclass
class Row:
    values: dict[str, object] = field(default_factory=dict)
    censored: list[str] = field(default_factory=list)
    """The columns that the trial's end or the job's death cut short: they are lower bounds."""

    def set(self, column: str, value: object, censored: bool = False) -> None:
        self.values[column] = value
        if censored:
            self.censored.append(column)

    def milliseconds(self, column: str, ns: float, censored: bool = False) -> None:
        self.set(column, round(ns / 1e6, 3), censored)

    def seconds(self, column: str, ns: float, censored: bool = False) -> None:
        self.set(column, round(ns / 1e9, 6), censored)

    def __or__(self, other: "Row") -> "Row":
        return Row(self.values | other.values, self.censored + other.censored)
