"""A table that has been opened but not yet interpreted, whatever its format."""

import fnmatch
import glob
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.errors import InputError
from tenfold.plan.data import DecimalMark
from tenfold.tables import cells
from tenfold.tables.cells import Column
from tenfold.tables.parsing.levels import loose_name, tidy
from tenfold.tables.readers.limits import allowed_text_bytes, text_limit_error
from tenfold.text import in_plan, named, quoted
from tenfold_workers.text import did_you_mean

BATCH_CELLS = 1 << 22
"""About how many cells are handled at once."""
Y_METADATA = {b"tenfold.role": b"y"}
"""The Arrow field metadata of a column that a program passed as `y`."""
_FEATURE_NAMES = re.compile(r"unnamed_1|id_ref|(gene|probe|feature|protein|.*symbol).*", re.I)


@dataclass(frozen=True)
class Reading:
    """What is known about a file before it is opened."""

    expected: frozenset[str] = frozenset()
    """Column names, by which the separator, the header and the sheet are recognised."""
    separator: str | None = None
    encoding: str | None = None
    header: bool | int | None = None
    sheet: str | None = None
    decimal: DecimalMark | None = None
    whole: bool = True
    """Whether all of it will be held in memory."""

    @property
    def samples_in_rows(self) -> bool:
        """A table that is to be transposed has no column name to expect."""
        return bool(self.expected)


@dataclass(frozen=True, eq=False)
class Source:
    names: list[str]
    batches: Callable[[Sequence[int]], Iterator[list[Column]]]
    """These columns, some rows at a time."""
    columns: Callable[[Sequence[int]], list[Column]] | None = None
    """These columns whole, where the format stores them apart."""
    n_rows: int = 0
    """Known only with `columns`."""
    release: Callable[[Sequence[int]], None] = lambda positions: None
    """Frees columns that will not be asked for again."""
    decimal: DecimalMark | None = None
    """The mark that the table shows, or else `Reading.decimal`. None leaves it in doubt."""
    untyped: frozenset[str] = frozenset()
    """Columns that are text only because their file has no types."""
    y_names: frozenset[str] = frozenset()
    """Columns that a program passed as `y`."""
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By column name, the label of each code. The columns hold the codes."""
    temporal_decoders: Mapping[str, Callable[[Column], Column]] = field(default_factory=dict)
    """By column name, the conversion of the stored numbers to dates, times or durations."""
    headless: bool = False
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _loose_positions(self) -> dict[str, int]:
        names = list(map(loose_name, self.names))
        uses = Counter(names)
        return {name: position for position, name in enumerate(names) if uses[name] == 1}

    def position(self, name: str) -> int | None:
        """Case, spaces and underscores count only where two columns differ by nothing else."""
        exact = self._positions.get(tidy(name))
        return self._loose_positions.get(loose_name(name)) if exact is None else exact

    def find(self, name: str, key: str) -> int:
        if (position := self.position(name)) is not None:
            return position
        problem = f"{key} names {quoted(name)}, but the table has no such column."
        twin = re.compile(re.escape(name) + r"_\d+", re.IGNORECASE)
        if self.headless:
            last = self.names[-1]
            raise InputError(
                f"{problem} The file seems to have no header, so its columns are called"
                f" {self.names[0]} to {last}: for the last, use --target {last} or"
                f" target = {in_plan(last)}. If its first row is a header, add header = true"
                " under [data]."
            )
        if len(twins := [known for known in self.names if twin.fullmatch(known)]) > 1:
            raise InputError(f"{problem} Choose among {named(twins)}.")
        hint = did_you_mean(name, self.names[:50_000])
        problem += hint or f" Its columns are {named(self.names, 8)}."
        if not hint and key == "data.target" and _FEATURE_NAMES.fullmatch(self.names[0]):
            problem += (
                " If samples are in columns, not in rows, add transpose = true under [data],"
                ' and name a file that has the target: labels = { path = "FILE", on = "sample" }.'
            )
        raise InputError(problem)

    def matching(self, pattern: str, key: str) -> list[int]:
        """The column of this name or, if there is none, those that it matches."""
        if not self.is_pattern(pattern):
            return [self.find(pattern, key)]
        matches = wildcard(tidy(pattern))
        if found := [position for position, name in enumerate(self.names) if matches(name)]:
            return found
        raise InputError(
            f"{key} is {quoted(pattern)}, which matches no column. They are {named(self.names, 8)}."
        )

    def is_pattern(self, name: str) -> bool:
        return "*" in name and self.position(name) is None

    def read(self, positions: Sequence[int]) -> list[Column]:
        assert self.columns, "a stream of rows must be gathered first"
        columns = [cells.simplified(column) for column in self.columns(positions)]
        for position, column in zip(positions, columns, strict=True):
            is_coded = pa.types.is_dictionary(column.type)
            if is_coded and sum(map(decoded_bytes, column.chunks)) > allowed_text_bytes():
                raise text_limit_error([self.names[position]])
        return columns


def wildcard(pattern: str) -> Callable[[str], object]:
    """A test for names, in any letter case, with _ and a space alike. Only * is special."""
    escaped = re.sub("[_ ]", "[_ ]", "*".join(map(glob.escape, pattern.split("*"))))
    return re.compile(fnmatch.translate(escaped), re.IGNORECASE).match


def decoded_bytes(values: pa.Array) -> int:
    """Coded text holds each label once, but is written out for each row when it is interpreted."""
    if pa.types.is_dictionary(values.type) and cells.is_text(values.type.value_type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    return int(values.nbytes)


def unique_names(written: Sequence[str]) -> tuple[list[str], list[str]]:
    """A name of its own for each column, and a note if any had to be changed."""
    names = [tidy(name) or f"unnamed_{number}" for number, name in enumerate(written, 1)]
    uses = Counter(names)
    taken = set(names)
    numbers = Counter[str]()
    changed = []
    for position, name in enumerate(names):
        if uses[name] > 1:
            while names[position] in taken:
                numbers[name] += 1
                names[position] = f"{name}_{numbers[name]}"
            taken.add(names[position])
            changed.append(names[position])
    return names, [f"Columns that shared a name are now {named(changed)}."] if changed else []


def held(names: list[str], columns: Sequence[Column]) -> Source:
    """A source of columns that are in memory."""
    kept = dict(enumerate(columns))
    n_rows = len(columns[0]) if columns else 0

    def batches(positions: Sequence[int]) -> Iterator[list[Column]]:
        step = batch_rows(len(positions))
        for start in range(0, n_rows, step):
            yield [kept[j].slice(start, step) for j in positions]

    def release(positions: Sequence[int]) -> None:
        for position in positions:
            del kept[position]

    names, notes = unique_names(names)
    return Source(names, batches, lambda js: [kept[j] for j in js], n_rows, release, notes=notes)


def open_table(table: pa.Table) -> Source:
    """Return the source of a table that a program passed."""
    source = held(table.column_names, table.columns)
    fields = zip(source.names, table.schema, strict=True)
    y_names = frozenset(name for name, field in fields if field.metadata == Y_METADATA)
    return replace(source, y_names=y_names)


def map_columns(source: Source, functions: Mapping[str, Callable[[Column], Column]]) -> Source:
    """Return a source that passes each column named in `functions` through its function."""
    if not functions:
        return source

    def apply_functions(positions: Sequence[int], columns: list[Column]) -> list[Column]:
        names = (source.names[position] for position in positions)
        return [
            functions[name](cells.simplified(column)) if name in functions else column
            for name, column in zip(names, columns, strict=True)
        ]

    def read_batches(positions: Sequence[int]) -> Iterator[list[Column]]:
        return (apply_functions(positions, batch) for batch in source.batches(positions))

    def read_columns(positions: Sequence[int]) -> list[Column]:
        return apply_functions(positions, source.read(positions))

    return replace(source, batches=read_batches, columns=read_columns if source.columns else None)


def stacked(batches: Sequence[list[Column]]) -> list[Column]:
    if len(batches) == 1:
        return batches[0]
    return [
        pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
        for parts in zip(*batches, strict=True)
    ]


def key_column(values: Sequence[str], lengths: Sequence[int]) -> Column:
    """Each part's partition key, for each of its rows. As text, so that 007 stays as written."""
    part = cells.from_numpy(np.repeat(np.arange(len(values), dtype=np.int32), lengths))
    return pa.chunked_array([cells.from_strings(values).take(part)])


def batch_rows(width: int) -> int:
    return max(1, min(1 << 17, BATCH_CELLS // max(1, width)))


def text_columns(rows: Sequence[Sequence[str]], positions: Sequence[int]) -> list[Column]:
    text = cells.from_strings([row[j] for j in positions for row in rows])
    return [pa.chunked_array([text.slice(i * len(rows), len(rows))]) for i in range(len(positions))]
