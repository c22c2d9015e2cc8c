"""Libraries that are installed only on request."""

from importlib import import_module
from typing import Any

from tenfold.errors import InputError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the {module} package: pip install 'tenfold[{extra}]'"
        ) from error
