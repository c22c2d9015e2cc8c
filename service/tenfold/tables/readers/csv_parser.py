"""Lines of delimited text to fields, by Arrow's parser."""

import re
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from tenfold.tables.cells import Column
from tenfold.tables.readers.row_profile import Row


def line_count(text: str) -> int:
    count = text.count("\n")
    return count + text.count("\r") - text.count("\r\n") if "\r" in text else count


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool
    """Whether spaces come before a field, where Arrow would take a quote for text."""

    @classmethod
    def of(cls, head: str, separator: str) -> Dialect:
        return cls(separator, separator == " " or f'{separator} "' in head)

    def unpadded(self, text: str) -> str:
        if not self.padded:
            return text
        if self.separator == " " and '"' not in text:  # The same as below, but quicker.
            text = re.sub("  +", " ", text).removeprefix(" ")
            for end in "\r\n":
                text = text.replace(f" {end}", end).replace(f"{end} ", end)
            return text
        separator = re.escape(self.separator)
        start = rf"(?<![^{separator}\r\n])"
        # Quoted values are matched so that they are kept as they are, even one that is cut short.
        pattern = rf'{start} *("[^"]*(?:""[^"]*)*"?)|{start} +'
        if self.separator == " ":
            pattern += r"| +(?=[\r\n])"
        return re.sub(pattern, lambda found: found[1] or "", text)

    def columns(self, text: str, width: int) -> tuple[list[Column] | None, str]:
        """The columns, if every row has this width, and a last row whose quote is still open."""
        # In quotes or not, this ends a row that is too long, which the handler is then given.
        mark = '·"' + self.separator * width
        table, invalid = self._parse(text.encode() + mark.encode(), width, skip_empty=True)
        unfinished = invalid.pop().text.removesuffix(mark)
        return None if invalid else table.columns, unfinished

    def rows(self, text: str) -> list[Row]:
        """Rows of any lengths. An empty line has one empty field."""
        if not text:
            return []
        table, invalid = self._parse(self.unpadded(text).encode(), 1)
        rows: list[Row] = [[value] for value in table[0].to_pylist()]
        if not invalid:
            return rows
        # With separators and line ends swapped, all the fields of the longer rows are one column.
        swap = bytes.maketrans(f"{self.separator}\n".encode(), f"\n{self.separator}".encode())
        joined = "".join(row.text + self.separator for row in invalid).encode()
        values = self._parse(joined.translate(swap), 1)[0][0].to_pylist()
        fields = (
            value.encode().translate(swap).decode()
            if "\n" in value or self.separator in value
            else value
            for value in values
        )
        longer = {row.number: list(islice(fields, row.actual_columns)) for row in invalid}
        single = iter(rows)
        return [longer.get(n) or next(single) for n in range(1, len(rows) + len(longer) + 1)]

    def _parse(
        self, content: bytes, width: int, skip_empty: bool = False
    ) -> tuple[pa.Table, list[pa.csv.InvalidRow]]:
        """The rows of this width, and the others."""
        names = list(map(str, range(width)))
        invalid = []

        def set_aside(row: pa.csv.InvalidRow) -> str:
            invalid.append(row)
            return "skip"

        table = pa.csv.read_csv(
            pa.BufferReader(content),
            pa.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
            pa.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=skip_empty,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return table, invalid
