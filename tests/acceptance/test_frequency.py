"""Tables of counts: `data.frequency`, and the question that leads to it."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tenfold
from tests.running import command, estimate, model, rows, run, sweep_of

MODELS = [model("lasso", penalty=0.01), model("cart", cp=[0.001, 0.01])]


def make_counts(seed=0):
    """Return every combination of three factors and `y`, with its number of cases."""
    cells = itertools.product("abcd", ["male", "female"], ["child", "adult"], ["no", "yes"])
    table = pd.DataFrame(cells, columns=["deck", "sex", "age", "y"])
    rate = np.where((table.sex == "female") == (table.y == "yes"), 24, 6) * (table.deck != "d")
    return table.assign(Freq=np.random.default_rng(seed).poisson(rate))


def expand(table):
    return table.loc[table.index.repeat(table.Freq)].drop(columns="Freq")


def test_table_of_counts_stops_the_run_with_the_key_that_settles_it(tmp_path):
    make_counts().to_csv(tmp_path / "counts.csv")
    error = command("check", tmp_path / "counts.csv", "--target", "y", status=2).stderr
    assert 'frequency = "Freq"' in error
    with pytest.raises(tenfold.InputError, match="in place of weights"):
        run(make_counts(), MODELS, {"weights": "Freq"})
    for settled in ({"frequency": False}, {"include": ["Freq"]}):
        sweep = sweep_of(make_counts(), MODELS, data={"target": "y"} | settled)
        assert "Freq" in sweep.data.dataset.names


def test_counts_are_found_under_any_name_and_without_their_empty_cells():
    table = make_counts().query("Freq > 0").rename(columns={"Freq": "people"})
    with pytest.raises(tenfold.InputError, match="'people' looks like a frequency"):
        sweep_of(table.assign(people=table.people**2), MODELS)


@given(st.integers(0, 999), st.integers(30, 300))
def test_count_feature_of_single_cases_is_not_a_frequency(seed, row_count):
    random = np.random.default_rng(seed)
    table = make_counts().sample(row_count, replace=True, random_state=seed)
    table["Freq"] = random.geometric(0.2, row_count)
    assert "Freq" in sweep_of(table.reset_index(drop=True), MODELS).data.dataset.names


def test_frequency_gives_the_results_of_the_expanded_table():
    table = make_counts().assign(w=lambda t: 1.0 + (t.age == "child"))
    table["z"] = table.y.mask(table.deck == "a")
    data = {"target": ["y", "z"], "weights": "w", "subgroups": ["sex"]}
    expected = run(expand(table).reset_index(drop=True), MODELS, data)
    # Once repeated, a row counter would give the target away.
    report = run(table.reset_index(), MODELS, data | {"frequency": "Freq"})

    for name in ("summary", "subgroups", "comparisons"):
        assert report[name].drop_columns("run_id") == expected[name].drop_columns("run_id")
    assert estimate(report.target("y"), "lasso", "auc") > 0.7
    predictions = rows(report, "predictions", model="lasso", target="y")
    assert np.bincount(predictions.row_index, minlength=len(table)).tolist() == table.Freq.tolist()
    assert len(report.predict(table.drop(columns="Freq")[:24])) == 24

    new = make_counts(seed=1).assign(w=1.0)
    evaluation = report.target("y").evaluate(new).summary
    expected_evaluation = expected.target("y").evaluate(expand(new)).summary
    assert evaluation.drop_columns("run_id") == expected_evaluation.drop_columns("run_id")
    warnings = report.target("y").evaluate(expand(new)).manifest["warnings"]
    assert any("each row is one case" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("value", "message"),
    [(1.5, "row 3.*whole number"), (-1, "whole number"), (np.nan, "row 3"), (1e12, "the limit")],
)
def test_invalid_frequency_is_refused(value, message):
    table = make_counts().astype({"Freq": float})
    table.loc[2, "Freq"] = value
    with pytest.raises(tenfold.InputError, match=message):
        run(table, MODELS, {"frequency": "Freq"})
