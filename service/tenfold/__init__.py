"""Fast, honest nested cross-validation. Names load on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tenfold.version import __version__

if TYPE_CHECKING:
    from tenfold.api import run
    from tenfold.errors import InputError, InputWarning, TenfoldError
    from tenfold.estimators.auto import AutoClassifier, AutoRegressor
    from tenfold.estimators.learners import (
        BoostClassifier,
        BoostRegressor,
        ForestClassifier,
        ForestRegressor,
    )
    from tenfold.jobs.client.client import Client
    from tenfold.plan.schema import Plan
    from tenfold.report.report import Report

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "BoostClassifier",
    "BoostRegressor",
    "Client",
    "ForestClassifier",
    "ForestRegressor",
    "InputError",
    "InputWarning",
    "Plan",
    "Report",
    "TenfoldError",
    "__version__",
    "run",
]

_HOMES = {
    "AutoClassifier": "estimators.auto",
    "AutoRegressor": "estimators.auto",
    "BoostClassifier": "estimators.learners",
    "BoostRegressor": "estimators.learners",
    "ForestClassifier": "estimators.learners",
    "ForestRegressor": "estimators.learners",
    "Client": "jobs.client.client",
    "InputError": "errors",
    "InputWarning": "errors",
    "Plan": "plan.schema",
    "Report": "report.report",
    "TenfoldError": "errors",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tenfold' has no attribute {name!r}")
    return getattr(import_module(f"tenfold.{_HOMES[name]}"), name)
