import json
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tenfold.model_selection.outcome import Winner
from tenfold.model_selection.selection import TrialFailure, Trials
from tenfold.report.report import Report
from tenfold.report.schemas import SCHEMAS
from tenfold.report.tables.columns import distinct_names
from tenfold.report.tables.tuning import edge_notices
from tenfold.report.writer import build_tables, write_report
from tenfold_workers.summaries import OutOfBagImportance
from tests.service.report.outcomes import column, invented, one, rows_of


def test_every_table_is_written_with_its_columns_even_when_empty(tmp_path):
    write_report(invented(explained=False), str(tmp_path / "out"))
    report = Report(tmp_path / "out")
    for name, schema in SCHEMAS.items():
        assert report[name].column_names[: len(schema.columns)] == [c.name for c in schema.columns]
        assert report[name].schema.field("run_id").type == pa.string()
    assert len(report.importance) == 0
    files = {p.relative_to(report.folder).as_posix() for p in report.folder.rglob("*.*")}
    assert files == {"manifest.json", *report.manifest["files"]}
    assert report.manifest["tasks"] == {"total": 3, "computed": 3, "reused": 0}


def test_the_files_are_the_same_from_run_to_run(tmp_path):
    for name in "ab":
        write_report(invented(outer={"method": "holdout"}), str(tmp_path / name))
    for name in Report(tmp_path / "a").manifest["files"]:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@pytest.mark.parametrize("labels", [[False, True], [-1, 1], [0.5, 1.5, 2.0], ["007", "T", "t"]])
def test_labels_keep_their_value_and_type(labels, tmp_path):
    write_report(invented(labels=labels), str(tmp_path / "out"))
    report = Report(tmp_path / "out")
    assert report.classes == pa.array(labels)
    for name in ("truth", "prediction"):
        assert report.predictions[name].type == report.classes.type
        assert set(report.predictions[name].to_pylist()) == set(labels)
    assert report.manifest["positive"] == (labels[1] if len(labels) == 2 else None)


def test_names_that_differ_by_case_are_safe_in_duckdb(tmp_path):
    grid = [{"C": c, "c": 1, "Model": "x"} for c in (1, 2)]
    write_report(invented(labels=["A", "a", "a_2"], grid=grid), str(tmp_path / "out"))
    report = Report(tmp_path / "out")
    assert [entry["column"] for entry in report.manifest["classes"]] == ["p_A", "p_a_3", "p_a_2"]
    assert report.candidates.column_names[-3:] == ["C", "c_2", "Model_2"]
    for name in ("predictions", "candidates"):
        read = duckdb.read_parquet(str(report.folder / f"{name}.parquet"))
        assert read.columns == report[name].column_names


@given(st.lists(st.text("aA_2", min_size=1, max_size=4), unique=True))
def test_distinct_names_differ_and_change_only_on_collision(wanted):
    names = distinct_names(wanted, ["a_"])
    assert len({name.lower() for name in [*names, "a_"]}) == len(wanted) + 1
    lowered = [name.lower() for name in [*wanted, "a_"]]
    assert all(a == b for a, b in zip(wanted, names, strict=True) if lowered.count(a.lower()) == 1)


def test_parameters_get_typed_columns():
    grid = [
        {"k": -1, "mtry": 3, "replace": True, "depth": None, "gamma": "scale", "layers": [8, 4]},
        {"k": 2, "mtry": 0.5, "replace": False, "depth": 4, "gamma": 0.1, "layers": [8]},
    ]
    table = build_tables(invented(grid=grid, noise={"m": 1}))["candidates"]
    assert [json.loads(text) for text in table["params_json"].to_pylist()] == [*grid, {}]
    assert table.select(list(grid[0])).to_pydict() == {
        "k": [-1, 2, None],
        "mtry": [3.0, 0.5, None],
        "replace": [True, False, None],
        "depth": [None, 4, None],
        "gamma": ["scale", "0.1", None],
        "layers": ["[8, 4]", "[8]", None],
    }
    assert [table[name].type for name in ("k", "mtry", "replace")] == ["int64", "double", "bool"]


def test_trials_and_tuning_hold_every_search():
    outcome = invented(noise={"m": 1})
    model = outcome.models[0]
    spare = next(
        i for i in range(6) if all(f.winner.candidate != i for f in [*model.folds, model.final])
    )
    model.spec.left_out[spare] = "too large"
    tried = [i for i in range(6) if i != spare]
    for fit in model.fits:
        everyone = fit.search.trials
        kept = everyone.candidate != spare
        columns = everyone.split[kept], everyone.candidate[kept], everyone.score[kept]
        object.__setattr__(fit.search, "trials", Trials(*columns, failures=[]))
    trials = model.folds[2].search.trials
    trials.score.reshape(4, 5)[1, 0] = np.nan
    trials.failures.append(TrialFailure(1, tried[0], "it broke"))
    tables = build_tables(outcome)
    for fold, fit in zip([*range(5), None], [*model.folds, model.final], strict=True):
        values = column(tables["trials"], "value", fold=fold).astype(float)
        np.testing.assert_array_equal(values, fit.search.trials.score)
        assert (
            column(tables["tuning"], "mean", fold=fold).tolist() == fit.search.mean[tried].tolist()
        )
        assert one(tables["tuning"], fold=fold, selected=True)["candidate"] == fit.winner.candidate
    failed = one(tables["trials"], failure="it broke")
    assert (failed["fold"], failed["inner_fold"], failed["candidate"]) == (2, 1, tried[0])
    assert one(tables["candidates"], left_out="too large")["candidate"] == spare
    winners = [fit.winner.candidate for fit in model.folds]
    assert column(tables["candidates"], "folds_won", model="m").tolist() == [
        winners.count(i) for i in range(6)
    ]
    assert (
        one(tables["candidates"], model="m", final=True)["candidate"]
        == model.final.winner.candidate
    )


@pytest.mark.parametrize(
    ("name", "values", "winner", "notice"),
    [
        ("k", [1, 3, 5], 2, "k, 5, is the largest"),
        ("penalty", [0.1, 1, 10], 0, "penalty, 0.1, is the smallest"),
        ("k", [1, 3, 5], 1, None),
        ("k", [1, 3, 5], 0, None),
        ("k", [3, 5], 1, None),
        ("mtry", [1, 2, 3], 2, None),
        ("trees", [10, 20, 30], 2, None),
        ("distance", ["a", "b", "c"], 2, None),
    ],
)
def test_a_winner_at_an_edge_that_could_move_is_noticed(name, values, winner, notice):
    learner = {"penalty": "lasso", "mtry": "forest", "trees": "forest"}.get(name, "knn")
    outcome = invented(noise={"m": 1}, grid=[{name: value} for value in values], learner=learner)
    model = outcome.models[0]
    outcome.models[0] = replace(model, final=replace(model.final, winner=Winner(winner)))
    assert [notice in text for text in edge_notices(outcome)] == ([True] if notice else [])


def test_importance_is_a_mean_over_folds_and_shuffles():
    outcome = invented(noise={"m": 1})
    folds = outcome.models[0].folds
    for fit in folds:
        fit.result.importance.rises[2] = 0
    tables = build_tables(outcome)
    rises = column(tables["shuffles"], "value", feature="dose").reshape(5, 3)
    np.testing.assert_array_equal(rises[2], folds[2].result.importance.rises[1])
    assert set(tables["shuffles"]["fold"].to_pylist()) == {0, 1, 2, 3, 4}
    within = sum(fit.result.importance.se[1] ** 2 for fit in folds)
    variance = (within + 5 * rises.mean(axis=1).var() / 12) / 25 * 60 / 59 * (1 + 5 / 4)
    half = stats.t.ppf(0.975, 59) * max(np.sqrt(variance), stats.sem(rises.mean(axis=1)))
    sd, row = rises.mean(axis=0).std(ddof=1), one(tables["importance"], feature="dose")
    expected = rises.mean(), sd, rises.mean() / sd, rises.mean() + half, 5
    assert [row[k] for k in ("mean", "sd", "z", "ci_high", "folds_counted")] == pytest.approx(
        expected
    )
    unused = one(tables["importance"], feature="height")
    assert (unused["mean"], unused["z"]) == (0, None)


def test_out_of_bag_importance():
    outcome = invented(noise={"m": 1})
    folds = outcome.models[0].folds
    for fold, fit in enumerate(folds):
        importance = OutOfBagImportance(np.full(3, float(fold)), np.full(3, 0.5))
        folds[fold] = replace(fit, result=replace(fit.result, importance=importance))
    row = one(build_tables(outcome)["importance"], feature="age")
    assert (row["method"], row["mean"], row["sd"], row["z"]) == ("oob", 2, 0.5, 4)
    assert row["ci_high"] == pytest.approx(2 + stats.t.ppf(0.975, 4) * np.sqrt(4 * 2.5))


def test_dependence_is_a_weighted_mean_over_folds():
    outcome = invented(rows=63, labels=["no", "yes"], noise={"m": 1})
    first, *others = [fit.result.dependence[0] for fit in outcome.models[0].folds]
    first.partial_dependence[0] = np.nan  # one fold has no value at the first point
    table = build_tables(outcome)["dependence"]
    table = table.filter(pc.field("class") == "yes")
    expected = np.average(
        [curves.partial_dependence[0, 1] for curves in others],
        weights=[curves.weight for curves in others],
    )
    point = one(table, feature="age", kind="pdp", feature_2=None, x=0)
    assert (point["value"], point["class"], point["row_index"]) == (
        pytest.approx(expected),
        "yes",
        None,
    )
    assert column(table, "x_label", feature="dose", kind="pdp", x=None).tolist() == [
        "<b>low",
        "high",
    ]
    first_rows = {2 * fold.test.indices()[0] for fold in outcome.sweep.design.outer}
    assert set(column(table, "row_index", kind="ice")) == first_rows
    surface = rows_of(table, feature="age", feature_2="height")
    assert [(row["x"], row["x_2"]) for row in surface] == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_coefficients_and_selection_name_their_features():
    outcome = invented(noise={"m": 1})
    tables = build_tables(outcome)
    terms = [(row["feature"], row["level"]) for row in rows_of(tables["coefficients"], fold=None)]
    assert terms == [(None, None), ("age", None), ("dose", "<b>low"), ("dose", "(missing)")]
    assert one(tables["selection"], step="penalty", feature="dose")["count"] == 5
    kept = sum(2 in fit.result.selected for fit in outcome.models[0].folds)
    height = one(tables["selection"], step="top", feature="height")
    assert (height["count"], height["frequency"], height["final"]) == (kept, kept / 5, False)
