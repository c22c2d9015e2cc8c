"""The code that results depend on: for task keys, the check between nodes and the manifest."""

import sys
import uuid
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import distributions, packages_distributions, version
from pathlib import Path
from typing import Any

from tenfold.errors import TenfoldError
from tenfold.version import __version__
from tenfold_workers.learners.sklearn.allowlist import PACKAGES, class_named, package_of
from tenfold_workers.sources import (
    imports_of,
    loaded_digest,
    package_digest,
    reachable,
    source_file,
)
from tenfold_workers.tasks.specs import Task

_LIBRARIES = ("llvmlite", "numba", "numpy", "pyarrow", "scikit-learn", "scipy")
_ALWAYS_COVERED = {"llvmlite", "numba", "numpy", "pyarrow", "sklearn", "scipy", "tenfold_workers"}
_DISTRIBUTIONS = {
    "catboost": ["catboost"],
    "lightgbm": ["lightgbm"],
    "xgboost": ["xgboost", "xgboost-cpu"],
}
"""Known, which spares reading every installed package's list of files."""
_WORKERS = package_digest("tenfold_workers", loaded_digest)


def fingerprint(estimators: Iterable[str | None] = ()) -> dict[str, str]:
    """Each library's version, and a digest of each package whose source may have been edited.

    `estimators` are classes' full names. It describes the code that this process has loaded.
    """
    found = dict(_core())
    for name in sorted(set(filter(None, estimators))):
        found |= _as_loaded(package_of(name), _class(name))
    return found


def estimators_of(task: Task[Any]) -> tuple[str, ...]:
    return task.shared_fit.candidates[0].params.estimators


def check_unedited(estimator: str) -> None:
    """A service or a notebook goes on running the code that it imported."""
    package = package_of(estimator)
    loaded = _class(estimator)
    for name, now in _on_disk(package, loaded).items():
        if _as_loaded(package, loaded).get(name) != now:
            raise TenfoldError(
                f"{name} has changed since this process imported {estimator}, so the old code "
                "would run. Restart the service, or Python."
            )


@cache
def _core() -> dict[str, str]:
    ours = {"tenfold": __version__, "tenfold_workers": f"source {_WORKERS}"}
    python = {"python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    return ours | python | {name: version(name) for name in _LIBRARIES}


def _class(name: str) -> type:
    try:
        found: type = class_named(name)
    except ValueError as error:
        raise TenfoldError(f"The {error}.") from error
    return found


@cache
def _as_loaded(package: str, estimator: type) -> dict[str, str]:
    """Reloading a module makes a new class, which is looked at afresh."""
    # A class that was typed into a notebook has no source, so its results are its own.
    unknown = {} if package == "sklearn" else {package: f"unknown {uuid.uuid4().hex}"}
    return {"skops": version("skops")} | unknown | _on_disk(package, estimator)


def _on_disk(package: str, estimator: type) -> dict[str, str]:
    """The estimator's package and what it imports. Installed libraries go by their versions."""
    if package in PACKAGES and (_is_covered(package) or _library(package)):
        return _library(package)

    def is_library(name: str) -> bool:
        return name != package and bool(_library(name))

    def imports(module: str) -> Iterable[str]:
        if _is_covered(package_of(module)) or is_library(package_of(module)):
            return ()
        return imports_of(module, file) if (file := source_file(module)) else ()

    modules = reachable([base.__module__ for base in estimator.__mro__], imports)
    found: dict[str, str] = {}
    for name in sorted(set(map(package_of, modules))):
        if is_library(name):
            found |= _library(name)
        elif not _is_covered(name) and (source := package_digest(name)):
            found[name] = f"source {source}"
    return found


def _is_covered(package: str) -> bool:
    return package in _ALWAYS_COVERED or package in sys.stdlib_module_names


@cache
def _library(package: str) -> dict[str, str]:
    """Its version, if it is installed as a copy. Nothing for what can be edited in place."""
    if _is_covered(package):
        return {}
    file = source_file(package)
    known = _DISTRIBUTIONS if package in _DISTRIBUTIONS else _installed()
    for name in known.get(package, []):
        for installed in distributions(name=name):
            folder = Path(str(installed.locate_file("")))
            if installed.read_text("RECORD") and (not file or file.is_relative_to(folder)):
                return {package: installed.version}
    return {}


@cache
def _installed() -> Mapping[str, list[str]]:
    return packages_distributions()
