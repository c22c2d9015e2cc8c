"""How time and memory grow with the job."""

import pyarrow.compute as pc

from tests.benchmarks.harness import heading, job, row, seconds
from tests.benchmarks.tables import linear
from tests.running import friedman, model


def work_seconds(work):
    return pc.sum(work.report().tasks["seconds"]).as_py()


def growing(learner, rows=20_000, columns=20, candidates=5, folds=3):
    values = range(1, candidates + 1)
    params = {
        "forest": {"trees": 10, "node_size": [4 + value for value in values]},
        "knn": {"k": list(values)},
        "lasso": {"penalty": [0.001 ** (value / candidates) for value in values]},
    }[learner]
    inner = {"inner": {"folds": 3}, "for_peers": False}
    with job(*linear(rows, columns), [model(learner, **params)], folds, **inner) as work:
        return work.run("--ray", "off").seconds, work_seconds(work)


def growth():
    axes = {"rows": 200_000, "columns": 200, "candidates": 50, "folds": 30}
    heading("Ten times the job: the growth in tasks' time", "Learner", "Base", *axes)
    for learner in ("forest", "knn", "lasso"):
        base = growing(learner)[1]
        larger = (growing(learner, **{axis: size})[1] for axis, size in axes.items())
        row(learner, seconds(base), *(f"{time / base:.1f}x" for time in larger))


def main():
    growth()
    heading("Large jobs", "Work", "Time", "Peak memory, all processes", "Also")
    for repeats in (7, 67):
        forest = model(
            "forest", trees=1, mtry={"from": 1, "to": 10}, min_leaf={"from": 1, "to": 10}
        )
        with job(*friedman(100), [forest], outer={"repeats": repeats}) as work:
            run, tasks = work.run("--ray", "off", watch_memory=True), work.report().tasks.num_rows
            each = f"{1000 * run.seconds / tasks:.2f} ms a task"
            row(f"{tasks:,} tiny tasks", seconds(run.seconds), f"{run.memory / 1e9:.2f} GB", each)

    forest = model("forest", trees=200, mtry=[3, 6, 9], node_size=[3, 5, 7, 15, 30])
    with job(*friedman(50_000, features=15), [forest], for_peers=False) as work:
        run = work.run("--ray", "local", watch_memory=True)
        busy = f"workers {work_seconds(work) / 2 / run.seconds:.0%} busy, start-up included"
        row("A forest sweep through Ray", seconds(run.seconds), f"{run.memory / 1e9:.2f} GB", busy)

    x, y = linear(5_000_000, 50)
    models = [
        model("forest", trees=50, sample_fraction=0.01, node_size=[5, 20]),
        {"learner": "lasso"},
    ]
    with job(x, y, models, for_peers=False) as work:
        size = x.nbytes
        del x, y
        run = work.run("--ray", "local", watch_memory=True)
        memory, times = f"{run.memory / 1e9:.2f} GB", f"{run.memory / size:.1f}x the matrix"
        row("5 million x 50 through Ray, forest and lasso", seconds(run.seconds), memory, times)
