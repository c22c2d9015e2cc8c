"""A finished report's manifest and tables, opened from its folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tenfold.errors import InputError
from tenfold.report.manifest import MANIFEST, Manifest, manifest_of, parse_manifest
from tenfold.report.publishing import open_store
from tenfold.report.schemas import SCHEMAS
from tenfold.report.upgrade import upgrade_manifest, upgrade_table
from tenfold.tables.cells import from_strings
from tenfold.text import named, quoted
from tenfold_workers.text import did_you_mean

_MOST_MAPPED = 2000
"""Files. A process may map only so many, and the models of many targets come last."""


class ReportReader:
    """Its tables are Arrow tables: `report.summary`, or `report["summary"]`.

    A local report stays readable after its folder is replaced or removed.
    """

    def __init__(self, folder: str | os.PathLike[str], *, trusted: Sequence[str] = ()) -> None:
        """`trusted` has packages that every use of its models allows."""
        self.trusted = tuple(trusted)
        self.folder = str(folder) if "://" in str(folder) else Path(folder).absolute()
        self._mapped: dict[str, pa.Buffer] = {}
        self._tables: dict[str, pa.Table] = {}
        self._whole: ReportReader | None = None
        """The report of many targets, where this is one of them."""
        try:
            self.manifest = parse_manifest(self.open(MANIFEST).read(), folder)
        except OSError as error:
            raise InputError(f"There is no report in {folder}: {error}") from error
        if not self.manifest.keys() >= Manifest.__required_keys__:
            raise self.damage(MANIFEST)
        self.manifest = upgrade_manifest(self.manifest)
        if isinstance(self.folder, Path):
            for name in self.manifest["files"][:_MOST_MAPPED]:
                with suppress(OSError), pa.memory_map(str(self.folder / name)) as file:
                    self._mapped[name] = file.read_buffer()

    def __getitem__(self, name: str) -> pa.Table:
        if name not in SCHEMAS:
            raise KeyError(f"A report has no table {name!r}.{did_you_mean(name, SCHEMAS)}")
        if name not in self._tables:
            if name not in iter(self):
                raise InputError(f"This report has no {name} table. Run its plan again for one.")
            self._tables[name] = self.read(name)
        return self._tables[name]

    def __getattr__(self, name: str) -> pa.Table:
        if name not in SCHEMAS:
            raise AttributeError(f"A report has no {name!r}.{did_you_mean(name, SCHEMAS)}")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        """The tables that it has. One from an earlier version may lack some."""
        return (name for name in SCHEMAS if f"{name}.parquet" in self.manifest["files"])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *SCHEMAS]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    @property
    def has_many_targets(self) -> bool:
        return "targets" in self.manifest

    @property
    def target_names(self) -> list[str]:
        """Of those that have models."""
        if not self.has_many_targets:
            return [self.manifest["layout"]["target"]]
        return [entry["name"] for entry in self.manifest["targets"] if "own" in entry]

    def target(self, name: str) -> Self:
        """One target's part, which is used as a report of that target alone would be."""
        entries = {entry["name"]: entry for entry in self.manifest.get("targets", ())}
        if "failure" in entries.get(name, ()):
            raise InputError(
                f"{quoted(name)} is left out of the report. {entries[name]['failure']}"
            )
        if name not in (names := self.target_names):
            hint = did_you_mean(name, names) or f" It has {named(names, 8)}."
            raise InputError(f"The report has no target {quoted(name)}.{hint}")
        if not entries:
            return self
        own = object.__new__(type(self))
        vars(own).update(vars(self), _tables={}, _whole=self)
        own.manifest = manifest_of(entries[name], self.manifest)
        return own

    def require_one_target(self, action: str) -> None:
        if self.has_many_targets:
            raise InputError(
                f"This report has many targets. Name one to {action}: --target NAME, or "
                "report.target(NAME) in Python."
            )

    @property
    def is_part(self) -> bool:
        """Whether it is one of many targets, which have no pages of their own."""
        return self._whole is not None

    @property
    def classes(self) -> pa.Array | None:
        """The target's labels, in the order of the `p_<class>` columns; None for regression."""
        labels = [str(entry["label"]) for entry in self.manifest["classes"]]
        kind = self.confusion.schema.field("truth").type  # JSON keeps less of it than Parquet
        return from_strings(labels).cast(kind) if labels else None

    def open(self, name: str) -> pa.NativeFile:
        """One of the report's files."""
        if name in self._mapped:
            return pa.BufferReader(self._mapped[name])
        if isinstance(self.folder, Path):
            return pa.BufferReader((self.folder / name).read_bytes())
        store, root = open_store(self.folder)
        return store.open_input_file(f"{root}/{name}")

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Read a table without caching it. Of `columns`, those that it lacks are skipped."""
        if self._whole is not None:
            table = _of_target(self._whole[name], name, self.manifest["layout"]["target"])
            if columns is None:
                return table
            return table.select([column for column in columns if column in table.column_names])
        try:
            source = self.open(f"{name}.parquet")
            table = pq.ParquetFile(source, page_checksum_verification=True).read(columns)
        except (OSError, pa.ArrowInvalid) as error:
            raise self.damage(f"{name}.parquet") from error
        return upgrade_table(name, table) if columns is None else table

    def damage(self, name: str) -> InputError:
        return InputError(
            f"{name} in {self.folder} is missing or damaged. Run the plan or fetch the job again."
        )


def _of_target(table: pa.Table, name: str, target: str) -> pa.Table:
    """Its rows and the shared ones, without the columns that only other targets have."""
    is_own = pc.equal(table["target"], from_strings([target])[0])
    own = table.filter(pc.or_kleene(table["target"].is_null(), is_own))
    further = own.column_names[len(SCHEMAS[name].columns) :]
    return own.drop_columns([column for column in further if own[column].null_count == len(own)])
