"""Copying rows and columns out of a matrix, quickly. Loading a table does without these kernels."""

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.data.matrix import MISSING_BYTE, Blocks, Matrix
from tenfold_workers.jit.decorators import kernel, step, unsigned

_TILE_ROWS, _TILE_COLUMNS = 256, 16


def gather_columns(x: Matrix, rows: Ints, columns: Ints) -> Floats:
    """(columns, rows)"""
    return _gather_columns(x.blocks, *_stored(x, rows, columns))


def gather_rows(x: Matrix, rows: Ints, columns: Ints) -> Floats:
    """(rows, columns)"""
    return _gather_rows(x.blocks, *_stored(x, rows, columns))


def _stored(x: Matrix, rows: Ints, columns: Ints) -> tuple[Ints, Ints, Ints]:
    stored = np.array(rows) if x.stored_rows is None else x.stored_rows[rows]
    return x.kind[columns], x.place[columns], stored


@kernel
def _gather_columns(blocks: Blocks, kind: Ints, place: Ints, rows: Ints) -> Floats:
    out = np.empty((len(kind), len(rows)))
    for j in range(len(kind)):
        _read(blocks, kind[j], place[j], rows, out[j])
    return out


@kernel
def _gather_rows(blocks: Blocks, kind: Ints, place: Ints, rows: Ints) -> Floats:
    out = np.empty((len(rows), len(kind)))
    tile = np.empty((_TILE_COLUMNS, _TILE_ROWS + 8))  # padded, so that its rows share no cache set
    for top in range(0, len(rows), _TILE_ROWS):
        some = rows[top : top + _TILE_ROWS]
        for left in range(0, len(kind), _TILE_COLUMNS):
            width = min(_TILE_COLUMNS, len(kind) - left)
            for j in range(width):
                _read(blocks, kind[left + j], place[left + j], some, tile[j])
            for i in range(len(some)):
                to = out[top + i, left : left + width]
                for j in range(width):
                    to[j] = tile[j, i]
    return out


@step
def _read(blocks: Blocks, kind: int, place: int, rows: Ints, out: Floats) -> None:
    if kind == 0:
        _read_whole(blocks[0][place], MISSING_BYTE, rows, out)
    elif kind == 1:
        _read_whole(blocks[1][place], -(2**15), rows, out)
    elif kind == 2:
        _read_real(blocks[2][place], rows, out)
    else:
        _read_real(blocks[3][place], rows, out)


@step
def _read_whole(column: Array, missing: int, rows: Ints, out: Floats) -> None:
    for i in range(len(rows)):
        value = column[unsigned(rows[i])]
        out[i] = np.nan if value == missing else value


@step
def _read_real(column: Array, rows: Ints, out: Floats) -> None:
    for i in range(len(rows)):
        out[i] = column[unsigned(rows[i])]
