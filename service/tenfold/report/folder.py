"""Filling a report's folder: the tables, the manifest, and the page that is drawn from them."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_json

from tenfold.plan.writing import plan_as_toml
from tenfold.report.integrity import with_digests
from tenfold.report.manifest import MANIFEST, PAGE, PLAN, Manifest
from tenfold.report.optional import optional_output
from tenfold.report.page.document import render_page
from tenfold.report.publishing import replacing
from tenfold.report.reader import ReportReader
from tenfold.report.schemas import SCHEMAS
from tenfold.report.tables.columns import Part, assemble, label_type

_REQUIRED_TABLES = ("targets", "summary", "scores", "comparisons", "predictions")
"""Any other table that cannot be made is left empty, with a warning."""
_PLAN_HEADING = """This report's plan. Run it with: tenfold run plan.toml --out NEW
Copy it before you edit it, as it is replaced with the report."""
_NO_PAGE = (
    b'<!doctype html><html lang="en"><title>tenfold</title><p>This page could not be drawn. '
    b"<code>tenfold show</code> prints the summary and the cause, and the Parquet files hold the "
    b"figures.</p></html>"
)


def publish(
    out: str,
    parts: Mapping[str, list[Part]],
    labels: pa.Array | None,
    manifest: Manifest,
    models: Iterable[tuple[str, bytes]],
) -> None:
    with replacing(out) as folder:
        _write_tables(parts, label_type(labels), manifest, folder)
        for file, saved in models:
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_bytes(saved)
        with optional_output(PLAN, manifest["warnings"]):
            (folder / PLAN).write_bytes(plan_as_toml(manifest["plan"], _PLAN_HEADING).encode())
            manifest = {**manifest, "files": [PLAN, *manifest["files"]]}
        (folder / MANIFEST).write_bytes(to_json(manifest))  # The page is drawn from the folder.
        page = _NO_PAGE
        with optional_output(f"its page, {PAGE}", manifest["warnings"]):
            page = render_page(ReportReader(folder))
        (folder / PAGE).write_bytes(page)
        (folder / MANIFEST).write_bytes(to_json(with_digests(manifest, folder), indent=1))


def _write_tables(
    parts: Mapping[str, list[Part]], label: pa.DataType, manifest: Manifest, folder: Path
) -> None:
    def write(name: str, own: list[Part]) -> None:
        _write_table(assemble(name, own, manifest["run_id"], label), folder / f"{name}.parquet")

    with ThreadPoolExecutor(4) as pool:
        writes = {name: pool.submit(write, name, parts.get(name, [])) for name in SCHEMAS}
    for name, written in writes.items():
        if error := written.exception():
            # A full disk must not trade an earlier report for a lesser one.
            if isinstance(error, OSError) or name in _REQUIRED_TABLES:
                raise error
            with optional_output(f"the {name} table", manifest["warnings"]):
                raise error
            write(name, [])


def _write_table(batches: pa.RecordBatchReader, path: Path) -> None:
    """A row group for each batch, so that the whole table is never in memory."""
    schema = batches.schema
    with pq.ParquetWriter(
        path,
        schema,
        use_dictionary=[f.name for f in schema if f.type != pa.float64() and f.name != "row_index"],
        store_schema=False,
        write_batch_size=2**14,
        write_page_checksum=True,
    ) as writer:
        for batch in batches:
            writer.write_batch(batch)
