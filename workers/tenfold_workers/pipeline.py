"""A preprocessor, a model and postprocessors, which are fitted and saved together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.base import Learner, Model, Postprocessor, UnseenLabels
from tenfold_workers.conformal import ScaledInterval
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.serialization import pack, unpack
from tenfold_workers.data.target import Target
from tenfold_workers.data.validation import DamagedModelError, checked, integers, require
from tenfold_workers.data.views import DataView
from tenfold_workers.jit.threads import chunks
from tenfold_workers.learners.registry import learner_named, learner_names
from tenfold_workers.metrics.registry import METRICS
from tenfold_workers.metrics.ties import without_tie_breaks
from tenfold_workers.onnx_graph import Tensor
from tenfold_workers.postprocessing.calibration import Calibration
from tenfold_workers.postprocessing.intervals import PredictionInterval, restore_interval
from tenfold_workers.postprocessing.target_transform import BackTransform
from tenfold_workers.postprocessing.threshold import Threshold
from tenfold_workers.preprocessing.encoding import Encoder

FORMAT_VERSION = 2
_POSTPROCESSORS: dict[str, Callable[[NamedArrays, Learner[Any], Model], Postprocessor]] = {
    BackTransform.name: BackTransform.restore,
    Calibration.name: Calibration.restore,
    Threshold.name: Threshold.restore,
    PredictionInterval.name: restore_interval,
    ScaledInterval.name: ScaledInterval.restore,
}
"""How to restore each, in the order in which they apply."""
CHUNK_CELLS = 2**22
"""Rows are predicted in chunks of about this many numbers, in or out."""


@dataclass(frozen=True, eq=False)
class Signature:
    """What a pipeline takes and gives."""

    levels: Ints
    """Each feature's number of categories; 0 for numbers."""
    n_classes: int


@dataclass(frozen=True)
class Pipeline:
    learner: str
    encoder: Encoder
    model: Model
    postprocessors: tuple[Postprocessor, ...] = ()

    @classmethod
    def of(
        cls, learner: str, encoder: Encoder, model: Model, postprocessors: Sequence[Postprocessor]
    ) -> Pipeline:
        if any(step.takes_decision for step in postprocessors):
            model = model.decision_model() or model
        return cls(learner, encoder, model, tuple(postprocessors))

    @property
    def stores_training_rows(self) -> bool:
        """Whether its model or its KNN imputer holds training rows."""
        return self.encoder.imputer is not None or self.model.stores_training_rows

    @property
    def reads_unseen_labels(self) -> bool:
        """Whether it includes a program's own estimator, which parses its labels itself."""
        return self.model.with_unseen_labels({}) is not None

    def with_unseen_labels(self, labels: UnseenLabels) -> Pipeline:
        """Return a pipeline that accepts the negative codes of `labels`."""
        if model := self.model.with_unseen_labels(labels):
            return replace(self, model=model)
        return replace(self, encoder=replace(self.encoder, masked_features=tuple(labels)))

    def validate(self, levels: Ints) -> int:
        """Raises ValueError unless it was made for these features. Gives its number of outputs."""
        self.encoder.validate(levels)
        outputs = self.model.validate(self.encoder.columns)
        for step in self.postprocessors:
            step.validate(levels, outputs)
        return outputs

    def prediction(self, x: Floats, target: Target) -> Prediction:
        """From (rows, all the dataset's features), for a pipeline of one candidate."""
        encoded = self.encoder.transform(x)
        prediction = target.prediction(self.model.predict(encoded)[0])
        if prediction.probabilities is not None:
            prediction = prediction.with_outputs(without_tie_breaks(prediction.probabilities))
        if decision_model := self.model.decision_model():
            prediction = replace(prediction, decision=decision_model.predict(encoded)[0])
        for postprocessor in self.postprocessors:
            prediction = postprocessor.apply(prediction, x, encoded)
        return prediction

    def predict(self, x: Floats) -> Floats:
        """(rows, all the dataset's features) -> (candidates, rows, outputs)."""
        return self.postprocess(self.model.predict(self.encoder.transform(x)))

    def predict_rows(self, view: DataView) -> Floats:
        """The same for rows of the dataset, of which it reads only the features in use."""
        return self.postprocess(self.model.predict_view(self.encoder.apply(view)))

    def postprocess(self, outputs: Floats) -> Floats:
        for postprocessor in self.postprocessors:
            outputs = postprocessor.transform(outputs)
        return outputs

    def to_onnx(self, x: Tensor) -> Tensor:
        """(rows, all the dataset's features) -> (rows, outputs)."""
        outputs = self.model.to_onnx(self.encoder.to_onnx(x))
        for postprocessor in self.postprocessors:
            outputs = postprocessor.to_onnx(outputs)
        return outputs

    def for_metric(self, metric: str) -> Pipeline:
        """The pipeline whose outputs this metric judges."""
        last = self.postprocessors[-1] if self.postprocessors else None
        if isinstance(last, Threshold) and METRICS[metric].uses_labels:
            source = self.ranker() if last.on_decision else self
            labels = replace(last, gives_labels=True)
            return replace(source, postprocessors=(*self.postprocessors[:-1], labels))
        return self.ranker() if METRICS[metric].ranks_rows else self

    def for_outputs(self) -> Pipeline:
        """Return the pipeline whose `predict` equals the outputs of `prediction`.

        A classifier without probabilities reports 0 or 1, which its threshold decides.
        """
        last = self.postprocessors[-1] if self.postprocessors else None
        has_label_outputs = isinstance(last, Threshold) and last.on_decision
        return self.for_metric("accuracy") if has_label_outputs else self

    def ranker(self) -> Pipeline:
        """Itself, or for a classifier without probabilities one that gives decision values."""
        model = self.model.decision_model()
        return self if model is None else replace(self, model=model, postprocessors=())

    def used_features(self) -> Ints:
        """The only ones that can change a prediction."""
        features = self.encoder.columns.feature
        columns = self.model.used_columns()
        # Imputation from neighbours fills a column from all the others.
        return features[columns] if columns is not None and self.encoder.columnwise else features

    def needed_features(self) -> Ints:
        """With those that only its prediction interval uses."""
        each = [step.used_features() for step in self.postprocessors]
        return np.unique(np.concatenate([self.used_features(), *each]))

    def save(self) -> bytes:
        about = {"format_version": np.array(FORMAT_VERSION), "learner": np.array(self.learner)}
        groups = {"about": about, "encoder": self.encoder.export(), "model": self.model.export()}
        groups |= {step.name: step.export() for step in self.postprocessors}
        return pack(groups, compression="lz4")


def load_pipeline(
    saved: bytes, allowed_packages: Sequence[str] = (), signature: Signature | None = None
) -> Pipeline:
    """Raises ValueError for a file that is damaged, or was not made for the signature."""
    try:
        groups = unpack(saved)
    except Exception as error:  # whatever Arrow, JSON or NumPy make of the bytes
        raise DamagedModelError("its arrays cannot be read") from error
    about = groups.get("about", {})
    version = int(integers(about, "format_version", start=1))
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format version {version}: upgrade tenfold to read it")
    name = str(checked(about, "learner", str))
    require(name in learner_names(), "it names no learner")
    learner = learner_named(name)
    encoder = Encoder.restore(groups.get("encoder", {}))
    require(learner.native or not encoder.leaves_missing, "a column is not imputed")
    model = learner.restore(groups.get("model", {}), allowed_packages)
    postprocessors = [
        restore(groups[group], learner, model)
        for group, restore in _POSTPROCESSORS.items()
        if group in groups
    ]
    pipeline = Pipeline.of(name, encoder, model, postprocessors)
    if signature is None:
        model.validate(encoder.columns)
    else:
        outputs = pipeline.validate(signature.levels)
        require(outputs == max(signature.n_classes, 1), "it predicts other classes")
    return pipeline


def in_chunks(view: DataView, candidates: int = 1) -> Iterator[DataView]:
    width = max(len(view.columns), candidates * view.target.outputs)
    parts = chunks(len(view), max(256, CHUNK_CELLS // width))
    return iter([view]) if len(parts) == 1 else map(view.take, parts)
