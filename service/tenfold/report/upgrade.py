"""Present a report of an earlier release in the current format, without changing its files."""

from typing import Any, cast

import pyarrow as pa

from tenfold.report.manifest import Manifest
from tenfold.report.schemas import SCHEMAS

_ARROW_TYPES = {
    "text": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "label": pa.null(),
}
_VERSION_1_DESCRIPTIONS = {
    "forest": "a random forest",
    "cart": "a pruned decision tree",
    "knn": "k-nearest neighbours",
    "lasso": "a linear model",
    "sklearn": "an estimator",
    "baseline": "a baseline that ignores the features",
}


def upgrade_manifest(stored: Manifest) -> Manifest:
    """Return `stored` with a value for each key that an earlier release did not write.

    A fact that was not recorded gets the value for which the summary and the page state nothing.
    """
    data_defaults = {"name": None, "features_with_missing": 0, "copies_together": False}
    upgraded: dict[str, Any] = {
        "doubts": [],
        "detected": [],
        "summary_is_weighted": False,
        **stored,
    }
    upgraded["data"] = {**data_defaults, **stored["data"]}
    upgraded["models"] = [
        {**_get_model_defaults(entry["learner"], stored["splits"]["out_of_bag"]), **entry}
        for entry in stored["models"]
    ]
    return cast(Manifest, upgraded)


def upgrade_table(name: str, stored: pa.Table) -> pa.Table:
    """Return `stored` with every column of the schema `name`. Those that it lacks are null."""
    for index, column in enumerate(SCHEMAS[name].columns):
        if column.name not in stored.column_names:
            nulls = pa.nulls(len(stored), _ARROW_TYPES[column.kind])
            stored = stored.add_column(index, column.name, nulls)
    return stored


def _get_model_defaults(learner: str, has_out_of_bag_tuning: bool) -> dict[str, Any]:
    return {
        "description": _VERSION_1_DESCRIPTIONS.get(learner),
        "keeps_missing": learner in ("forest", "cart"),
        "tuned_out_of_bag": learner == "forest" and has_out_of_bag_tuning,
        "features": [],
    }
