"""A weighted average of other learners' pipelines. The service chooses them, and their weights."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from pydantic import InstanceOf, field_serializer

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.base import Cost, Learner, Model, Params, Paths, Shape, Swap, UnseenLabels
from tenfold_workers.data.validation import checked, positive, require
from tenfold_workers.data.views import Columns, DataView
from tenfold_workers.inspection.contributions import along_paths
from tenfold_workers.inspection.swaps import Probe
from tenfold_workers.learners.registry import learner_named
from tenfold_workers.onnx_graph import Tensor
from tenfold_workers.pipeline import Pipeline, load_pipeline
from tenfold_workers.training import SharedFit, Training


class EnsembleParams(Params):
    members: tuple[InstanceOf[SharedFit], ...] = ()
    """Each has one candidate."""
    weights: tuple[float, ...] = ()

    @field_serializer("members")
    def _as_digests(self, members: tuple[SharedFit, ...]) -> list[str]:
        return [member.digest for member in members]

    @property
    def estimators(self) -> tuple[str, ...]:
        each = (member.candidates[0].params.estimators for member in self.members)
        return tuple(sorted({name for names in each for name in names}))


@dataclass(frozen=True)
class EnsembleModel(Model):
    members: Sequence[Pipeline]
    weights: Floats

    @property
    def stores_training_rows(self) -> bool:
        return any(member.stores_training_rows for member in self.members)

    def with_unseen_labels(self, labels: UnseenLabels) -> Model | None:
        if not any(member.reads_unseen_labels for member in self.members):
            return None
        return EnsembleModel([m.with_unseen_labels(labels) for m in self.members], self.weights)

    def predict(self, x: Floats) -> Floats:
        parts = (
            w * member.predict(x) for member, w in zip(self.members, self.weights, strict=True)
        )
        return np.asarray(sum(parts))

    def predict_swapped(self, x: Floats, swap: Swap) -> Floats:
        """Each member takes its own shortcut."""
        groups = [group.tolist() for group in swap.groups]
        outputs = self.members[0].predict(x[:1]).shape[-1]
        total = np.zeros((len(groups), *swap.picks.shape, outputs))
        for member, weight in zip(self.members, self.weights, strict=True):
            probe = Probe(member, x, outputs)
            unchanged = np.ones(len(groups), bool)
            for positions, predicted in probe.swapped(swap.donors, swap.picks, groups):
                total[positions] += weight * predicted
                unchanged[positions] = False
            if unchanged.any():
                total[unchanged] += weight * probe.prediction
        return total

    def predict_paths(self, x: Floats, paths: Paths) -> Floats:
        parts = (
            weight * along_paths(member, x, paths)
            for member, weight in zip(self.members, self.weights, strict=True)
        )
        return np.asarray(sum(parts))

    def to_onnx(self, x: Tensor) -> Tensor:
        first, *others = (
            member.to_onnx(x) * float(w)
            for member, w in zip(self.members, self.weights, strict=True)
        )
        return sum(others, first)

    def used_columns(self) -> Ints:
        return np.unique(np.concatenate([member.used_features() for member in self.members]))

    def export(self) -> NamedArrays:
        saved = (np.frombuffer(member.save(), np.uint8) for member in self.members)
        return {f"member_{i}": file for i, file in enumerate(saved)} | {"weights": self.weights}

    def validate(self, columns: Columns) -> int:
        outputs = {member.validate(columns.levels) for member in self.members}
        require(len(outputs) == 1, "its members predict different things")
        return outputs.pop()


class Ensemble(Learner[EnsembleParams]):
    params = EnsembleParams
    title = "a weighted average of the other models, by greedy ensemble selection"
    native = True
    blends = True

    def path(self, params: EnsembleParams) -> set[str]:
        return set()

    def default_grid(self, shape: Shape) -> dict[str, list[Any]]:
        return {}

    def complexity(self, params: EnsembleParams, shape: Shape) -> tuple[float, ...]:
        return (len(params.members),)

    def cost(self, candidates: Sequence[EnsembleParams], shape: Shape) -> Cost:
        totals = np.zeros(4)
        for member in candidates[0].members:
            rows = min(shape.rows, member.max_train_rows or shape.rows)
            [candidate] = member.candidates
            columns = len(member.features) if member.features else shape.columns
            own = Shape(rows, min(columns, candidate.prep.top or columns), shape.classes)
            totals += astuple(learner_named(member.learner).cost([candidate.params], own))[:4]
        return Cost(*totals.tolist())

    def fit(
        self, train: DataView, candidates: Sequence[EnsembleParams], seed: int, scale: bool
    ) -> Model:
        [params] = candidates
        assert train.source is not None, "members do their own sampling and preprocessing"
        trainings = (Training(member, train.dataset, train.source) for member in params.members)
        members = [training.refit(for_new_data=True) for training in trainings]
        return EnsembleModel(members, np.array(params.weights))

    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        weights = positive(arrays, "weights", None)
        require(abs(weights.sum() - 1) < 1e-9, "its weights do not add up to 1")
        files = (checked(arrays, f"member_{i}", np.uint8, None) for i in range(len(weights)))
        return EnsembleModel([load_pipeline(file.tobytes(), packages) for file in files], weights)


LEARNER = Ensemble()
