"""Small tables, and ways to write and load them."""

import json
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa

from tenfold.plan.data import DataPlan
from tenfold.tables import loading

HEADER = ["dose", "size", "arm", "cured"]
ROWS = [
    [1.5, 1200, "café", "yes"],
    [-0.25, 30, "high", "no"],
    [1234.5, 7, "café", "no"],
    [0.75, 41, "low, slow", "yes"],
    [2.5, 18, "high", "no"],
    [10.125, 30, "low, slow", "no"],
]
X = [[1.5, 1200, 0], [-0.25, 30, 1], [1234.5, 7, 0], [0.75, 41, 2], [2.5, 18, 1], [10.125, 30, 2]]


def lines(separator=",", number=str, rows=ROWS):
    def field(value):
        text = value if isinstance(value, str) else number(value)
        return f'"{text}"' if separator[0] in text else text

    return [separator.join(map(field, row)) for row in [HEADER, *rows]]


def text(*args, **kwargs):
    return "\n".join(lines(*args, **kwargs)) + "\n"


def table():
    return pa.table(dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True)))


def assert_clean(data):
    assert data.dataset.names == ("dose", "size", "arm")
    assert data.layout.features[2].levels == ("café", "high", "low, slow")
    np.testing.assert_array_equal(data.dataset.x, X)
    assert data.dataset.y.tolist() == [1, 0, 0, 1, 0, 0]
    assert data.row_index.tolist() == list(range(6))


def written(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def from_text(folder, content, target="cured", split_columns=(), **keys):
    return load(DataPlan(path=written(folder, content), target=target, **keys), split_columns)


def from_columns(columns, target="y", split_columns=(), **keys):
    return load(DataPlan(target=target, **keys), split_columns, pa.table(columns))


def from_cells(folder, columns, target="y", split_columns=(), separator=",", **keys):
    """As `from_columns`, but by way of a text file."""
    rows = [columns, *zip(*columns.values(), strict=True)]
    content = "".join(separator.join(f'"{value}"' for value in row) + "\n" for row in rows)
    return from_text(folder, content, target, split_columns, **keys)


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def roles(data):
    return {role.column: role.role for role in data.roles}


def said(messages, *parts):
    return any(all(part in message for part in parts) for message in messages)


def commit(folder, version, *actions):
    (folder / "_delta_log").mkdir(parents=True, exist_ok=True)
    (folder / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def workbook(path, sheets, dimension="", merged=()):
    """A minimal xlsx file from lists of rows by sheet name."""
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    package = "http://schemas.openxmlformats.org/package/2006"

    def cell(value, place):
        if value is None:
            return ""
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    def links(*targets):
        listed = "".join(
            f'<Relationship Id="r{i}" Type="{relations}/{kind}" Target="{target}"/>'
            for i, (kind, target) in enumerate(targets)
        )
        return f'<Relationships xmlns="{package}/relationships">{listed}</Relationships>'

    ranges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    parts = [f"worksheets/sheet{i}.xml" for i in range(len(sheets))]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", f'<Types xmlns="{package}/content-types"/>')
        archive.writestr("_rels/.rels", links(("officeDocument", "xl/workbook.xml")))
        archive.writestr("xl/_rels/workbook.xml.rels", links(*(("worksheet", p) for p in parts)))
        listed = "".join(
            f'<sheet name="{name}" sheetId="{i + 1}" r:id="r{i}"/>' for i, name in enumerate(sheets)
        )
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns="{main}" xmlns:r="{relations}"><sheets>{listed}</sheets></workbook>',
        )
        for part, rows in zip(parts, sheets.values(), strict=True):
            body = "".join(
                f'<row r="{i}">'
                + "".join(cell(value, f"{chr(65 + j)}{i}") for j, value in enumerate(row))
                + "</row>"
                for i, row in enumerate(rows, 1)
            )
            archive.writestr(
                f"xl/{part}",
                f'<worksheet xmlns="{main}">{dimension}<sheetData>{body}</sheetData>'
                f"<mergeCells>{ranges}</mergeCells></worksheet>",
            )
    return str(path)


def delta_table(folder, data=None, old=None, **options):
    """A Delta Lake table that was overwritten once."""
    from deltalake import write_deltalake

    data = table() if data is None else data
    write_deltalake(folder, data[:5] if old is None else old, **options)
    write_deltalake(folder, data, mode="overwrite", **options)
    return folder


def load(*arguments, **options):
    """The one target's data."""
    return loading.load(*arguments, **options).targets.first
