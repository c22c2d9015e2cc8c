"""The peak memory of a whole command on a large table of bits."""

import numpy as np

from tests.benchmarks.harness import heading, job, row, seconds
from tests.benchmarks.tables import in_classes
from tests.running import model

ROWS, COLUMNS = 300_000, 2048
MODELS = [
    model("forest", trees=10, node_size=[20, 100]),
    model("boost", rounds=30, learning_rate=0.3, column_fraction=0.05),
    model("lasso", penalty_ratio=[0.3, 0.1]),
]


def bits_job(rows=ROWS):
    random = np.random.default_rng(0)
    x = np.array([random.random(rows) < share for share in random.beta(1, 8, COLUMNS)], np.int8).T
    _, y = in_classes(x, x[:, :60] @ random.normal(size=60) + random.normal(size=rows) / 2)
    return job(x, y, MODELS, folds=3, for_peers=False, importance={"repeats": 1, "max_rows": 500})


def main():
    title = f"{ROWS:,} x {COLUMNS:,} bits: forest, boost and lasso"
    heading(title, "Engine", "Time", "Peak memory, all processes", "For each cell")
    with bits_job() as work:
        for engine, name in (("off", "threads"), ("local", "Ray")):
            run = work.run("--ray", engine, watch_memory=True)
            each = f"{run.memory / ROWS / COLUMNS:.1f} bytes"
            row(name, seconds(run.seconds), f"{run.memory / 1e9:.2f} GB", each)
