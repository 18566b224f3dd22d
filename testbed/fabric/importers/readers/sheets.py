"""Reads a CSV file or a workbook into rows of text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date, time
from itertools import islice
from typing import NamedTuple

from testbed.errors import InputError
from testbed.fabric.importers.inventory import Inventory, Line
from testbed.fabric.importers.placeholders import NOT_VALUES
from testbed.spec import cabling, limits

TITLE_ROWS = 50
"""How many rows are searched for the headings."""
DATE = "\0date"
"""The text given to a cell that a spreadsheet has converted to a date."""
BLANKS = NOT_VALUES | {""}
"""What a cell that has no value may hold."""
FORMULA = re.compile(r"'*[-=+@#]")
"""The start of a cell that needs a leading apostrophe, or would be a formula or a comment."""

_MAX_COLUMNS = 256


class Row(NamedTuple):
    line: Line
    cells: list[str]


def read_sheets(
    data: bytes, inventory: Inventory, is_heading: Callable[[list[str]], object]
) -> list[list[Row]]:
    """Each sheet's rows, without blank ones. A CSV's delimiter is the one that yields headings."""
    if cabling.is_workbook(data):
        return _workbook(data, inventory)
    text = cabling.as_text(data, inventory.source)
    for delimiter in ",;\t|":
        top = re.finditer(r".+", text)
        cells = (next(csv.reader([m[0][:9999]], delimiter=delimiter)) for m in top)
        if any(map(is_heading, islice(filter(any, cells), TITLE_ROWS))):
            return [list(_csv(text, delimiter, inventory))]
    return []


def _csv(text: str, delimiter: str, inventory: Inventory) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = Line(1)
    try:
        for cells in reader:
            if line.number > limits.SHEET_ROWS:
                raise inventory.error(line, f"past the limit of {limits.SHEET_ROWS:,} rows")
            # An open quote swallows the rows after it. A real note has fewer delimiters.
            if any("\n" in cell and cell.count(delimiter) > 2 for cell in cells[-1:]) and (
                text.count('"') % 2
            ):
                raise inventory.error(line, "a quote is never closed")
            yield from _row(line, cells)
            line = Line(reader.line_num + 1)
    except csv.Error as error:
        raise inventory.error(line, f"not valid CSV: {error}") from None


def _workbook(data: bytes, inventory: Inventory) -> list[list[Row]]:
    import openpyxl  # slow to load; it parses with defusedxml

    sheets: list[list[Row]] = []
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(member.file_size for member in members) > limits.UNPACKED_BYTES:
            raise InputError(f"unpacks to more than the limit of {limits.UNPACKED_BYTES >> 20} MiB")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            rows_left = limits.SHEET_ROWS
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some writers misstate them
                sheets.append([])
                for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                    if (rows_left := rows_left - 1 - len(values) // _MAX_COLUMNS) < 0:
                        raise InputError(f"past the limit of {limits.SHEET_ROWS:,} rows")
                    sheets[-1] += _row(Line(number, sheet.title), map(_text, values[:_MAX_COLUMNS]))
    except InputError as error:
        raise inventory.error(None, str(error)) from None
    except Exception as error:  # a damaged workbook can fail anywhere in openpyxl
        cause = f"not a whole workbook ({type(error).__name__}); save it as .xlsx or CSV"
        raise inventory.error(None, cause) from None
    return sheets


def _row(line: Line, cells: Iterable[str]) -> list[Row]:
    texts = [" ".join(cell.split()) for cell in cells]
    return [Row(line, texts)] if any(texts) else []


def _text(value: object) -> str:
    if isinstance(value, date | time):
        return DATE
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
