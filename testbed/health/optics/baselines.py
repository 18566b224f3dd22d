"""Stores each module's readings in SQLite, by serial and lane. Rows are only ever added.

Lanes are stored from 0, so that a module can be followed from one tool's output to another's.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from testbed.errors import InputError, printable
from testbed.health.optics.day_one import drift_lanes, usable_drift_lanes
from testbed.health.optics.reading import BY_LANE, Reading
from testbed.health.optics.rules import RECENT

APPLICATION_ID, FORMAT = int.from_bytes(b"FTop"), 1

_PER_MODULE = (
    "temperature_c",
    "voltage_v",
    "link_ber",
    "effective_ber",
    "recoveries",
    "uncorrectables",
    "flaps",
    "speed_bps",
    "width",
)
_SCHEMA = (
    """CREATE TABLE readings (
        id INTEGER PRIMARY KEY, serial TEXT NOT NULL, is_day_one INTEGER NOT NULL,
        stored_at TEXT NOT NULL, file TEXT NOT NULL, verdict TEXT NOT NULL, port TEXT NOT NULL,
        part TEXT, format TEXT, first_lane INTEGER NOT NULL)""",
    "CREATE INDEX by_serial ON readings (serial, id)",
    """CREATE TABLE measurements (
        reading INTEGER NOT NULL REFERENCES readings, quantity TEXT NOT NULL, lane INTEGER,
        value NOT NULL)""",
    "CREATE INDEX by_reading ON measurements (reading)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
_MAGIC = b"SQLite format 3\0"
_WAIT_S = 30

Measurement = tuple[str, int | None, float]


class StoredReading(NamedTuple):
    reading: Reading
    is_day_one: bool
    stored_at: str
    file: str
    verdict: str


def measurements(reading: Reading) -> set[Measurement]:
    single = {
        (name, None, value) for name in _PER_MODULE if (value := getattr(reading, name)) is not None
    }
    return single | {
        (name, lane - reading.first_lane, value)
        for name in BY_LANE
        for lane, value in getattr(reading, name).items()
    }


class Baselines:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def serials(self) -> list[str]:
        rows = self._database.execute("SELECT DISTINCT serial FROM readings ORDER BY serial")
        return [str(serial) for (serial,) in rows]

    def entries(self, serial: str) -> list[StoredReading]:
        """Every stored reading of a module, oldest first."""
        return [self._entry(row) for row in self._rows(serial)]

    def history(self, reading: Reading) -> list[Reading]:
        """The readings that the rules need: day one, those that fill its gaps, and the last few.

        Lanes are numbered as in `reading`.
        """
        rows = self._rows_from_day_one(reading.serial or "")
        needed, wanted = [], drift_lanes(reading)
        for n, row in enumerate(rows):
            is_end = n == 0 or n >= len(rows) - RECENT
            if is_end or wanted:
                earlier = self._entry(row, reading.first_lane).reading
                given = wanted & usable_drift_lanes(earlier)
                wanted -= given
                if is_end or given:
                    needed.append(earlier)
        return needed

    def latest(self, serial: str, most: int) -> list[Reading]:
        """Up to `most` of the last readings since day one, oldest first."""
        return [self._entry(row).reading for row in self._rows_from_day_one(serial)[-most:]]

    def add(self, reading: Reading, file: str, verdict: str, *, is_day_one: bool) -> None:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        about = (reading.port, reading.part, reading.format, reading.first_lane)
        row = self._database.execute(
            "INSERT INTO readings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                printable(value) if isinstance(value, str) else value
                for value in (reading.serial, is_day_one, now, file, verdict, *about)
            ],
        ).lastrowid
        self._database.executemany(
            "INSERT INTO measurements VALUES (?, ?, ?, ?)",
            [(row, *measurement) for measurement in sorted(measurements(reading))],
        )

    def _rows_from_day_one(self, serial: str) -> list[Any]:
        rows = self._rows(serial)
        return rows[max((n for n, row in enumerate(rows) if row[1]), default=0) :]

    def _rows(self, serial: str) -> list[Any]:
        return self._database.execute(
            "SELECT id, is_day_one, stored_at, file, verdict, port, serial, part, format,"
            " first_lane FROM readings WHERE serial = ? ORDER BY id",
            [printable(serial)],
        ).fetchall()

    def _entry(self, row: Any, first_lane: int | None = None) -> StoredReading:
        key, is_day_one, stored_at, file, verdict, port, serial, part, form, stored_first = row
        if not isinstance(stored_first, int):
            raise sqlite3.DataError("a reading has no first lane")
        first_lane = stored_first if first_lane is None else first_lane
        read: dict[str, Any] = {}
        query = "SELECT quantity, lane, value FROM measurements WHERE reading = ? ORDER BY lane"
        for name, lane, value in self._database.execute(query, [key]):
            if name in BY_LANE and isinstance(lane, int) and isinstance(value, int | float):
                read.setdefault(name, {})[lane + first_lane] = value
            elif name in _PER_MODULE and isinstance(value, int | float):
                read[name] = value
            else:
                raise sqlite3.DataError("a measurement is malformed")
        reading = Reading(str(port), serial, part=part, format=form, first_lane=first_lane, **read)
        return StoredReading(reading, bool(is_day_one), str(stored_at), str(file), str(verdict))


@contextmanager
def open_baselines(path: Path, *, write: bool = False) -> Iterator[Baselines]:
    """Open the database for one transaction. For reading, a missing file counts as empty."""
    try:
        exists = _database_exists(path)
        uri = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'ro'}"
        where = uri if write or exists else ":memory:"
        with closing(sqlite3.connect(where, _WAIT_S, uri=True, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DataError("it fails SQLite's own check")
            # Asked again under the lock, since another command may have just made the file.
            if database.execute("PRAGMA user_version").fetchone() == (0,):
                for statement in _SCHEMA:
                    database.execute(statement)
            yield Baselines(database)
            database.execute("COMMIT")
    except sqlite3.OperationalError as error:
        raise _error(path, f"cannot be used: {error}") from None
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise _error(path, f"is damaged ({error}); restore it, or name another") from None


def _database_exists(path: Path) -> bool:
    """Whether the database exists.

    A file that is not ours is refused. Only the header is read, since opening another program's
    database may write files beside it.
    """
    try:
        if not path.exists():
            return False
        if not path.is_file():
            raise _error(path, "is not a file")
        with path.open("rb") as file:
            header = file.read(72)
    except OSError as error:
        raise _error(path, f"cannot be read: {error.strerror}") from None
    if not header:
        return False
    if not header.startswith(_MAGIC) or int.from_bytes(header[68:]) != APPLICATION_ID:
        raise _error(path, "is not a database of optics baselines; name another with --db")
    if (version := int.from_bytes(header[60:64])) != FORMAT:
        advice = "upgrade testbed" if version > FORMAT else "it is damaged"
        raise _error(path, f"has format {version}, and this version reads {FORMAT}; {advice}")
    return True


def _error(path: Path, why: str) -> InputError:
    return InputError(printable(f"{path}: {why}"))
