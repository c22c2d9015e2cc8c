"""Packed codes, against the bytes that went in."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from tenfold_workers.data.packed_codes import CodePacker, code_at, column_of


@njit
def unpacked(codes):
    out = np.empty(codes.bytes.shape, np.int64)
    for j in range(len(out)):
        for row in range(out.shape[1]):
            out[j, row] = code_at(column_of(codes, j), row)
    return out


@given(st.lists(st.sampled_from([0, 1, 3, 4, 255]), min_size=1, max_size=30), st.integers(1, 9))
def test_every_code_comes_back_and_small_ones_share_bytes(highest, parts):
    random = np.random.default_rng(parts)
    codes = np.array([random.integers(top + 1, size=70) for top in highest], np.uint8)
    packer = CodePacker(*codes.shape)
    for columns in np.array_split(random.permutation(len(codes)), parts):
        packer.add(columns, codes[columns])
    assert unpacked(packer.codes).tolist() == codes.tolist()
    small = np.count_nonzero(codes.max(axis=1) < 4)
    assert packer.codes.bytes.any(axis=1).sum() <= len(codes) - small + -(-small // 4)
