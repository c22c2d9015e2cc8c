"""Content keys, and the seeds that derive from them."""

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np
import xxhash

from tenfold_workers.arrays import Array, Ints


def digest(*parts: str | int | float | Array | None) -> str:
    hasher, text = None, ""
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher = hasher or xxhash.xxh3_128()
            hasher.update(f"{text}{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
            text = ""
        else:
            text += f"{part!r};"
    if hasher is None:
        return text_digest(text)
    hasher.update(text.encode())
    return hasher.hexdigest()


def derive_seed(*parts: str | int) -> int:
    """A 63-bit seed from another seed and what it is for."""
    return int(digest(*parts)[:16], 16) >> 1


def generator(*parts: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*parts))


def pick_rows(count: int, most: int | None, *seed: str | int) -> Ints:
    """All positions, or a random `most` of them, in order."""
    if most is None or count <= most:
        return np.arange(count)
    return np.sort(generator(*seed).choice(count, most, replace=False))


def text_digest(text: str) -> str:
    return xxhash.xxh3_128_hexdigest(text.encode())


def meaning(value: Any) -> str:
    """A digest of the fields that a dataclass compares, taking a member's own where it has one."""
    if isinstance(value, np.ndarray):
        return digest(value)
    if (names := _compared_fields(value.__class__)) is not None:
        members = [getattr(value, name) for name in names]
    elif isinstance(value, tuple | list) and value and not isinstance(value[0], int | str | tuple):
        members = list(value)
    else:
        return repr(value)
    parts = [
        own if type(own) in _PLAIN else getattr(own, "digest", None) or meaning(own)
        for own in members
    ]
    return text_digest(f"{type(value).__name__}{parts}")


_PLAIN = {type(None), bool, int, float, str}


@cache
def _compared_fields(kind: type) -> list[str] | None:
    return [field.name for field in fields(kind) if field.compare] if is_dataclass(kind) else None
