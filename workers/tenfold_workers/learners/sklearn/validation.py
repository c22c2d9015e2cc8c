"""Checks on the parts of a loaded estimator that scikit-learn reads without checking bounds."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenfold_workers.data.validation import check_tree, checked, require
from tenfold_workers.learners.sklearn.allowlist import package_of


def check_parts(parts: Sequence[Any]) -> None:
    """scikit-learn compares new rows with `n_features_in_`, so each part is held to that."""
    from scipy.sparse import issparse
    from sklearn.ensemble import (
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
    )
    from sklearn.neighbors._base import NeighborsBase
    from sklearn.svm._base import BaseLibSVM
    from sklearn.tree import BaseDecisionTree

    boosting = GradientBoostingClassifier | GradientBoostingRegressor
    hist_boosting = HistGradientBoostingClassifier | HistGradientBoostingRegressor
    checks = (
        (BaseDecisionTree, "tree_", _check_decision_tree),
        (boosting, "estimators_", _check_boosting),
        (hist_boosting, "_predictors", _check_hist_boosting),
        (BaseLibSVM, "support_vectors_", _check_support_vectors),
        (NeighborsBase, "_fit_method", _index_again),
    )
    for part in parts:
        if issparse(part) and hasattr(part, "check_format"):
            part.check_format(full_check=True)
        for kind, fitted, check in checks:
            # An ensemble also holds the unfitted estimator that it copied, which cannot predict.
            if isinstance(part, kind) and hasattr(part, fitted):
                check(part)


def parts_of(estimator: Any) -> Iterator[Any]:
    """Every object within it, once."""
    waiting = [estimator]
    seen = set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type):
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple | set):
            waiting += part
        elif isinstance(part, np.ndarray) and part.dtype == object:
            waiting += part.ravel().tolist()
        else:
            waiting += getattr(part, "__dict__", {}).values()


def _check_decision_tree(estimator: Any) -> None:
    tree = estimator.tree_
    # Its arrays are views of `node_count` nodes, however few it holds.
    require(0 < tree.node_count <= tree.capacity, "a tree lacks nodes")
    require(tree.value.size > 0, "a tree lacks values")
    left, right = tree.children_left, tree.children_right
    check_tree(left != -1, left, right, tree.feature, estimator.n_features_in_)


def _check_boosting(estimator: Any) -> None:
    from sklearn.dummy import DummyClassifier, DummyRegressor
    from sklearn.tree import DecisionTreeRegressor

    trees, features = estimator.estimators_, estimator.n_features_in_
    for tree in trees.flat:
        suits = type(tree) is DecisionTreeRegressor and tree.n_features_in_ == features
        require(suits, "a stage is not a tree of these features")
    constant = type(estimator.init_) in (str, DummyClassifier, DummyRegressor)
    require(constant, "boosting does not start from a constant")
    start = estimator._raw_predict_init(np.zeros((2, features)))
    require(start.shape == (2, trees.shape[1]), "a tree is for no class")


def _check_hist_boosting(estimator: Any) -> None:
    require(estimator._preprocessor is None, "boosting has categorical features")
    features = estimator.n_features_in_
    for predictors in estimator._predictors:
        for nodes in (predictor.nodes for predictor in predictors):
            require(not nodes["is_categorical"].any(), "a tree has categorical splits")
            inner = nodes["is_leaf"] == 0
            check_tree(inner, nodes["left"], nodes["right"], nodes["feature_idx"], features)


def _check_support_vectors(estimator: Any) -> None:
    state = vars(estimator)
    plain = estimator.kernel != "precomputed" and not estimator._sparse and "_impl" not in state
    require(plain, "the support vectors are of an unknown kind")
    count = len(checked(state, "support_vectors_", np.float64, None, estimator.n_features_in_))
    checked(state, "support_", np.int32, count)
    classes = len(estimator.classes_) if estimator._impl.endswith("svc") else 2
    sizes = checked(state, "_n_support", np.int32, classes)
    pairs = classes * (classes - 1) // 2
    if estimator._impl.endswith("svc"):
        require(sizes.min() >= 0 and sizes.sum() == count, "the support vectors are miscounted")
    checked(state, "_dual_coef_", np.float64, classes - 1, count)
    checked(state, "_intercept_", np.float64, pairs)
    for name in ("_probA", "_probB"):
        checked(state, name, np.float64, pairs if hasattr(estimator, "predict_proba") else 0)


def _index_again(estimator: Any) -> None:
    """Fitting neighbours only stores and indexes the rows, so the saved index need not be read."""
    if package_of(type(estimator).__module__) != "sklearn":
        return  # a subclass's fit may change the rows
    target = getattr(estimator, "_y", None)
    if hasattr(estimator, "classes_"):
        target = estimator.classes_[target]
    estimator.fit(estimator._fit_X, target)
