"""A program's own objects, on their way to the tasks."""

import io
import pickle
import secrets
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from types import FunctionType
from typing import Any

import numpy as np

from tenfold_workers.hashing import digest

PICKLE = "pickle"
"""Among the allowed packages, this lets a saved model that holds such objects be loaded."""
LIBRARIES = {
    "catboost",
    "imblearn",
    "lightgbm",
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "sklearn",
    "xgboost",
}


@dataclass(frozen=True)
class Pickled:
    content: bytes = field(repr=False, compare=False)
    digest: str

    @classmethod
    def of(cls, value: Any) -> Pickled:
        """Classes and functions from a notebook go by value.

        A program's own code may read anything, so what uses it gets a digest that no other run has.
        """
        import cloudpickle

        packages: set[str] = set()

        class Recording(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, part: Any) -> Any:
                if isinstance(part, type | FunctionType):
                    packages.add(str(part.__module__).partition(".")[0])
                return super().reducer_override(part)

        Recording(file := io.BytesIO()).dump(value)
        content, used = file.getvalue(), sorted(packages - sys.stdlib_module_names)
        if not LIBRARIES.issuperset(used):
            return cls(content, secrets.token_hex(16))
        versions = (sys.modules[name].__version__ for name in used)
        return cls(content, digest(np.frombuffer(content, np.uint8), *versions))

    @property
    def value(self) -> Any:
        """Shared by the tasks of a process, which must not change it."""
        return _load(self)


@lru_cache(maxsize=32)
def _load(pickled: Pickled) -> Any:
    return pickle.loads(pickled.content)
