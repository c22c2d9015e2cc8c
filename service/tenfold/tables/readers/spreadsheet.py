"""Excel and OpenDocument workbooks. Cells become text, and are then read as a CSV file's are."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from tenfold.errors import InputError
from tenfold.tables.readers.body import Batch, batch_of, text_source
from tenfold.tables.readers.header import HEAD_ROWS, Header, find_header, row_naming
from tenfold.tables.readers.limits import check_bytes
from tenfold.tables.readers.row_profile import filled
from tenfold.tables.readers.source import Reading, Source, batch_rows
from tenfold.text import counted, named, quoted
from tenfold_workers.text import did_you_mean

type Range = tuple[tuple[int, int], tuple[int, int]]
_CELL_BYTES = 32
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def _check_size(file: pa.NativeFile, title: str) -> None:
    """A sheet is unpacked whole, and held as a rectangle that reaches its farthest cell."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
            raise InputError(f"{title} is a zip archive, not a table. Unpack it first.")
        check_bytes(2 * sum(member.file_size for member in members), f"Unpacked, {title}")
        for member in members:
            if member.filename.startswith("xl/worksheets/"):
                with archive.open(member) as sheet:
                    corner = _LAST_CELL.search(sheet.read(4096))
                if corner:
                    width = sum(26**i * (c - 64) for i, c in enumerate(reversed(corner[1])))
                    reach = (
                        f"A sheet of {title} that reaches cell {(corner[1] + corner[2]).decode()}"
                    )
                    check_bytes(_CELL_BYTES * width * int(corner[2]), reach)


def _rows(sheet: CalamineSheet, decimal: str) -> Iterator[list[str]]:
    def written(value: object) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", decimal)
        return str(value).upper() if isinstance(value, bool) else str(value)

    for row in sheet.iter_rows() if sheet.height else ():
        yield list(map(written, row))


def _merged_ranges(sheet: CalamineSheet, header: Header) -> list[Range]:
    """Those below the header, with columns counted as in the rows that are read."""
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return []
    margin = sheet.start[1] if sheet.start else 0
    return [
        ((top, left - margin), (bottom, right - margin))
        for (top, left), (bottom, right) in ranges
        if top >= header.start and 0 <= left - margin < len(header.names)
    ]


def _unmerged(
    rows: Iterator[list[str]], ranges: list[Range], header: Header
) -> Iterator[list[str]]:
    """A merged range has its value in its first cell alone: this gives it to the others."""
    waiting = sorted(ranges, reverse=True)
    current: list[tuple[Range, str]] = []
    for i, row in enumerate(rows):
        while waiting and waiting[-1][0][0] == i:
            merged = waiting.pop()
            current.append((merged, row[merged[0][1]]))
        current = [(merged, value) for merged, value in current if merged[1][0] >= i]
        count = filled(row) if current else 0
        for ((top, left), (_, right)), value in current:
            # Alone in its row, a range is a heading, or only makes the row above it taller.
            if count > (top == i):
                row[left] = value
                for j in range(left + 1, min(right + 1, len(header.names))):
                    # A column without a name only makes its neighbour wider.
                    if any(names[j] for names in header.rows):
                        row[j] = value
        yield row


def open_spreadsheet(file: pa.NativeFile, title: str, reading: Reading) -> Source:
    decimal = reading.decimal or "."
    try:
        if file.read_at(2, 0) == b"PK":
            _check_size(file, title)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if reading.sheet in names:
            names = [reading.sheet]
        elif reading.sheet is not None and reading.whole:
            raise InputError(
                f"data.sheet names {quoted(reading.sheet)}, but the sheets of {title} are"
                f" {named(names, 12)}.{did_you_mean(reading.sheet, names)}"
            )
        chosen = None
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            head = list(islice(_rows(sheet, decimal), HEAD_ROWS))
            recognised = row_naming(head, reading.expected) is not None
            if recognised or (head and not chosen):
                chosen = sheet, head
            if recognised:
                break
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{title} cannot be read as a workbook: {error}") from None
    if chosen is None:
        raise InputError(f"{title} is empty.")
    sheet, head = chosen
    header = find_header(head, reading, title)
    notes = list(header.notes)
    if len(names) > 1:
        notes.append(
            f"Read the sheet {quoted(sheet.name)} of {len(names)}; sheet = NAME picks one."
        )
    if ranges := _merged_ranges(sheet, header):
        notes.append(f"Filled the cells of {counted(len(ranges), 'merged range')}.")

    def read() -> Iterator[Batch]:
        rows = enumerate(_unmerged(_rows(sheet, decimal), ranges, header), 1)
        body = islice(rows, header.start, None)
        while some := list(islice(body, max(1, batch_rows(len(header.names)) // 4))):
            yield batch_of(some, header, title)

    return text_source(read, header, reading, decimal, notes)
