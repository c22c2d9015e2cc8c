"""How many tasks go in a batch."""

from types import SimpleNamespace

import pytest

from tenfold.runtime.ready_tasks import ReadyTasks


def batch_sizes(count, seconds, cores):
    ready, sizes = ReadyTasks(), []
    for key in range(count):
        ready.add(str(key), SimpleNamespace(seconds=seconds, timeout=None), 0)
    while ready:
        sizes.append(len(ready.take_batch(2 * cores, 0)))
    assert sum(sizes) == count
    return sizes


@pytest.mark.parametrize("cores", [2, 1024])
def test_long_tasks_go_one_by_one(cores):
    assert set(batch_sizes(50, 5.0, cores)) == {1}


def test_batches_shrink_towards_the_end():
    sizes = batch_sizes(5000, 0.002, 2)
    assert sizes[0] >= 50
    assert sizes[-1] <= 5


def test_a_large_cluster_is_not_sent_its_last_short_tasks_one_by_one():
    assert len(batch_sizes(20_000, 0.2, 1024)) < 2048


def test_tiny_tasks_do_not_all_go_at_once():
    assert max(batch_sizes(20_000, 1e-5, 64)) <= 200
