"""A column whose values are folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.plan.data import Label
from tenfold.tables.cells import to_ints
from tenfold_workers.arrays import Ints

_TRUTHS = {"true": 1.0, "t": 1.0, "yes": 1.0, "false": 0.0, "f": 0.0, "no": 0.0}
_LISTED = 20


@dataclass(frozen=True, eq=False)
class SplitColumn:
    name: str
    values: list[Any]
    """Sorted."""
    codes: Ints
    """Each row's position in `values`."""

    @classmethod
    def of(cls, name: str, column: pa.Array) -> SplitColumn:
        if column.null_count:
            raise InputError(
                f"The split column {name!r} is empty in {column.null_count:,} rows. "
                "Give every row a value."
            )
        encoded = column.dictionary_encode()
        values = encoded.dictionary.to_pylist()
        numbers = [_number(value) for value in values]
        keys = values if None in numbers else list(zip(numbers, values, strict=True))
        order = sorted(range(len(values)), key=keys.__getitem__)
        codes = np.argsort(order)[to_ints(encoded.indices)]
        return cls(name, [values[position] for position in order], codes)

    def code_of(self, wanted: Label, key: str) -> int:
        """The value that a plan means, though it may write false where the table has FALSE or 0."""
        for spelling in (str, _folded, _meaning):
            target = spelling(wanted)
            found = [code for code, value in enumerate(self.values) if spelling(value) == target]
            if len(found) == 1:
                return found[0]
        listed = ", ".join(repr(str(value)) for value in self.values[:_LISTED])
        more = ", ..." if len(self.values) > _LISTED else ""
        raise InputError(
            f"{key} is {wanted!r}, which is not a value of column {self.name!r}. "
            f"Choose one of {listed}{more}."
        )


def _folded(value: Any) -> str:
    return str(value).strip().casefold()


def _number(value: Any) -> float | None:
    try:
        return float(str(value))
    except ValueError:
        return None


def _meaning(value: Any) -> float | str:
    number = _number(value)
    return _TRUTHS.get(_folded(value), _folded(value)) if number is None else number
