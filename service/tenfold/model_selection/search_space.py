"""From a plan's model to its checked candidates, grouped by the fits that they can share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from tenfold.errors import InputError
from tenfold.model_selection.grid import MOST_CANDIDATES, axes_of, combinations
from tenfold.model_selection.sweep import ModelSpec
from tenfold.plan.loading import as_written, validate
from tenfold.plan.schema import ModelPlan
from tenfold.tables.layout import Layout
from tenfold_workers.base import Params, Shape
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.hashing import derive_seed
from tenfold_workers.learners.registry import (
    BASELINE,
    KNOWN_AS,
    OBJECT,
    learner_named,
    plan_learners,
)
from tenfold_workers.pickled import Pickled
from tenfold_workers.postprocessing.target_transform import Transform, check_transform, transformed
from tenfold_workers.preprocessing.params import PrepParams
from tenfold_workers.text import did_you_mean
from tenfold_workers.training import Candidate

type SpecCache = dict[tuple[object, ...], dict[int, ModelSpec]]
"""By model, and then by the rows of the smallest training set."""


@dataclass(frozen=True)
class SearchSpaceBuilder:
    """Expands each of a plan's models against one dataset."""

    dataset: Dataset
    layout: Layout
    smallest_train: int
    seed: int
    allowed_packages: Sequence[str]
    pickled: Mapping[str, Pickled] = field(default_factory=dict)
    """The estimator objects, by their model's name."""
    known: SpecCache = field(default_factory=dict)
    """Shared by the builders for a table's targets."""
    _transformed: dict[Transform, Dataset] = field(default_factory=dict)

    def shape(self, model: ModelPlan, prep: PrepParams) -> Shape:
        own = self._features(model)
        levels = self.dataset.levels if own is None else self.dataset.levels[list(own)]
        features = min(len(levels), prep.top + len(set(prep.keep))) if prep.top else len(levels)
        widening = 1.0
        if not learner_named(model.learner).native:
            widening = float(np.clip(levels, 1, prep.max_levels).mean())
        rows = min(self.smallest_train, model.max_train_rows or self.smallest_train)
        in_bytes = float(np.mean(self.dataset.x.in_bytes & (self.dataset.levels == 0)))
        return Shape(rows, round(features * widening), self.dataset.n_classes, in_bytes)

    def with_default_grid(self, model: ModelPlan, in_default_plan: bool = False) -> ModelPlan:
        learner = learner_named(model.learner)
        if model.params is not None or learner.blends:
            return model
        tops = _prep_axes(model, "prep.").get("top", [])
        top = min((top for top in tops if type(top) is int and top > 0), default=None)
        shape = self.shape(model, PrepParams(top=top))
        grids = learner.portfolio(shape) if in_default_plan else [learner.default_grid(shape)]
        params = [{k: axis if len(axis) > 1 else axis[0] for k, axis in g.items()} for g in grids]
        return model.model_copy(update={"params": params if len(params) > 1 else params[0]})

    def build(self, model: ModelPlan, position: int) -> ModelSpec:
        where = f"models[{position}]"
        given = self.pickled[model.title].digest if model.title in self.pickled else None
        by_rows = self.known.setdefault((repr(model), given, self.dataset.classes), {})
        earlier = next(iter(by_rows.values()), None)
        for candidate in earlier.candidates if earlier else ():
            self._check(model, candidate.params, where, candidate.transform)
        if self.smallest_train not in by_rows:
            by_rows[self.smallest_train] = self._build(model, where, earlier)
        return by_rows[self.smallest_train]

    def _build(self, model: ModelPlan, where: str, earlier: ModelSpec | None) -> ModelSpec:
        """`earlier` is for another number of rows, and has the same candidates."""
        learner = learner_named(model.learner)
        if model.calibrate and not self.dataset.classes:
            raise InputError(
                f"{where}.calibrate is for classes, and this is a regression: remove it."
            )
        settings, candidates = (
            (earlier.settings, earlier.candidates) if earlier else self._candidates(model, where)
        )
        by_prep = {prep: self.shape(model, prep) for prep in {c.prep for c in candidates}}
        shapes = [by_prep[candidate.prep] for candidate in candidates]
        pairs = [(c.params, shape) for c, shape in zip(candidates, shapes, strict=True)]
        left_out = {i: why for i, pair in enumerate(pairs) if (why := learner.obstacle(*pair))}
        if len(left_out) == len(candidates):
            raise InputError(f"{where} ({model.title}) has no candidate to fit: {left_out[0]}.")
        complexity = [(shape.columns, *learner.complexity(p, shape)) for p, shape in pairs]
        simplest_first = sorted(range(len(pairs)), key=complexity.__getitem__)
        fit_groups: dict[str, list[int]] = {}
        for i, candidate in enumerate(candidates):
            if i not in left_out:
                shared = candidate.params.model_dump_json(exclude=learner.path(candidate.params))
                shared += candidate.prep.model_dump_json(exclude={"top"}) + candidate.transform
                fit_groups.setdefault(shared, []).append(i)
        return ModelSpec(
            name=model.title,
            learner_name=model.learner,
            candidates=candidates,
            settings=settings,
            simplicity=np.argsort(simplest_first).tolist(),
            left_out=left_out,
            shapes=shapes,
            fit_groups=list(fit_groups.values()),
            max_train_rows=model.max_train_rows,
            features=self._features(model),
            calibrate=model.calibrate,
            timeout=model.timeout,
        )

    def baseline(self) -> ModelSpec:
        shape = Shape(self.smallest_train, 0, self.dataset.n_classes)
        candidates = [Candidate(Params(), PrepParams())]
        return ModelSpec(BASELINE, BASELINE, candidates, [{}], [0], {}, [shape], [[0]])

    def _features(self, model: ModelPlan) -> tuple[int, ...] | None:
        """A date brings its parts."""
        if model.features is None:
            return None
        where = f"features, of the model {model.title!r},"
        named = {feature_position(self.dataset, name, where) for name in model.features}
        parts = (j for j, f in enumerate(self.layout.features) if f.source in model.features)
        return tuple(sorted({*named, *parts}))

    def _candidates(
        self, model: ModelPlan, where: str
    ) -> tuple[list[dict[str, Any]], list[Candidate]]:
        if model.estimator is not None:
            self._check_estimator(model, model.estimator, where)
        found: dict[str, tuple[dict[str, Any], Candidate]] = {}
        for grid in model.grids:
            for setting, candidate in self._expand(model, grid, where):
                found.setdefault(repr(setting), (setting, candidate))
                if len(found) > MOST_CANDIDATES:
                    raise InputError(
                        f"{where} has over {MOST_CANDIDATES:,} candidates, counting each point at "
                        "which it may stop early. Use fewer values, or sample = N."
                    )
        return [setting for setting, _ in found.values()], [each for _, each in found.values()]

    def _expand(
        self, model: ModelPlan, given: dict[str, Any], where: str
    ) -> Iterator[tuple[dict[str, Any], Candidate]]:
        def takes(name: str, value: Any) -> bool:
            try:
                self._params(model, {name: value}, where)
            except InputError:
                return False
            return True

        params = axes_of(
            given, f"{where}.params.", takes, learner_named(model.learner).column_lists
        )
        prep = _prep_axes(model, f"{where}.prep.")
        transforms = axes_of({"transform": model.transform}, "", takes, ())["transform"]
        axes = [*params.values(), *prep.values(), transforms]
        seed = derive_seed(self.seed, "random search", model.title)
        for *point, named_transform in combinations(axes, model.sample, seed, where):
            own = dict(zip(params, point, strict=False))
            preparing = dict(zip(prep, point[len(params) :], strict=True))
            prepared = self._prep(model, preparing, where)
            named = {f"prep_{k}" if k in own else k: v for k, v in preparing.items()}
            if named_transform:
                named["target_transform" if "transform" in own else "transform"] = named_transform
            transform: Transform = named_transform or "none"
            checked = self._params(model, own, where, transform)
            for change, changed in _at_checkpoints(model, checked):
                yield own | change | named, Candidate(changed, prepared, transform)

    def _check_estimator(self, model: ModelPlan, estimator: str, where: str) -> None:
        if any("estimator" in grid for grid in model.grids):
            raise InputError(f"{where}.params.estimator: a plan cannot nest or swap estimators.")
        try:
            learner_named(model.learner).check_estimator(estimator, self.allowed_packages)
        except ValueError as error:
            raise InputError(f"{where}.estimator: {_sentence(error)}") from None

    def _params(
        self, model: ModelPlan, values: dict[str, Any], where: str, transform: Transform = "none"
    ) -> Params:
        learner = learner_named(model.learner)
        values = values | ({"estimator": model.estimator} if model.estimator else {})
        if model.learner == OBJECT:
            values["pickled"] = self.pickled[model.title]
        params: Params = validate(learner.params, values, f"{where}.params.")
        self._check(model, params, where, transform)
        return params

    def _check(self, model: ModelPlan, params: Params, where: str, transform: Transform) -> None:
        try:
            learner_named(model.learner).check(params, self._with_transform(transform))
        except ValueError as error:
            raise InputError(f"{where} ({model.title}): {_sentence(error)}") from None

    def _with_transform(self, transform: Transform) -> Dataset:
        if transform not in self._transformed:
            check_transform(transform, self.dataset)
            self._transformed[transform] = transformed(self.dataset, transform)
        return self._transformed[transform]

    def _prep(self, model: ModelPlan, values: dict[str, Any], where: str) -> PrepParams:
        prep = validate(
            PrepParams, {"scale": learner_named(model.learner).scaled} | values, f"{where}.prep."
        )
        for name in prep.keep:
            feature_position(self.dataset, name, f"{where}.prep.keep")
            if model.features and name not in model.features:
                raise InputError(f"{where}.prep.keep names {name!r}, which its features lack.")
        if prep.keep and "top" not in values:
            raise InputError(
                f"{where}.prep.keep adds to the features that top selects: set top too."
            )
        return prep


def check_learner(model: ModelPlan, where: str, has_object: bool = False) -> None:
    """What needs no data."""
    names = plan_learners()
    if model.learner == OBJECT and not has_object:
        raise InputError(f"{where} stands for an estimator object. Pass that to tenfold.run again.")
    if model.learner not in (*names, OBJECT):
        hint = did_you_mean(model.learner, names)
        if meant := KNOWN_AS.get(model.learner.lower().replace(" ", "_").replace("-", "_")):
            hint = f" For that, use {meant}."
        raise InputError(
            f"{where}.learner = {as_written(model.learner)}: it should be one of "
            f"{', '.join(names)}.{hint}"
        )
    for transform in (
        [model.transform] if isinstance(model.transform, str) else model.transform or ()
    ):
        if transform not in get_args(Transform):
            raise InputError(
                f"{where}.transform = {as_written(transform)}: it should be one of "
                f"{', '.join(get_args(Transform))}."
            )
    if learner_named(model.learner).blends:
        for key in ("params", "prep", "features", "transform", "sample", "max_train_rows"):
            if getattr(model, key):
                raise InputError(f"{where} blends the other models, and takes no {key}: remove it.")
    if learner_named(model.learner).wraps_estimator and model.estimator is None:
        raise InputError(f'{where}: learner "{model.learner}" needs estimator = "PACKAGE.CLASS".')
    if not learner_named(model.learner).wraps_estimator and model.estimator is not None:
        raise InputError(f'{where}: learner "{model.learner}" takes no estimator.')


def _at_checkpoints(model: ModelPlan, params: Params) -> list[tuple[dict[str, Any], Params]]:
    """Each point at which a fit may stop early is a candidate: what changes, and its parameters."""
    changes = learner_named(model.learner).checkpoints(params)
    return [(change, params.model_copy(update=change)) for change in changes] or [({}, params)]


def _prep_axes(model: ModelPlan, where: str) -> dict[str, list[Any]]:
    return axes_of(model.prep, where, lambda *_: False, column_lists=["keep"])


def feature_position(dataset: Dataset, name: str, where: str) -> int:
    if name not in dataset.positions:
        hint = did_you_mean(name, dataset.names)
        raise InputError(f"{where} names {name!r}, which is not one of the features.{hint}")
    return dataset.positions[name]


def _sentence(error: Exception) -> str:
    return str(error) if str(error).endswith((".", "?")) else f"{error}."
