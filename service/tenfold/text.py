"""Figures and names as a reader would write them, short however many there are."""

import json
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: float | None, digits: int = 3) -> str:
    if value is None or value != value:
        return "-"
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".rstrip(".") if value else "0"


def span(low: float | None, high: float | None) -> str:
    """With the digits that it takes to tell the ends apart."""
    if low is None or high is None or low != low:
        return "-"
    digits = next((d for d in range(3, 8) if number(low, d) != number(high, d)), 3)
    return f"{number(low, digits)} to {number(high, digits)}"


def setting(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 100 else f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def settings(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {setting(value)}" for name, value in params.items())


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5 or unit == "GB":
            break
        count /= 1000
    return f"{count:.3g} {unit}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}...{text[3 - (most + 1) // 2 :]}"


def short_names(names: Sequence[str], most: int) -> list[str]:
    """Shortened, but still distinct: names that would be confused show where they differ."""
    short = [shortened(name, most) for name in names]
    for label in {label for label in short if short.count(label) > 1}:
        alike = [i for i, own in enumerate(short) if own == label]
        letters = enumerate(zip_longest(*(names[i] for i in alike)))
        start = next((place for place, each in letters if len(set(each)) > 1), 0)
        head, rest = most // 4, most - most // 4 - 6
        for i in alike:
            middle = names[i][max(head, start - rest // 3) :]
            short[i] = f"{names[i][:head]}...{middle[:rest]}{'...' if middle[rest:] else ''}"
    return [f"{own} #{i + 1}" if short.count(own) > 1 else own for i, own in enumerate(short)]


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def in_plan(value: object) -> str:
    """The value as a plan would write it."""
    return json.dumps(value, ensure_ascii=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listing(items: Sequence[str], most: int = 4) -> str:
    if len(items) > most + 1:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def named(names: Sequence[str], most: int = 4) -> str:
    return listing([quoted(name) for name in names], most)


def cell(column: str, row: int, value: str) -> str:
    """The start of a message about one cell. `row` counts from 0, and the message from 1."""
    return f"Column {quoted(column)} has {quoted(value)} in data row {row + 1:,}"


def aligned(rows: Sequence[Sequence[str]], spacing: int, figures: bool = False) -> list[str]:
    """A table's lines, as plain text. With `figures`, all but the first column align right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, spacing))
    for position in range(len(rows[0])):
        table.add_column(justify="right" if figures and position else "left", no_wrap=True)
    for row in rows:
        table.add_row(*map(Text, row))
    lines = Console(width=10_000).render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]
