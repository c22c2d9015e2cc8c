"""A program's estimator gets the program's columns, in training and for new rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import tenfold
from tests.running import PLAIN, estimate, model


def make_table(row_count, seed):
    random = np.random.default_rng(seed)
    words = np.array(["great", "awful", *(f"word{index}" for index in range(30))])
    tokens = words[
        np.c_[random.integers(2, size=row_count), random.integers(2, 32, (row_count, 6))]
    ]
    X = pd.DataFrame(
        {
            "id": [f"row {seed}-{index}" for index in range(row_count)],
            "counter": np.arange(row_count),
            "dose": random.normal(size=row_count),
            "noise": random.normal(size=row_count),
            "review": [" ".join(row) for row in tokens],
            "colour": random.choice(["red", "blue"], row_count),
        }
    )
    y = 2 * X.dose + 3 * (tokens[:, 0] == "great") + random.normal(size=row_count) / 2
    return X, y.rename("y")


def run_pipeline(pipeline, X, y, other_models=(), **sections):
    models = [{"name": "own", "estimator": pipeline}, *other_models]
    return tenfold.run(PLAIN | {"models": models, "outer": KFold(3)} | sections, X, y, ray="off")


@pytest.mark.parametrize("data", [{}, {"id": "id"}])
@pytest.mark.parametrize(
    "selector",
    [
        make_column_transformer(("passthrough", [2])),
        make_column_transformer(("passthrough", slice(-4, -2))),
        make_column_transformer(("passthrough", np.arange(6) == 2)),
        make_column_transformer(("drop", ["id", "review", "colour"]), ("passthrough", ["dose"])),
        FunctionTransformer(lambda X: X.iloc[:, 2:4]),
    ],
    ids=["list", "slice", "mask", "dropped by name", "function"],
)
def test_left_out_columns_do_not_shift_the_others(selector, data):
    (X, y), (new_rows, _) = make_table(120, 0), make_table(20, 1)
    pipeline = make_pipeline(selector, Ridge())
    report = run_pipeline(pipeline, X, y, data=data)
    expected = cross_val_score(pipeline, X, y, cv=KFold(3)).mean()
    assert estimate(report, "own", "r2") == pytest.approx(expected)
    assert expected > 0.4
    np.testing.assert_allclose(
        report.model().predict(new_rows), clone(pipeline).fit(X, y).predict(new_rows)
    )


def test_left_out_column_carries_no_information_to_a_positional_selector():
    X, _ = make_table(120, 0)
    pipeline = make_pipeline(make_column_transformer(("passthrough", [1, 3])), Ridge())
    assert estimate(run_pipeline(pipeline, X, X.counter * 1.5), "own", "r2") < 0


def test_selecting_a_left_out_column_by_name_is_refused_with_the_fix():
    pipeline = make_pipeline(make_column_transformer((TfidfVectorizer(), "review")), Ridge())
    with pytest.raises(tenfold.InputError, match=r'include = \["review"\]'):
        run_pipeline(pipeline, *make_table(120, 0))


@pytest.mark.parametrize("dtype", ["str", object])
def test_new_text_reaches_the_pipeline_in_every_kind_of_prediction(dtype, tmp_path):
    (X, y), (new_rows, new_y) = make_table(150, 0), make_table(40, 1)
    X = X.astype({"review": dtype})
    new_rows.loc[:4, "review"] = X.review[:5]
    pipeline = make_pipeline(make_column_transformer((TfidfVectorizer(), "review")), Ridge())
    report = run_pipeline(
        pipeline,
        X,
        y,
        [model("forest", trees=20), model("lasso", penalty=0.1), {"learner": "ensemble"}],
        data={"include": ["review"]},
        intervals={"level": 0.8},
    )
    expected = clone(pipeline).fit(X, y).predict(new_rows)
    new_rows.to_csv(tmp_path / "new.csv", index=False)
    np.testing.assert_allclose(report.predict(tmp_path / "new.csv", "own")["prediction"], expected)
    estimator = pickle.loads(pickle.dumps(report.model("own")))
    np.testing.assert_allclose(estimator.predict(new_rows), expected)

    evaluation = report.evaluate(new_rows.assign(y=new_y.mask(new_y.index == 7)))
    predictions = evaluation.predictions.to_pandas().pivot(
        index="row_index", columns="model", values="prediction"
    )
    np.testing.assert_allclose(predictions.own, np.delete(expected, 7))
    weights = report.ensemble.to_pandas().query("fold.isna()").groupby("member").weight.sum()
    assert 0 < weights["own"] < 1
    np.testing.assert_allclose(predictions.ensemble, predictions[weights.index] @ weights)

    explained = report.predict(new_rows[4:7], "ensemble", explain=True).to_pandas()
    contributions = explained.filter(like="contribution_").sum(axis=1)
    np.testing.assert_allclose(contributions, predictions.ensemble.loc[4:6])


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_unseen_label_of_a_category_is_reported_and_encoded_as_unknown(dtype):
    (X, y), (new_rows, _) = make_table(120, 0), make_table(20, 1)
    X, labels = X.astype({"colour": dtype}), (y > 1) | (X.colour == "red")
    new_rows.loc[:2, "colour"] = "green"
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]))
    pipeline = make_pipeline(encoder, LogisticRegression())
    with pytest.warns(tenfold.InputWarning, match="3 unseen labels"):
        probabilities = run_pipeline(pipeline, X, labels).model().predict_proba(new_rows)
    np.testing.assert_allclose(probabilities, pipeline.fit(X, labels).predict_proba(new_rows))
