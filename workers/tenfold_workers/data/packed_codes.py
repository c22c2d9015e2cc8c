"""A training set's columns as codes from 0 to 255, such as ranks or bins. Columns whose codes take
two bits, as those of bits and genotypes do, share a byte four at a time.
"""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Ints
from tenfold_workers.jit.decorators import kernel, outline, signed, step, unsigned

_TWO_BITS, _WHOLE_BYTE = 0b11, 0xFF


class PackedCodes(NamedTuple):
    bytes: Array
    """(columns, rows). Shared bytes fill it from the start, and whole ones from the end. The pages
    in between are never touched, and so take no memory.
    """
    fields: Array
    """For each column: its position in `bytes`, its shift and its mask."""


class PackedColumn(NamedTuple):
    bytes: Array
    shift: int
    mask: int


class CodePacker:
    """Fills `codes` a few columns at a time."""

    def __init__(self, columns: int, rows: int) -> None:
        fields = np.zeros((columns, 3), np.uint32)
        self.codes = PackedCodes(np.zeros((columns, rows), np.uint8), fields)
        self._shared = self._whole = 0

    def add(self, columns: Ints, codes: Array) -> None:
        """`codes` is (columns, rows), in bytes."""
        self._shared, self._whole = _pack(columns, codes, self._shared, self._whole, self.codes)


@outline
def column_of(codes: PackedCodes, column: int) -> PackedColumn:
    # Not a step, which could not count the reference that it gives to a kernel.
    j = unsigned(column)
    return PackedColumn(codes.bytes[codes.fields[j, 0]], codes.fields[j, 1], codes.fields[j, 2])


@step
def code_at(column: PackedColumn, row: int) -> int:
    return signed(np.uint8((column.bytes[unsigned(row)] >> column.shift) & column.mask))


@kernel
def _pack(
    columns: Ints, codes: Array, shared: int, whole: int, out: PackedCodes
) -> tuple[int, int]:
    """Is given, and gives, the numbers of columns so far in shared bytes and in whole ones."""
    for b, j in enumerate(columns):
        own, used_bits = codes[b], np.uint8(0)
        for i in range(len(own)):
            used_bits = np.uint8(used_bits | own[i])
        if used_bits <= _TWO_BITS:
            position, shift, mask = shared // 4, 2 * (shared % 4), _TWO_BITS
            shared += 1
        else:
            whole += 1
            position, shift, mask = len(out.bytes) - whole, 0, _WHOLE_BYTE
        out.fields[j, 0], out.fields[j, 1], out.fields[j, 2] = position, shift, mask
        target = out.bytes[position]
        for i in range(len(own)):
            target[i] |= own[i] << shift
    return shared, whole
