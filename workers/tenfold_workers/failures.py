"""Putting an error into words for a report."""

import logging

NO_PROBABILITIES = (
    "It gives no probabilities, so each class gets 0 or 1. Do not judge it by brier or log_loss, "
    'unless you add calibrate = "sigmoid".'
)
NOT_FINITE = "its predictions, or their errors, are not finite numbers"

log = logging.getLogger(__name__)


def logged(error: BaseException) -> str:
    """Logs the traceback, and gives the cause for the report."""
    log.warning("A task met an error.", exc_info=error)
    return cause_of(error)


def cause_of(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        error = RuntimeError(f"it called sys.exit({error.code!r})")
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]
