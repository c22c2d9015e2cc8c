"""Parquet and Arrow files, read a few columns or a few rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet

from tenfold.errors import InputError
from tenfold.tables.cells import Column
from tenfold.tables.readers.limits import check_bytes
from tenfold.tables.readers.openers import Opener, openers
from tenfold.tables.readers.parquet_text import ParquetText, check_text
from tenfold.tables.readers.source import Source, batch_rows, held, key_column, unique_names

_INT96_UNIT = "us"
"""Nanoseconds end in 2262, and Spark writes 9999-12-31 for a period that has not ended."""


def _columns(batch: pa.RecordBatch) -> list[Column]:
    return list(pa.Table.from_batches([batch]).columns)


def open_parquet(open_raw: Opener) -> Source:
    parquet = pa.parquet.ParquetFile(
        open_raw(),
        pre_buffer=open_raw.is_remote,
        buffer_size=1 << 15,
        coerce_int96_timestamp_unit=_INT96_UNIT,
    )
    written = parquet.schema_arrow.names
    n_rows = parquet.metadata.num_rows
    text = [ParquetText(open_raw, parquet.metadata)]
    names, notes = unique_names(written)
    if len(set(written)) < len(written):
        check_bytes(8 * n_rows * len(names), "The table")
        check_text(text, written)
        return replace(held(names, parquet.read().columns), notes=notes)

    def batches(positions: Sequence[int]) -> Iterator[list[Column]]:
        chosen = [written[j] for j in positions]
        size = batch_rows(len(positions))
        check_text(text, chosen, size / max(size, n_rows))
        # What is fetched ahead stays in memory until its reading ends.
        each = [[group] for group in range(parquet.num_row_groups)]
        readings: Sequence[list[int] | None] = each if open_raw.is_remote else [None]
        return (_columns(b) for own in readings for b in parquet.iter_batches(size, own, chosen))

    def columns(positions: Sequence[int]) -> list[Column]:
        check_text(text, chosen := [written[j] for j in positions])
        long = n_rows > 5000  # a short column is not worth handing to a thread
        return list(parquet.read(chosen, use_threads=long).columns)

    return Source(names, batches, columns, n_rows, notes=notes)


def _common_schema(schemas: list[pa.Schema]) -> pa.Schema:
    """Writers differ in how they hold text, and in whether they code it."""
    others = [schema for schema in schemas if schema != schemas[0]]
    types = {field.name: field.type for schema in (*others, schemas[0]) for field in schema}
    mixed = {field.name for schema in others for field in schema if field.type != types[field.name]}

    def plain(field: pa.Field) -> pa.Field:
        if field.name not in mixed:
            return field
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        return field.with_type(pa.large_string() if pa.types.is_string_view(kind) else kind)

    distinct = [pa.schema(map(plain, schema)) for schema in (schemas[0], *others)]
    return pa.unify_schemas(distinct, promote_options="permissive")


def open_parquet_parts(
    filesystem: pa.fs.FileSystem,
    parts: Mapping[str, dict[str, str]],
    declared_schema: pa.Schema | None,
) -> Source:
    """Return Parquet files as one table, with their partition keys as further columns.

    A column of `declared_schema` is null where a file lacks it. Without that schema, all files
    must have the same columns.
    """
    from pyarrow import dataset

    paths = list(parts)
    kind = dataset.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    files = openers(filesystem, paths)
    fragments = [
        kind.make_fragment(file.content) if file.content else kind.make_fragment(path, filesystem)
        for path, file in zip(paths, files, strict=True)
    ]
    schemas = [fragment.physical_schema for fragment in fragments]
    for path, schema in zip(paths, schemas, strict=True):
        if declared_schema is None and (odd := set(schema.names) ^ set(schemas[0].names)):
            raise InputError(f"{path} and {paths[0]} do not both have the column {min(odd)!r}.")
    schema = _common_schema(schemas)
    if declared_schema is not None:
        stored_types = {field.name: field.type for field in schema}
        schema = pa.schema((f.name, stored_types.get(f.name, f.type)) for f in declared_schema)
    folder = dataset.FileSystemDataset(fragments, schema, kind)
    text = [ParquetText(file, f.metadata) for file, f in zip(files, fragments, strict=True)]
    lengths = [fragment.metadata.num_rows for fragment in fragments]
    stored = dict.fromkeys(schema.names)
    written = list(stored | {key: None for keys in parts.values() for key in keys})
    names, notes = unique_names(written)

    def with_keys(table: pa.Table, chosen: list[str], spans: Mapping[str, int]) -> list[Column]:
        return [
            table[name]
            if name in stored
            else key_column([parts[path].get(name, "") for path in spans], list(spans.values()))
            for name in chosen
        ]

    def batches(positions: Sequence[int]) -> Iterator[list[Column]]:
        chosen = [written[j] for j in positions]
        size = batch_rows(len(positions))
        own = [name for name in chosen if name in stored]
        for path, fragment, part, length in zip(paths, fragments, text, lengths, strict=True):
            check_text([part], own, size / max(size, length))
            for batch in fragment.to_batches(schema, own, batch_size=size, batch_readahead=1):
                yield with_keys(pa.Table.from_batches([batch]), chosen, {path: len(batch)})

    def columns(positions: Sequence[int]) -> list[Column]:
        chosen = [written[j] for j in positions]
        check_text(text, own := [name for name in chosen if name in stored])
        return with_keys(folder.to_table(own), chosen, dict(zip(paths, lengths, strict=True)))

    return Source(names, batches, columns, sum(lengths), notes=notes)


def open_arrow(file: pa.NativeFile, title: str, whole: bool) -> Source:
    """Arrow IPC, as a file (Feather) or as a stream."""

    def opened() -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        is_file = file.read_at(6, 0) == b"ARROW1"
        file.seek(0)
        if is_file:
            reader = pa.ipc.open_file(file)
            return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        stream = pa.ipc.open_stream(file)
        return stream.schema, iter(stream)

    schema, stored = opened()
    if whole:
        kept = []
        size = 0
        for batch in stored:
            kept.append(batch)
            check_bytes(size := size + batch.get_total_buffer_size(), title)
        return held(schema.names, pa.Table.from_batches(kept, schema).columns)

    def batches(positions: Sequence[int]) -> Iterator[list[Column]]:
        for batch in opened()[1]:
            yield from held(schema.names, _columns(batch)).batches(positions)

    return Source(unique_names(schema.names)[0], batches)
