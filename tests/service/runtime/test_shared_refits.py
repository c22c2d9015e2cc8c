"""An outer fold's forest is taken from the final search's fit on the same rows."""

from dataclasses import replace

import numpy as np
import pytest

from tenfold.model_selection.nested_cv import nested_cv
from tenfold.runtime.ready_tasks import ReadyTasks
from tenfold_workers.data.records import dumps
from tenfold_workers.learners.trees.forest import Forest
from tenfold_workers.tasks.execute import execute, execute_batch
from tenfold_workers.tasks.results import Completion
from tenfold_workers.tasks.specs import InnerFit, OuterFit
from tests.running import Driver, classes_of, friedman, model, run, sweep_of, table_of

GRID = {"trees": [60, 90], "mtry": [2, 3], "node_size": [2, 12], "max_depth": [3, "none"]}


def frame_for(classes):
    x, y = friedman(150, seed=classes, features=30)
    x[::7, 1] = np.nan
    site = np.array(list("abc"))[np.arange(150) % 3]
    return table_of(x, classes_of(y, classes) if classes else y, site=site)


def result_of(packed):
    return dumps(Completion.of(packed).result)


@pytest.fixture
def forests(monkeypatch):
    """The size of each training set that a forest is grown on."""
    sizes, fit = [], Forest.fit
    monkeypatch.setattr(
        Forest,
        "fit",
        lambda self, train, *rest: sizes.append(len(train)) or fit(self, train, *rest),
    )
    return sizes


def searches_and_refits(sweep):
    driver = Driver(sweep)
    driver(nested_cv(sweep))
    searches = [task for task in driver.distinct(InnerFit) if task.may_serve_refit]
    return searches, [task for task in driver.distinct(OuterFit) if task.model == "forest"]


@pytest.mark.parametrize(
    ("classes", "prep", "sections"),
    [
        (0, None, {"intervals": {"level": 0.8}, "dependence": {"features": ["x1", "site"]}}),
        (2, {"top": [4, 8]}, {"importance": {"repeats": 2}}),
        (3, None, {"importance": {"method": "oob"}}),
    ],
)
def test_any_candidate_gives_the_result_of_its_own_fit(forests, classes, prep, sections):
    sweep = sweep_of(frame_for(classes), [model("forest", prep=prep, **GRID)], **sections)
    dataset = sweep.data.dataset
    searches, [refit, *_] = searches_and_refits(sweep)
    search = next(task for task in searches if task.serves(refit))
    expected = result_of(execute(search, dataset))
    for candidate in search.shared_fit.candidates:
        task = replace(refit, shared_fit=replace(refit.shared_fit, candidates=(candidate,)))
        forests.clear()
        together = [result_of(own) for own in execute_batch([search, task], [dataset], 1)]
        assert len(forests) == len(search.shared_fit.by_top)
        assert together == [expected, result_of(execute(task, dataset))]


def test_only_the_same_rows_target_and_settings_serve():
    searches, refits = searches_and_refits(sweep_of(frame_for(0), [model("forest", **GRID)]))
    assert len(searches) == 10
    for refit in refits:
        [search] = [task for task in searches if task.serves(refit)]
        assert search.train.digest == refit.train.digest
        assert not search.serves(replace(refit, target=1))
        for change in ({"max_train_rows": 50}, {"seed": 99}, {"features": (0, 1, 2)}):
            other = replace(refit.shared_fit, **change)
            assert not search.serves(replace(refit, shared_fit=other))


def test_a_search_waits_for_its_refit_and_goes_just_before_it():
    searches, refits = searches_and_refits(sweep_of(frame_for(0), [model("forest", **GRID)]))
    ready = ReadyTasks()
    for task in (*searches, refits[3]):
        ready.add(task.digest, replace(task, seconds=9.0), 0)
    first, second = (list(ready.take_batch(4, 0).values()) for _ in range(2))
    assert first[0].serves(first[1])
    assert [task.train.digest for task in second] == [refits[3].train.digest]
    taken = [task.digest for task in first + second]
    while ready:
        taken += ready.take_batch(4, 0)
    assert sorted(taken) == sorted(task.digest for task in (*searches, refits[3]))


def test_a_sweep_grows_fewer_forests_than_it_has_tasks(forests):
    """The tasks are long enough to go one at a time, so that the final search has to wait."""
    run(table_of(*friedman(2000)), [model("forest", trees=200, mtry=[2, 3, 4], node_size=5)])
    assert forests.count(1200) == 30
    assert 15 <= forests.count(1600) < 20
