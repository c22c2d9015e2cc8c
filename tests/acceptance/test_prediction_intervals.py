"""Prediction intervals must hold where the noise is large, as well as on the whole."""

import numpy as np
import pandas as pd
import pytest

from tests.running import model, rows, run, table_of

MODELS = [
    model("lasso"),
    model("knn", k=[9, 25]),
    model("forest", trees=100, node_size=10),
    model("boost", leaves=8, learning_rate=0.15, column_fraction=0.5),
    {"learner": "ensemble"},
]
NAMES = [entry["learner"] for entry in MODELS]
pytestmark = pytest.mark.filterwarnings("ignore::tenfold.InputWarning")


def coverage_by_fifth(predicted, truth, order):
    covered = (predicted.lower <= truth) & (truth <= predicted.upper)
    return covered.groupby(pd.qcut(order, 5, labels=False)).mean()


@pytest.mark.parametrize("column", ["x1", "x2"])
def test_they_follow_noise_that_grows_with_the_prediction_or_with_another_feature(column):
    def table(n, seed):
        random = np.random.default_rng(seed)
        frame = table_of(random.random((n, 4)), 0)
        return frame.assign(y=10 * frame.x1 + (0.2 + 3 * frame[column]) * random.normal(size=n))

    report, new = run(table(2000, 0), MODELS, intervals={"level": 0.9}), table(10_000, 1)
    for name in NAMES:
        predicted = report.predict(new, name).to_pandas()
        assert (
            coverage_by_fifth(predicted, new.y, predicted.prediction).between(0.83, 0.97).all()
        ), name
        widths = (predicted.upper - predicted.lower).groupby(new[column] > 0.5).mean()
        assert widths[True] > 1.4 * widths[False], name


def test_where_the_noise_is_even_they_are_no_wider_than_it():
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 10))
    report = run(table_of(x, x[:, 0] + random.normal(size=1000)), MODELS[:1], intervals={})
    assert rows(report, "coverage").mean_width.item() == pytest.approx(2 * 1.645, rel=0.06)


def test_on_house_prices_they_hold_in_each_fifth_and_stay_above_zero(shared):
    train, test = (pd.read_csv(shared / f"suite/ames.{half}.csv.gz") for half in ("train", "test"))
    report = run(train, MODELS, {"target": "Sale_Price"}, intervals={"level": 0.9})
    for name in NAMES:
        held_out = rows(report, "predictions", model=name)
        new = report.predict(test, name).to_pandas().assign(truth=test.Sale_Price)
        both = pd.concat([held_out, new], ignore_index=True)
        assert coverage_by_fifth(both, both.truth, both.prediction).between(0.83, 0.97).all(), name
        assert both.lower.min() >= 0
