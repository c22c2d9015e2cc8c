"""Whose batch runs when, on real threads, with tasks that finish when the test says so."""

import threading
from dataclasses import dataclass, field

import numpy as np
import pytest

from tenfold.errors import InputError, TenfoldError
from tenfold.runtime import dispatcher, threads
from tenfold.runtime.engine import TaskLostError
from tenfold.runtime.startup import start_engine
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.tasks import execute

DATASET = Dataset.of(np.arange(6.0).reshape(3, 2), np.arange(3.0))


@dataclass
class Held:
    memory: int = 0
    target: int = 0
    timeout: float | None = None
    errors: list = field(default_factory=list)
    started: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def run(self, dataset, threads, handover):
        self.started.set()
        if self.errors:
            raise self.errors.pop()
        assert self.released.wait(30)
        return bytes([threads, dataset.x.blocks[0].flags.writeable or dataset.y.flags.writeable])


def free(**options):
    task = Held(**options)
    task.released.set()
    return task


def hold(session, count, memory=0):
    tasks = [Held(memory) for _ in range(count)]
    return tasks, [session.submit([task], alone=False) for task in tasks]


def starts(task):
    return task.started.wait(30)


def waits(task):
    return not task.started.wait(0.2)


@pytest.fixture
def engine(monkeypatch):
    """Four cores, 850 bytes, and no guests."""
    monkeypatch.setattr(execute, "execute", Held.run)
    monkeypatch.setattr(threads, "usable_cores", lambda most: min(4, most or 4))
    monkeypatch.setattr(threads, "memory_for_tasks", lambda: 850)
    monkeypatch.setattr(dispatcher, "PATIENCE", 1000)
    with start_engine("off", None) as engine:
        yield engine


def test_only_a_batch_that_is_alone_gets_every_core(engine):
    with engine.session([DATASET], 0) as session:
        assert any(
            map(np.shares_memory, session.datasets[0].x.blocks, DATASET.x.blocks, strict=True)
        )
        assert session.submit([free(), free()], alone=False).result(30) == [b"\1\0"] * 2
        assert session.submit([free()], alone=True).result(30) == [b"\4\0"]


def test_freed_cores_go_to_the_job_that_has_fewest(engine):
    with engine.session([DATASET], 0) as first, engine.session([DATASET], 0) as second:
        early, _ = hold(first, 8)
        assert starts(early[3])
        late, _ = hold(second, 4)
        assert waits(late[0])
        for freed, started in zip(early[:3], [late[0], late[1], early[4]], strict=True):
            freed.released.set()
            assert starts(started)
        assert waits(late[2]) and waits(early[5])


def test_a_small_job_does_not_wait_for_long_tasks(engine, monkeypatch):
    monkeypatch.setattr(dispatcher, "PATIENCE", 0.05)
    with engine.session([DATASET], 0) as large, engine.session([DATASET], 0) as small:
        long, _ = hold(large, 6)
        assert starts(long[3])
        for future in [small.submit([free()], alone=True) for _ in range(5)]:
            assert future.result(10) == [b"\1\0"]
        assert waits(long[4])


def test_running_tasks_stay_within_memory(engine):
    with engine.session([DATASET], 400) as session:
        tasks, _ = hold(session, 3, memory=400)
        assert starts(tasks[1]) and waits(tasks[2])
        tasks[0].released.set()
        assert starts(tasks[2])


def test_a_job_that_waits_for_memory_does_not_block_a_small_one(engine, monkeypatch):
    monkeypatch.setattr(dispatcher, "PATIENCE", 0.05)
    with (
        engine.session([DATASET], 800) as first,
        engine.session([DATASET], 800) as second,
        engine.session([DATASET], 10) as small,
    ):
        assert starts(hold(first, 1, memory=800)[0][0])
        (blocked,), _ = hold(second, 1, memory=800)
        assert small.submit([free(memory=10)], alone=False).result(10)
        assert waits(blocked)


def test_a_task_that_fits_nowhere_is_refused_with_the_numbers(engine):
    with pytest.raises(InputError, match=r"needs about 3 GB.*offers"):
        engine.session([DATASET], 3 * 10**9).__enter__()


def test_retries_are_bounded(engine):
    lucky = free(errors=[MemoryError()] * (dispatcher.ATTEMPTS - 1))
    doomed, faulty = free(errors=[MemoryError()] * 10), free(errors=[KeyError()] * 10)
    with engine.session([DATASET], 0) as session:
        assert session.submit([lucky], alone=False).result(30)
        with pytest.raises(TaskLostError, match="out of memory"):
            session.submit([doomed], alone=False).result(30)
        with pytest.raises(KeyError):
            session.submit([faulty], alone=False).result(30)
    assert (len(doomed.errors), len(faulty.errors)) == (10 - dispatcher.ATTEMPTS, 9)


def test_leaving_a_session_drops_its_work(engine):
    first, second = Held(), free()
    with engine.session([DATASET], 0) as session:
        running = session.submit([first, second], alone=False)
        tasks, futures = hold(session, 4)
        assert starts(first)
    for future in (running, *futures):
        assert isinstance(future.exception(30), TenfoldError)
    with engine.session([DATASET], 0) as session:
        follower = session.submit([free()], alone=False)
        for task in (first, *tasks):
            task.released.set()
        assert follower.result(30)
    assert waits(second) and waits(tasks[-1])


@pytest.mark.parametrize("ray", ["maybe", "ray://head:10001", "head:", "head:99999"])
def test_a_wrong_choice_of_engine_is_named(ray):
    with pytest.raises(InputError, match="HOST:PORT"):
        start_engine(ray, None).__enter__()
