"""The label-permutation test."""

import numpy as np
import pytest

import tenfold
from tenfold.model_selection.nested_cv import nested_cv
from tenfold.model_selection.sweep import Sweep
from tenfold_workers.tasks.specs import PermutedFit
from tests.running import (
    PLAIN,
    Driver,
    classes_of,
    command,
    estimate,
    friedman,
    model,
    rows,
    run,
    sweep_of,
    table_of,
)

MODELS = [
    model("knn", k=[3, 15]),
    model("lasso", penalty_ratio=[0.5, 0.02]),
    {"learner": "ensemble"},
]


def test_each_score_is_that_of_a_whole_run_on_the_shuffled_labels():
    x, y = friedman(150)
    frame = table_of(x, classes_of(y, 2), part=np.arange(150) % 3, w=np.linspace(1, 2, 150))
    data, outer = {"weights": "w"}, {"method": "column", "column": "part"}
    report = run(frame, MODELS, data, outer=outer, permutations={"count": 19})
    test = rows(report, "permutation_test").set_index("model")
    assert test.p_value.to_dict() == pytest.approx(
        dict.fromkeys(["knn", "lasso", "ensemble", "auto"], 0.05)
    )
    assert test.observed["auto"] == pytest.approx(estimate(report, "auto", "brier"))
    assert "auto: p = 0.05" in command("show", report.folder).stdout

    sweep = sweep_of(frame, MODELS, data={"target": "y"} | data, outer=outer, permutations={})
    shuffled = sweep.permuted(7).data.dataset
    again = run(
        frame.assign(y=np.array(["c0", "c1"])[shuffled.y.astype(int)], w=shuffled.weights),
        MODELS,
        data,
        outer=outer,
    )
    for row in rows(report, "permutation_scores", permutation=7).itertuples():
        assert row.value == pytest.approx(estimate(again, row.model, "brier"))


@pytest.mark.parametrize(
    ("classes", "data", "sections"),
    [
        (3, {}, {"tuning": {"metric": "auc"}}),
        (2, {"weights": "w"}, {"tuning": {"metric": "error", "rule": "one_se"}}),
        (0, {"groups": "g"}, {"outer": {"folds": 2}, "inner": {"folds": 3}}),
    ],
)
def test_a_block_of_permutations_scores_as_each_does_alone(classes, data, sections, monkeypatch):
    x, y = friedman(90)
    frame = table_of(x, classes_of(y, classes) if classes else y, w=1 + x[:, 0], g=range(90))
    frame["g"] //= 5
    models = [
        model(
            "knn", k=[1, 4, 9], weights=["uniform", "distance"], distance=["cosine", "manhattan"]
        ),
        model("knn", "selecting", {"top": [2, 5]}, k=5),
        model("lasso", penalty_ratio=[0.5, 0.05]),
        model("boost", rounds=10, learning_rate=0.3),
    ]
    data = data | {"target": "y", "features": [f"x{j}" for j in range(1, 11)]}
    sections = PLAIN | {"outer": {"folds": 3}, "permutations": {"count": 6}} | sections
    sweep = sweep_of(frame, models, data=data, **sections)
    driver = Driver(sweep)
    together = driver(nested_cv(sweep)).permutations
    assert driver.distinct(PermutedFit)
    monkeypatch.setattr(Sweep, "permutes_in_blocks", False)
    alone = Driver(sweep)(nested_cv(sweep)).permutations
    assert together.keys() == alone.keys()
    for name, scores in alone.items():
        np.testing.assert_allclose(together[name], scores, rtol=1e-6)


def test_inner_folds_are_stratified_by_each_permutations_own_labels():
    x, y = friedman(120)
    frame, sections = table_of(x, classes_of(y, 2)), {"inner": {"folds": 4}, "permutations": {}}
    shuffled = sweep_of(frame, [model("lasso")], **sections).permuted(0)
    events = [shuffled.data.dataset.y[s.test.indices()].sum() for s in shuffled.design.inner(0)]
    assert np.ptp(events) <= 1


@pytest.mark.parametrize("size", [1, 3])
def test_p_values_are_uniform_on_noise_with_selection_and_groups(size):
    ranks = []
    for seed in range(40):
        random, groups = np.random.default_rng(seed), np.arange(48) // size
        x = random.normal(size=(48, 30))[groups] + random.normal(size=(48, 30)) / 3
        y = random.permutation(np.arange(48 // size) % 2)[groups]
        sweep = sweep_of(
            table_of(x, y, g=groups),
            [model("knn", prep={"top": 4}, k=[1, 7])],
            data={
                "target": "y",
                "groups": "g" if size > 1 else False,
                "time": False,
                "drop": ["g"] * (size == 1),
            },
            outer={"folds": 3},
            permutations={"count": 9},
            seed=seed,
            **PLAIN,
        )
        scores = Driver(sweep)(nested_cv(sweep)).permutations["knn"]
        ranks.append(np.mean(scores <= scores[0]))
    assert np.mean(ranks) == pytest.approx(0.55, abs=0.12)
    assert np.mean(np.array(ranks) <= 0.1) <= 0.25


@pytest.mark.parametrize("kind", ["rows", "whole groups", "within each group"])
def test_permutations_keep_the_groups_and_each_folds_classes(kind):
    x, y = friedman(240)
    groups = np.arange(240) // 4
    labels = classes_of(y[groups] if kind == "whole groups" else y, 3)
    data = {"target": "y", "groups": False if kind == "rows" else "g", "time": False}
    sweep = sweep_of(table_of(x, labels, g=groups), [model("lasso")], data=data, permutations={})
    assert any(kind in note for note in sweep.notes)
    real, shuffled = sweep.data.dataset.y, sweep.permuted(0).data.dataset.y
    assert (real != shuffled).mean() > 0.3
    for fold in sweep.design.outer:
        assert sorted(real[fold.test.indices()]) == sorted(shuffled[fold.test.indices()])
    if kind == "whole groups":
        assert not np.ptp(shuffled.reshape(-1, 4), axis=1).any()
    elif kind == "within each group":
        np.testing.assert_array_equal(*np.sort([real.reshape(-1, 4), shuffled.reshape(-1, 4)]))


@pytest.mark.parametrize(
    ("sections", "message"),
    [({"data": {"time": "x1"}}, "time order"), ({"outer": {"repeats": 4}}, "too few are left")],
)
def test_refusals(sections, message):
    x, y = friedman(100)
    with pytest.raises(tenfold.InputError, match=message):
        run(table_of(x, classes_of(y, 2)), [model("lasso")], permutations={}, **sections)


def test_an_interrupted_test_resumes():
    frame, plan = (
        table_of(*friedman(100)),
        PLAIN | {"data": {"target": "y"}, "models": MODELS[:1], "permutations": {"count": 1000}},
    )

    def interrupt(progress):
        if progress.tasks_done > 40:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tenfold.run(plan, frame, ray="off", on_progress=interrupt)
    report = tenfold.run(plan, frame, ray="off")
    assert 40 <= report.manifest["tasks"]["reused"] < report.manifest["tasks"]["total"]
    assert len(rows(report, "permutation_scores").dropna()) == 1000
