"""Fitting pipelines on one training set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tenfold_workers.arrays import Ints
from tenfold_workers.base import Model, Params, Postprocessor
from tenfold_workers.cache import LruCache
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.rows import Rows
from tenfold_workers.data.views import DataView
from tenfold_workers.hashing import derive_seed, digest, generator, meaning
from tenfold_workers.learners.registry import learner_named
from tenfold_workers.pipeline import Pipeline
from tenfold_workers.postprocessing.target_transform import BackTransform, Transform, transformed
from tenfold_workers.preprocessing.encoding import Encoder, fit_encoder
from tenfold_workers.preprocessing.feature_selection import keep_top, narrowed, rank_features
from tenfold_workers.preprocessing.params import PrepParams

_winners = LruCache[Model](most_bytes=2**27)


@dataclass(frozen=True, eq=False)
class Candidate:
    params: Params
    prep: PrepParams
    transform: Transform = "none"


@dataclass(frozen=True, eq=False)
class SharedFit:
    """Candidates that differ only along the learner's path, or in `top`."""

    learner: str
    candidates: tuple[Candidate, ...]
    max_train_rows: int | None
    seed: int
    features: tuple[int, ...] | None = None
    """The only ones that it sees, in ascending order."""
    smearing: float = 1.0
    postprocessors: tuple[Postprocessor, ...] = ()
    """These two are for a winner, and were fitted to its inner folds' predictions."""

    @property
    def transform(self) -> Transform:
        return self.candidates[0].transform

    @cached_property
    def by_top(self) -> dict[int | None, list[int]]:
        """The candidates' positions, by how many features they keep."""
        by_top: dict[int | None, list[int]] = {}
        for position, candidate in enumerate(self.candidates):
            by_top.setdefault(candidate.prep.top, []).append(position)
        return by_top

    @cached_property
    def digest(self) -> str:
        return digest(self.model_digest, self.smearing, meaning(self.postprocessors))

    @cached_property
    def model_digest(self) -> str:
        """Of what the learner's own fit depends on."""
        settings = [c.params.model_dump_json() + c.prep.model_dump_json() for c in self.candidates]
        return digest(
            self.learner,
            *settings,
            self.max_train_rows,
            self.seed,
            self.transform,
            repr(self.features),
        )


class Training:
    """One shared fit on one training set. Features are ranked once, for every value of `top`."""

    def __init__(self, shared_fit: SharedFit, dataset: Dataset, rows: Rows) -> None:
        self.shared_fit = shared_fit
        self.learner = learner_named(shared_fit.learner)
        self.seed = derive_seed(shared_fit.seed, rows.digest)
        self.dataset = dataset
        whole = DataView.of(transformed(dataset, shared_fit.transform), rows)
        if shared_fit.features:
            whole = narrowed(whole, np.array(shared_fit.features))
        self.view = _subsample(whole, shared_fit.max_train_rows, self.seed)
        """With the target that the learner is fitted to."""
        self.back_transform = None
        if shared_fit.transform != "none":
            self.back_transform = BackTransform.of(
                shared_fit.transform, self.view, shared_fit.smearing
            )
        self._rows = rows
        selects = any(shared_fit.by_top)
        self._ranking = rank_features(self.view) if selects else np.arange(0)

    def fit(
        self, positions: Sequence[int], for_new_data: bool = False
    ) -> tuple[Pipeline, DataView]:
        """Also gives the rows as the learner saw them."""
        candidates = [self.shared_fit.candidates[position] for position in positions]
        prep = candidates[0].prep
        encoder, train = self.preprocess(prep, for_new_data)
        model = self.learner.fit(train, [c.params for c in candidates], self.seed, prep.scale)
        return self._pipeline(encoder, model), train

    def fit_winner(
        self, model: Model | None, for_new_data: bool = False
    ) -> tuple[Pipeline, DataView]:
        """`fit` for the one candidate, unless its model is at hand."""
        if model is None:
            return self.fit([0], for_new_data)
        encoder, train = self.preprocess(self.shared_fit.candidates[0].prep, for_new_data)
        return self._pipeline(encoder, model), train

    def keep(self, winner: Model) -> None:
        """An ensemble, or dependence, may soon need this fit again."""
        if model := winner.without_training_rows():
            _winners.setdefault(self._key, model, sum(a.nbytes for a in model.export().values()))

    def refit(self, for_new_data: bool = False) -> Pipeline:
        """A winner's pipeline, only to predict with."""
        return self.fit_winner(_winners.get(self._key), for_new_data)[0]

    def preprocess(self, prep: PrepParams, for_new_data: bool = False) -> tuple[Encoder, DataView]:
        learner = self.learner
        train = self.view
        if prep.top:
            train = keep_top(train, self._ranking, prep.top, prep.keep)
        scale = prep.scale and not learner.scales_itself
        options = {"native": learner.native, "scale": scale, "for_new_data": for_new_data}
        fit = partial(fit_encoder, train, prep, **options)
        encoder = train.memo.get(fit, "encoder", prep.model_dump_json(), *options.values())
        return encoder, encoder.apply(train)

    @property
    def _key(self) -> str:
        return digest(self.dataset.digest, self.shared_fit.model_digest, self._rows.digest)

    def _pipeline(self, encoder: Encoder, model: Model) -> Pipeline:
        steps = (self.back_transform,) if self.back_transform else self.shared_fit.postprocessors
        return Pipeline.of(self.shared_fit.learner, encoder, model, steps)


def _subsample(view: DataView, most: int | None, seed: int) -> DataView:
    """A random part of the rows, in which each class keeps its share."""
    if most is None or len(view) <= most:
        return view
    order: Ints = generator(seed, "thin").permutation(len(view))
    if view.n_classes:
        order = order[np.argsort(view.y[order].astype(np.int16), kind="stable")]
    return view.take(np.sort(order[(2 * np.arange(most) + 1) * len(view) // (2 * most)]))
