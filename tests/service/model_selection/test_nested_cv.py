"""The workflows as data: a plain loop runs them, with no coordinator, engine or store."""

from dataclasses import replace

import numpy as np
import pytest

from tenfold.errors import TenfoldError
from tenfold.model_selection import task_factory
from tenfold.model_selection.nested_cv import nested_cv
from tenfold.model_selection.tuners.base import Fit, Tuner
from tenfold.report.writer import build_tables
from tenfold_workers.tasks.results import Failure
from tenfold_workers.tasks.specs import FinalFit, InnerFit, OuterFit
from tests.running import Driver, friedman, model, sweep_of, table_of

FRAME = table_of(*friedman(120, features=5))
KNN = model("knn", k=[1, 5, 15], distance=["euclidean", "manhattan", "cosine"])
CART = model("cart", cp=[0.5, 0.01])


def test_each_fold_chooses_its_model_by_the_inner_scores_alone():
    sweep = sweep_of(FRAME, [KNN, CART])
    third_fold = sweep.design.outer[2].test.digest

    def cart_tunes_best_but_tests_worst_in_the_third_fold(task, result):
        tests = [rows.digest for rows in task.tests] if isinstance(task, InnerFit) else []
        if task.model == "cart" and third_fold in tests:
            result = replace(result, scores=result.scores.copy())
            result.scores[1 - tests.index(third_fold) :][:1] *= len(task.tests) == 1
        if task.model == "cart" and isinstance(task, OuterFit):
            result = replace(result, scores=result.scores + 1000)
        return result

    honest = Driver(sweep)(nested_cv(sweep))
    changed = Driver(sweep, cart_tunes_best_but_tests_worst_in_the_third_fold)(nested_cv(sweep))
    assert honest.auto == [0] * 5
    assert changed.auto == [0, 0, 1, 0, 0]
    assert changed.chosen.spec.name == "knn"


def test_a_model_that_fails_in_one_fold_is_chosen_in_none():
    sweep = sweep_of(FRAME, [KNN, CART])

    def breaking(task, result):
        last = isinstance(task, OuterFit) and task.test == sweep.design.outer[-1].test
        return Failure("it broke") if last and task.model == "knn" else result

    outcome = Driver(sweep, breaking)(nested_cv(sweep))
    assert [fitted.spec.name for fitted in outcome.models] == ["cart"]
    assert outcome.auto == [0] * 5 and outcome.chosen is outcome.models[0]
    assert outcome.warnings == ["knn failed, and is left out of the report: it broke."]


def test_with_no_model_left_the_cause_is_given():
    sweep = sweep_of(FRAME, [CART])
    driver = Driver(sweep, lambda task, result: Failure("full") if task.model == "cart" else result)
    with pytest.raises(TenfoldError, match="cart failed: full"):
        driver(nested_cv(sweep))


class Halving(Tuner):
    """Tries every fit group on one split, and only the best on the rest."""

    def search(self, groups, splits):
        losses = yield [Fit(group, 0) for group in range(groups)]
        best = int(np.argmin([each.min() for each in losses]))
        yield [Fit(best, split) for split in range(1, splits)]


def test_a_tuner_with_rounds_runs_fewer_fits_and_its_trials_are_reported():
    sweep = sweep_of(FRAME, [KNN], inner={"folds": 4})
    full, halved = Driver(sweep), Driver(sweep)
    everything, outcome = full(nested_cv(sweep)), halved(nested_cv(sweep, Halving()))
    assert (len(full.distinct(InnerFit)), len(halved.distinct(InnerFit))) == (6 * 12, 6 * 6)
    for fit, reference in zip(outcome.chosen.fits, everything.chosen.fits, strict=True):
        finished = np.flatnonzero(np.isfinite(fit.search.mean))
        assert finished.tolist() in sweep.models[0].fit_groups
        assert fit.winner.candidate == finished[reference.search.mean[finished].argmin()]
    assert len(build_tables(outcome)["trials"]) == 6 * 6 * 3


@pytest.mark.parametrize("sections", [{}, {"inner": {"folds": 3}}, {"outer": {"repeats": 2}}])
def test_out_of_fold_predictions_from_tuning_equal_those_of_the_winner_s_own_fits(
    sections, monkeypatch
):
    sweep = sweep_of(FRAME, [KNN], intervals={"level": 0.8}, **sections)
    kept, refitted = Driver(sweep), Driver(sweep)
    kept(nested_cv(sweep))
    monkeypatch.setattr(task_factory, "_MOST_KEPT_OUTPUTS", 0)
    refitted(nested_cv(sweep))
    assert len(kept.distinct(InnerFit)) < len(refitted.distinct(InnerFit))
    for kind in (OuterFit, FinalFit):
        assert {t.digest for t in kept.distinct(kind)} == {
            t.digest for t in refitted.distinct(kind)
        }
    for task in kept.distinct(OuterFit):
        for interval in task.postprocessors:
            assert sorted(interval.out_of_fold.rows()) == sorted(task.train.indices())
