"""The terminal. Results go to standard output; progress and remarks to standard error."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tenfold.strict_json import encode_nonfinite
from tenfold_cli.streams import print_result

type Update = Callable[[int, int, float | None, str], None]

_SECONDS_BETWEEN_LINES = 5


def say(text: str) -> None:
    print_result(_harmless(text))


def remark(text: str) -> None:
    print(_harmless(text), file=sys.stderr)


def print_json(value: Any) -> None:
    print_result(json.dumps(encode_nonfinite(value), indent=2, allow_nan=False))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


@contextmanager
def progress(title: str, unit: str = "tasks") -> Iterator[Update]:
    """Gives a function of (done, total, share of the time, note). A bar on a terminal, or lines."""
    meter = _Meter(unit)
    with (_bar if sys.stderr.isatty() else _lines)(_harmless(title), meter) as update:
        yield update


class _Meter:
    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._start: tuple[float, float] | None = None

    def read(self, done: int, total: int, share: float | None) -> tuple[float, str]:
        share = done / max(total, 1) if share is None else share
        now = time.monotonic()
        # Stored results arrive at once, and say nothing about the pace.
        if self._start is None or now - self._start[0] < 0.3:
            self._start = (self._start[0] if self._start else now), share
        text = f"{done:,}/{total:,} {self._unit}"
        if self._unit == "bytes":
            text = f"{done / 1e6:,.1f}/{total / 1e6:,.1f} MB"
        elapsed = now - self._start[0]
        gained = share - self._start[1]
        if gained > 0 and elapsed > 1 and done < total:
            text += f", about {duration(elapsed / gained * (1 - share))} left"
        return share, text


@contextmanager
def _bar(title: str, meter: _Meter) -> Iterator[Update]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn()
    text = TextColumn("{task.fields[text]}", markup=False)
    with Progress(*columns, text, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1, text="")

        def update(done: int, total: int, share: float | None, note: str) -> None:
            share, text = meter.read(done, total, share)
            bar.update(task, completed=share, text=f"{text}\n{_harmless(note)}".rstrip())

        yield update


@contextmanager
def _lines(title: str, meter: _Meter) -> Iterator[Update]:
    last_time = -float("inf")
    last_said = -1, ""

    def update(done: int, total: int, share: float | None, note: str) -> None:
        nonlocal last_time, last_said
        text = meter.read(done, total, share)[1]
        due = time.monotonic() - last_time > _SECONDS_BETWEEN_LINES or done == total
        if due and (done, note) != last_said:
            last_time = time.monotonic()
            last_said = done, note
            remark(f"{title}: {text}" + (f"; {note}" if note else ""))

    yield update


def _harmless(text: str) -> str:
    """A column's name must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
