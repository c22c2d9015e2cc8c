"""The loop that runs workflows, on real threads and a real store."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from tenfold.errors import CancelledError
from tenfold.model_selection.cost import CostEstimate
from tenfold.model_selection.workflow import gather, run_tasks
from tenfold.runtime import coordinator, ready_tasks
from tenfold.runtime.coordinator import Coordinator
from tenfold.runtime.startup import start_engine
from tenfold.storage.result_store import ResultStore
from tenfold_workers.base import Params
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.rows import Partition, Rows
from tenfold_workers.preprocessing.params import PrepParams
from tenfold_workers.tasks.results import Failure
from tenfold_workers.tasks.specs import InnerFit
from tenfold_workers.training import Candidate, SharedFit

Y = np.arange(8.0)
EACH_ROW = Partition(np.arange(8, dtype=np.int8))


def leaving_out(row, seed=0, learner="baseline"):
    shared_fit = SharedFit(learner, (Candidate(Params(), PrepParams()),), None, seed)
    train, test = Rows(EACH_ROW, (row,), others=True), Rows(EACH_ROW, (row,))
    return InnerFit(shared_fit, train, (test,), "mae")


def error_on(row):
    return abs(Y[row] - np.delete(Y, row).mean())


def errors(rows, seed=0):
    results = yield from run_tasks([leaving_out(row, seed) for row in rows])
    return [result.scores.item() for result in results]


@pytest.fixture
def submitted():
    return []


@pytest.fixture
def run(home, submitted):
    dataset = Dataset.of(Y[:, None], Y)
    with (
        ResultStore(home, [dataset.digest]) as store,
        start_engine("off", 2) as engine,
        engine.session([dataset], 0) as session,
    ):
        submit = session.submit
        session.submit = lambda batch, alone: submitted.extend(batch) or submit(batch, alone)
        expected = CostEstimate(tasks=1, fits=1, shared_fits=1, seconds=1, task_memory=0)
        yield lambda workflow, stop=None: Coordinator(session, store, expected, stop=stop).run(
            workflow
        )


def test_results_come_back_in_the_order_that_they_were_asked_for(run):
    asked = [[3, 0], [7], [1, 2, 6]]
    found = run(gather([errors(rows) for rows in asked]))
    assert found == [pytest.approx(list(map(error_on, rows))) for rows in asked]


def test_tasks_and_workflows_can_be_waited_for_together(run):
    def mixed():
        result, nested = yield [leaving_out(0), errors([1])]
        return result.scores.item(), *nested

    assert run(mixed()) == pytest.approx((error_on(0), error_on(1)))


def test_a_workflow_that_asks_for_nothing_goes_on(run):
    def idle_at_first():
        assert (yield []) == []
        return (yield from errors([2]))

    assert run(gather([idle_at_first(), errors([])])) == [[pytest.approx(error_on(2))], []]


def test_thousands_of_rounds_are_computed_once_and_then_read(run, submitted):
    def rounds():
        total = 0
        for seed in range(1200):
            total += sum((yield from errors([0], seed)))
        return total

    assert run(rounds()) == run(rounds()) == pytest.approx(1200 * error_on(0))
    assert len(submitted) == 1200


def test_a_task_that_several_workflows_ask_for_runs_once(run, submitted):
    first, second = run(gather([errors([0, 1, 1]), errors([1, 2])]))
    assert first[1] == first[2] == second[0]
    assert len(submitted) == 3


def test_a_failure_reaches_its_workflow_and_is_tried_again_by_the_next_run(run, submitted):
    broken = leaving_out(0, learner="no such learner")
    for _ in range(2):
        [result] = run(run_tasks([broken]))
        assert isinstance(result, Failure) or result.failures
    assert len(submitted) == 2


def test_a_cancelled_run_keeps_what_had_finished(run, submitted):
    stop = threading.Event()

    def cancelled_half_way():
        yield from errors([0, 1])
        stop.set()
        while True:
            yield from errors([2], seed=len(submitted))

    with pytest.raises(CancelledError):
        run(cancelled_half_way(), stop)
    submitted.clear()
    run(errors([0, 1]))
    assert not submitted


def test_only_enough_workflows_are_open_to_keep_the_workers_fed(run, monkeypatch):
    monkeypatch.setattr(coordinator, "LOOKAHEAD", 10)
    monkeypatch.setattr(ready_tasks, "LOOKAHEAD", 10)
    open_now, most = set(), []

    def counted(seed):
        open_now.add(seed)
        most.append(len(open_now))
        yield [replace(leaving_out(0, seed), seconds=1), leaving_out(1, seed)]
        open_now.remove(seed)

    run(gather([counted(seed) for seed in range(300)]))
    assert len(most) == 300
    assert max(most) < 30
