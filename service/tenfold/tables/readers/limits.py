"""The largest tables that are taken on."""

from collections.abc import Sequence

from tenfold.errors import InputError
from tenfold.machine import usable_memory
from tenfold.text import named

MAX_ROWS = 1_000_000_000
MAX_COLUMNS = 1_000_000
MAX_TARGETS = 50_000
MAX_CLASSES = 1000
MAX_LINE_BYTES = 64 << 20


def allowed_bytes() -> float:
    """A table may take half of the memory: fitting needs the rest."""
    return usable_memory() / 2


def check_bytes(needed: float, what: str) -> None:
    if needed > (allowed := allowed_bytes()):
        raise InputError(
            f"{what} would take about {needed / 1e9:,.1f} GB, and the limit is {allowed / 1e9:,.1f}"
            " GB, half of this machine's memory. Use fewer rows or columns, or a larger machine."
        )


def allowed_text_bytes() -> float:
    """Of the text in columns that are read together. Interpreting it takes three times its size."""
    return allowed_bytes() / 3


def text_limit_error(names: Sequence[str]) -> InputError:
    return InputError(
        f"The text of {named(names)} is larger than the limit of {allowed_text_bytes() / 1e9:,.1f}"
        " GB, a sixth of this machine's memory. Leave it out with drop under [data], or use fewer"
        " rows."
    )


def check_shape(rows: int, columns: int, cell_bytes: int = 8) -> None:
    for count, limit, unit in (rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns"):
        if count > limit:
            raise InputError(f"The table has {count:,} {unit}, and the limit is {limit:,}.")
    check_bytes(cell_bytes * rows * columns, f"A table of {rows:,} rows and {columns:,} columns")
