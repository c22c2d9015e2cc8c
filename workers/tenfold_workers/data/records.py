"""The form in which task results are sent and stored: JSON, and then their arrays' bytes.

A sweep has up to millions of small results, and an Arrow file for each takes longer than many fits.
"""

import json
from typing import Any, ClassVar

import numpy as np

from tenfold_workers.arrays import Array

_WORD = 8
"""The header's length takes this many bytes, and each array starts at a multiple of it."""
_PLAIN = (float, int, str)
_DECODER = json.JSONDecoder()


class Record:
    """A dataclass that `dumps` can store. It may hold arrays, bytes, tuples and other records."""

    by_name: ClassVar[dict[str, type[Record]]] = {}

    def __init_subclass__(cls) -> None:
        Record.by_name[cls.__name__] = cls


def dumps(record: Record) -> bytes:
    body = bytearray()

    def stored(array: Array) -> list[Any]:
        place = [array.dtype.str, array.shape, len(body)]
        body.extend(array.tobytes())
        body.extend(bytes(-len(body) % _WORD))
        return place

    def encoded(value: Any) -> Any:
        if isinstance(value, Record):
            kind = type(value)  # Members that are at their defaults are left out.
            members = {
                name: member if isinstance(member, _PLAIN) else encoded(member)
                for name, member in vars(value).items()
                if member is not getattr(kind, name, NotImplemented)
            }
            return {"record": [kind.__name__, members]}
        if isinstance(value, np.ma.MaskedArray):
            return {"masked": [stored(value.data), stored(np.ma.getmaskarray(value))]}
        if isinstance(value, bytes):
            return {"bytes": stored(np.frombuffer(value, np.uint8))}
        if isinstance(value, np.ndarray):
            return {"array": stored(value)}
        return list(map(encoded, value)) if isinstance(value, tuple) else value

    header = json.dumps(encoded(record)).encode()
    header += b" " * (-len(header) % _WORD)
    return b"".join([len(header).to_bytes(_WORD), header, body])


def loads(packed: bytes) -> Record:
    """Its arrays are read-only views of the bytes."""
    start = _WORD + int.from_bytes(packed[:_WORD])

    def array(dtype: str, shape: list[int], offset: int) -> Array:
        return np.ndarray(shape, dtype, packed, start + offset)

    def decoded(value: Any) -> Any:
        if not isinstance(value, dict):
            return tuple(map(decoded, value)) if isinstance(value, list) else value
        [(kind, content)] = value.items()
        if kind == "record":
            name, members = content
            for key, member in members.items():
                if not isinstance(member, _PLAIN):
                    members[key] = decoded(member)
            # As pickle does it. A frozen dataclass's own constructor is slow.
            record = object.__new__(Record.by_name[name])
            vars(record).update(members)
            return record
        if kind == "masked":
            return np.ma.MaskedArray(array(*content[0]), array(*content[1]))
        return array(*content).tobytes() if kind == "bytes" else array(*content)

    record: Record = decoded(_DECODER.raw_decode(packed[_WORD:start].decode())[0])
    return record
