"""Every learner, by the name that plans use. A module is loaded when it is first needed."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Reading a report needs the names, and should not wait for Numba.
    from tenfold_workers.base import Learner

_MODULES = {
    "forest": "tenfold_workers.learners.trees.forest",
    "boost": "tenfold_workers.learners.boosting.boost",
    "knn": "tenfold_workers.learners.neighbours.knn",
    "lasso": "tenfold_workers.learners.linear.lasso",
    "cart": "tenfold_workers.learners.trees.cart",
    "sklearn": "tenfold_workers.learners.sklearn.adapter",
    "object": "tenfold_workers.learners.sklearn.objects",
    "ensemble": "tenfold_workers.ensemble",
    "baseline": "tenfold_workers.learners.baseline",
}
BASELINE = "baseline"
"""Runs in every sweep, and a plan cannot name it."""
OBJECT = "object"
"""Takes the place of "sklearn" where a program passes an estimator, not its name."""
KNOWN_AS = {
    name: meant
    for meant, names in {
        'learner = "boost"': "boosting gbm gbdt gradient_boosting",
        'learner = "boost", or "sklearn" with that library\'s estimator': "lightgbm xgboost",
        'learner = "forest"': "random_forest randomforest ranger rf",
        'learner = "cart"': "decision_tree rpart tree",
        'learner = "lasso", whose mixture = 0 is ridge': "elastic_net elasticnet glmnet ridge",
        'learner = "lasso", with penalty = 0 for no penalty': (
            "glm linear linear_regression lm logistic logistic_regression ols"
        ),
    }.items()
    for name in names.split()
}
"""What to write in place of the names that other libraries use."""
DEFAULT_LEARNERS = ("forest", "boost", "knn", "lasso", "ensemble")


def learner_names() -> list[str]:
    return list(_MODULES)


def plan_learners() -> list[str]:
    return [name for name in _MODULES if name not in (BASELINE, OBJECT)]


@cache
def learner_named(name: str) -> Learner[Any]:
    learner: Learner[Any] = import_module(_MODULES[name]).LEARNER
    return learner
