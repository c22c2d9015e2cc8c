"""Opens estimators that were saved with scikit-learn 1.7 to 1.9.

Release 1.10 gave trees categorical splits, and folded the passive-aggressive estimators into SGD.
"""

import inspect
import io
import json
from functools import cache
from typing import Any
from zipfile import ZipFile

import numpy as np

from tenfold_workers.arrays import Array
from tenfold_workers.data.validation import require
from tenfold_workers.learners.sklearn.allowlist import package_of

type Node = dict[str, Any]
"""An object in a skops file's schema."""

_SUCCESSORS = {
    "PassiveAggressiveClassifier": "SGDClassifier",
    "PassiveAggressiveRegressor": "SGDRegressor",
}
_MOVED = {
    "_loss": "sklearn._loss._loss",
    "sklearn.linear_model._passive_aggressive": "sklearn.linear_model._stochastic_gradient",
}
_SCHEMA = "schema.json"
_MOST_FEATURES = 10**7
"""More than any table has. A damaged count must not decide how much memory is taken."""


def current_name(estimator: str) -> str:
    module, _, name = estimator.rpartition(".")
    return (
        f"{module}.{_SUCCESSORS.get(name, name)}" if module == "sklearn.linear_model" else estimator
    )


def migrate_file(raw: bytes) -> bytes:
    """A skops file, as today's scikit-learn would have saved it."""
    archive = ZipFile(io.BytesIO(raw))
    trees: list[Node] = []
    moved: list[Node] = []

    def collect(node: Node) -> Node:
        if node.get("__loader__") == "TreeNode" and len(_arguments(node)) == 3:
            trees.append(node)
        elif "__loader__" in node and node.get("__module__") in _MOVED:
            moved.append(node)
        return node

    schema = json.loads(archive.read(_SCHEMA), object_hook=collect)
    if not trees and not moved:
        return raw
    files = {name: archive.read(name) for name in archive.namelist()}
    for tree in trees:
        _mark_numeric(tree, files)
    for node in moved:
        node["__module__"] = _MOVED[node["__module__"]]
        node["__class__"] = _SUCCESSORS.get(node["__class__"], node["__class__"])
    files[_SCHEMA] = json.dumps(schema).encode()
    with ZipFile(migrated := io.BytesIO(), "w") as new:
        for name, content in files.items():
            new.writestr(name, content)
    return migrated.getvalue()


def fill_new_attributes(part: Any) -> None:
    """Gives an estimator what today's scikit-learn reads, where it was saved without."""
    from sklearn.base import BaseEstimator
    from sklearn.linear_model import (
        LogisticRegression,
        LogisticRegressionCV,
        RidgeClassifier,
        RidgeClassifierCV,
    )
    from sklearn.tree import BaseDecisionTree

    if not isinstance(part, BaseEstimator):
        return
    kind: type = type(part)
    state = vars(part)
    if package_of(kind.__module__) == "sklearn":
        for name, default in _defaults(kind).items():
            state.setdefault(name, default)
    if isinstance(part, BaseDecisionTree) and "tree_" in state:
        state.setdefault("is_categorical_", None)
    if isinstance(part, RidgeClassifier | RidgeClassifierCV) and "_label_binarizer" in state:
        state.setdefault("classes_", part._label_binarizer.classes_)
    if isinstance(part, LogisticRegressionCV) and part.l1_ratios is None:
        part.l1_ratios = (float(part.penalty == "l1"),)
    if isinstance(part, LogisticRegression) and "multi_class" in state and "coef_" in state:
        _keep_probabilities(part)


def _keep_probabilities(logistic: Any) -> None:
    """Release 1.7 could fit one class against the rest, or a softmax to two classes."""
    method = vars(logistic).pop("multi_class")
    if method == "ovr" or logistic.solver == "liblinear":
        logistic.predict_proba = logistic._predict_proba_lr
    elif method == "multinomial" and len(logistic.classes_) == 2:
        logistic.coef_, logistic.intercept_ = 2 * logistic.coef_, 2 * logistic.intercept_


@cache
def _defaults(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _arguments(tree: Node) -> list[Node]:
    arguments: list[Node] = tree["__reduce__"]["args"]["content"]
    return arguments


def _mark_numeric(tree: Node, files: dict[str, bytes]) -> None:
    """Adds each split's kind, 0 or -1 for a leaf, and each feature's count of categories, -1."""
    from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF

    nodes_file = tree["content"]["content"]["nodes"]["file"]
    old = np.load(io.BytesIO(files[nodes_file]))
    nodes = np.zeros(len(old), NODE_DTYPE)
    nodes[list(old.dtype.names)] = old
    nodes["split_kind"][nodes["left_child"] == TREE_LEAF] = -1
    files[nodes_file] = _npy(nodes)

    features = int(_arguments(tree)[0]["content"])
    require(features <= _MOST_FEATURES, "a tree has too many features")
    categories_file = f"categories-{features}.npy"
    files[categories_file] = _npy(np.full(features, -1, np.int8))
    array = {"__class__": "ndarray", "__module__": "numpy", "__loader__": "NdArrayNode"}
    _arguments(tree).append(array | {"type": "numpy", "file": categories_file})


def _npy(array: Array) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()
