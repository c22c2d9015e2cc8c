"""A race beside the whole grid: the tuning tasks' time, and the nested error."""

import numpy as np

from tests.benchmarks.harness import heading, row, seconds
from tests.benchmarks.tables import in_classes, linear
from tests.running import estimate, friedman, model, rows, run, table_of

GRIDS = [
    model(
        "boost",
        rounds=300,
        learning_rate=[0.1, 0.3],
        leaves=[3, 6, 12, 24, 48],
        min_leaf=[3, 30],
        column_fraction=[0.3, 0.6, 1],
    ),
    model(
        "forest",
        trees=25,
        mtry=[1, 2, 4, 6, 10],
        min_leaf=[1, 3, 10, 30],
        sample_fraction=[0.2, 0.5, 1],
    ),
]


def main():
    heading(
        "Racing 60 fit groups on 4,000 rows",
        "Table",
        "Learner",
        "Race",
        "Grid",
        "Less work",
        "Change in error",
    )
    tables = {
        "Friedman 1": friedman(4000, seed=8, features=14),
        "linear, in classes": in_classes(*linear(4000, 18)),
    }
    for name, (x, y) in tables.items():
        for planned in GRIDS:
            learner, frame = planned["learner"], table_of(x, y)
            run(frame[:300], [model(learner)])  # Loading the kernels would count as a task's time.
            both = [run(frame, [planned], tuning={"search": search}) for search in ("race", "grid")]
            # A reused task keeps the time that it first took.
            race, grid = (rows(own, "tasks", kind="score").seconds.sum() for own in both)
            change = (
                np.divide(*(estimate(own, learner, own.manifest["metric"]) for own in both)) - 1
            )
            row(
                name, learner, seconds(race), seconds(grid), f"{grid / race:.1f}x", f"{change:+.1%}"
            )
