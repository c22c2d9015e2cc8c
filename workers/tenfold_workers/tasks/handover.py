"""Passing a model from a tuning task to the next task of its batch, which would fit it again."""

from dataclasses import dataclass

from tenfold_workers.base import Model
from tenfold_workers.training import Candidate


@dataclass
class Handover:
    candidate: Candidate
    model: Model | None = None
    """None until it is fitted, and if that fails."""
