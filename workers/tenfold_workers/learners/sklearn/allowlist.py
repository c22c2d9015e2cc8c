"""Which estimators and settings a plan may name. A plan can come from someone else."""

import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from tenfold_workers.text import did_you_mean

BOOSTERS = ("xgboost", "lightgbm", "catboost")
PACKAGES = ("sklearn", *BOOSTERS)

_NOT_LIBRARY_CODE = {"conftest", "externals", "setup", "testing", "tests"}
_OUTSIDE_NAME = re.compile(
    r"(^|_)(memory|cache|dir|directory|folder|path|file|filename|url|uri|host|address|machines"
    r"|callback|func|function|module|command)s?(_|$)"
)
_PLAIN_TEXT = re.compile(r"[\w:@.,+\-()\[\] ]*")
"""No path, URL or key=value: LightGBM joins its settings into one line, and parses that again."""


def check_allowed(estimator: str, packages: Sequence[str]) -> None:
    """Judges by the name alone, so that nothing is imported."""
    parts = estimator.split(".")
    allowed = (*PACKAGES, *packages)
    if len(parts) < 2 or not all(part.isidentifier() for part in parts):
        raise ValueError(
            f"estimator {estimator!r} must be a class's full name, such as 'sklearn.svm.SVC'"
        )
    if not is_within(estimator, allowed):
        raise ValueError(
            f"estimator {estimator!r} is not in an allowed package ({', '.join(allowed)}). "
            "Only the person who starts run or serve can add one"
        )
    if any(part.startswith("_") or part in _NOT_LIBRARY_CODE for part in parts[1:]):
        raise ValueError(f"estimator {estimator!r} is private to its package: use a public name")


def is_within(name: str, packages: Sequence[str]) -> bool:
    return any(name.startswith(f"{package}.") for package in packages)


def package_of(name: str) -> str:
    return name.partition(".")[0]


def class_named(name: str) -> Any:
    """A class that its package defines, and does not merely import."""
    path, _, attribute = name.rpartition(".")
    try:
        module = import_module(path)
        found = getattr(module, attribute, None)
    except (ImportError, OSError) as error:
        raise ValueError(
            f"estimator {name!r} cannot be imported ({error}): check the name, or install it"
        ) from None
    if found is None:
        raise ValueError(f"{path} has no {attribute!r}.{did_you_mean(attribute, dir(module))}")
    if not isinstance(found, type) or package_of(found.__module__) != package_of(name):
        raise ValueError(f"estimator {name!r} is not a class that {package_of(name)} defines")
    return found


def estimator_class(name: str) -> Any:
    found = class_named(name)
    if not all(hasattr(found, method) for method in ("fit", "predict", "get_params")):
        raise ValueError(f"{name} is not an estimator that can fit and predict: choose another")
    return found


def check_setting(name: str, value: Any) -> None:
    if isinstance(value, str):
        if _OUTSIDE_NAME.search(name.lower()) or not _PLAIN_TEXT.fullmatch(value):
            raise ValueError(
                f"{name} = {value!r} could name a file, an address or code, which a plan may "
                "not do: remove it"
            )
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            check_setting(name, key)
            check_setting(f"{name}_{key}" if isinstance(key, str) else name, item)
