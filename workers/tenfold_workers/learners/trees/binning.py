"""A training set's columns as ranks, so that no node has to sort. A missing value has rank 0."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Bools, Floats, Ints
from tenfold_workers.base import Shape
from tenfold_workers.data.matrix import MISSING_BYTE
from tenfold_workers.data.packed_codes import CodePacker, PackedCodes, code_at, column_of
from tenfold_workers.jit.decorators import kernel, signed, step, unsigned
from tenfold_workers.jit.threads import chunks

NARROW = 255
"""Ranks up to this take one byte."""
_BLOCK_CELLS = 2**17


class Ranks(NamedTuple):
    narrow: PackedCodes
    """Ranks in at most one byte."""
    wide: Array
    """Ranks in four bytes. A column is written to only one of these two, and the other's untouched
    pages take no memory.
    """
    values: Floats
    """For thresholds. With `wide`, it has a row only for each column that is not in bytes."""
    place: Ints
    """Each column's row in those two, or -1."""
    byte_values: Array
    """(columns, ranks): the values of the columns in bytes."""
    top: Ints
    """Each column's highest rank."""
    has_missing: Bools
    varied: Ints
    """The columns that are not constant."""


def ranked_bytes(shape: Shape, rows: float) -> float:
    """A value takes 8 bytes, and its rank 1 or 4. A byte needs no more than its rank."""
    return rows * shape.columns * (13 - 12 * shape.byte_share)


def rank_columns(read: Callable[[slice], Floats], in_bytes: Bools, rows: int) -> Ranks:
    """`read` gives some of the columns, as (columns, rows)."""
    columns, others = len(in_bytes), int(np.count_nonzero(~in_bytes))
    packer = CodePacker(columns, rows)
    ranks = Ranks(
        narrow=packer.codes,
        wide=np.empty((others, rows), np.uint32),
        values=np.empty((others, rows)),
        place=np.where(in_bytes, -1, np.cumsum(~in_bytes) - 1),
        byte_values=np.empty((columns, NARROW + 1), np.int8),
        top=np.zeros(columns, np.int64),
        has_missing=np.zeros(columns, bool),
        varied=np.arange(0),
    )
    for part in chunks(columns, _BLOCK_CELLS // rows):
        block = read(part)
        narrow = np.empty(block.shape, np.uint8)
        unranked = np.flatnonzero(~_rank_small_integers(block, narrow, ranks.top[part]))
        if len(unranked):
            some = block[unranked]
            some[np.isnan(some)] = -np.inf  # NumPy's SIMD sort is not used on an array with NaN
            _rank_sorted(some, np.argsort(some), unranked, part.start, narrow, ranks)
        _keep_values(block, narrow, part.start, ranks)
        fitting = np.flatnonzero(ranks.top[part] <= NARROW)
        packer.add(part.start + fitting, narrow[fitting])
    return ranks._replace(varied=np.flatnonzero(ranks.top + ranks.has_missing > 1))


@step
def value_of(ranks: Ranks, column: int, row: int) -> float:
    place = ranks.place[column]
    if place >= 0:
        return float(ranks.values[place, row])
    value = ranks.byte_values[column, code_at(column_of(ranks.narrow, column), row)]
    return np.nan if value == MISSING_BYTE else float(value)


@step
def gather(ranks: Ranks, column: int, rows: Array, keys: Array) -> None:
    j = unsigned(column)
    if ranks.top[j] <= NARROW:
        narrow = column_of(ranks.narrow, column)
        for i in range(len(rows)):
            keys[i] = code_at(narrow, rows[i])
    else:
        place = unsigned(ranks.place[j])
        for i in range(len(rows)):
            keys[i] = np.int32(ranks.wide[place, rows[i]])


@kernel
def _rank_small_integers(values: Floats, narrow: Array, top: Ints) -> Bools:
    """0/1 columns, counts and codes are as good as ranks already. Says which columns were."""
    done = np.zeros(len(values), np.bool_)
    for j in range(len(values)):
        column = values[j]
        highest = 0
        lowest = NARROW
        strays = 0
        for first in range(0, len(column), 256):
            some = column[first : first + 256]
            ranks = narrow[j, first : first + 256]
            for i in range(len(some)):
                whole = signed(np.int32(some[i] if 0 <= some[i] < NARROW else 0.0))
                strays += whole != some[i]
                ranks[i] = whole + 1
                highest = max(highest, whole)
                lowest = min(lowest, whole)
            if strays:
                break
        done[j] = strays == 0
        top[j] = highest + 1 if highest > lowest else 1
    return done


@kernel
def _rank_sorted(
    block: Floats, orders: Ints, places: Ints, first: int, narrow: Array, out: Ranks
) -> None:
    """`places` are those of the block's columns in `narrow`, which starts at the column `first`."""
    ranks = np.empty(block.shape[1], np.uint32)
    for b, place in enumerate(places):
        j = first + place
        rank, previous = 0, -np.inf
        for row in orders[b]:
            value = block[b, unsigned(row)]
            rank += value != previous
            ranks[unsigned(row)], previous = rank, value
        out.top[j] = rank
        out.has_missing[j] = ranks[orders[b, 0]] == 0
        for i in range(len(ranks)):
            if rank <= NARROW:
                narrow[place, i] = ranks[i]
            else:
                out.wide[out.place[j], i] = ranks[i]


@kernel
def _keep_values(block: Floats, narrow: Array, first: int, out: Ranks) -> None:
    for b in range(len(block)):
        column, j = block[b], first + b
        if out.place[j] >= 0:
            kept = out.values[out.place[j]]
            for i in range(len(column)):
                kept[i] = column[i]
        else:
            by_rank, ranks = out.byte_values[j], narrow[b]
            for i in range(len(column)):
                by_rank[ranks[i]] = MISSING_BYTE if np.isnan(column[i]) else np.int8(column[i])
