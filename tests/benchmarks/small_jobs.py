"""Start-up, small sweeps, the first run's compilation, and the default plan on public tables."""

import os
import tempfile
from pathlib import Path

import pandas as pd

import tenfold
from tests.benchmarks.harness import heading, job, median_of, row, seconds, timed
from tests.benchmarks.tables import in_classes, linear
from tests.running import COMMAND, estimate, friedman

RANGER_SETS = {
    "adult": ("adult.csv.gz", "income", "error"),
    "spambase": ("spambase.csv", "spam", "error"),
    "letter_recognition": ("letter_recognition.csv", "Letter", "error"),
    "california_housing": ("california_housing.csv", "median_house_value", "rmse"),
}


def main():
    heading("Small jobs", "Work", "Time", "Target")
    row("`--help`", seconds(median_of(5, lambda: timed(COMMAND, "--help")).seconds), "0.3 s")
    with job(*in_classes(*friedman(200)), [], outer={}, importance={}) as work:
        row("The default plan on 200 rows", seconds(work.run(repeats=3).seconds), "3 s")
        with tempfile.TemporaryDirectory() as empty:
            row("The same, compiling", seconds(work.run(NUMBA_CACHE_DIR=empty).seconds), "30 s")
    for learner, prep in (("lasso", {}), ("knn", {"scale": False})):
        with job(
            *friedman(5000), [{"learner": learner, "prep": prep}], outer={"method": "loo"}
        ) as work:
            row(
                f"Leave-one-out, 5,000 rows, {learner} on its default grid",
                seconds(work.run().seconds),
                "seconds",
            )
    with tempfile.TemporaryDirectory() as name:
        x, y = in_classes(*linear(300, 20_000))
        pd.DataFrame(x.round(4)).add_prefix("x").assign(y=y).to_csv(f"{name}/t.csv", index=False)
        checking = timed(COMMAND, "check", f"{name}/t.csv", "--target", "y")
        row("`check` of 300 x 20,000 as CSV", seconds(checking.seconds), "3 s")
        if "TENFOLD_TEST_DATA" in os.environ:
            public_tables(Path(os.environ["TENFOLD_TEST_DATA"]), f"{name}/report")


def public_tables(shared, out):
    for file, target, limit in (("adult.csv.gz", "income", 180), ("golub.csv.gz", "class", 60)):
        run = timed(COMMAND, "run", shared / "data" / file, "--target", target, "--out", out)
        row(f"The default plan on {file}", seconds(run.seconds), f"{limit} s")

    heading("The forest's default grid, on ranger's folds", "Table", "tenfold", "ranger", "Change")
    ranger = pd.read_csv(shared / "reference/ranger_5fold.csv").groupby("data").value.mean()
    for name, (file, target, metric) in RANGER_SETS.items():
        fold = pd.read_csv(shared / f"reference/{name}_ranger_folds.csv").fold
        plan = {
            "data": {"target": target},
            "outer": {"method": "column", "column": "fold"},
            "models": [{"learner": "forest"}],
            "importance": {"repeats": 0},
        }
        frame = pd.read_csv(shared / "data" / file, na_values="?").assign(fold=fold)
        ours = estimate(tenfold.run(plan, frame, out=out, ray="off"), "forest", metric)
        row(name, f"{metric} {ours:.5g}", f"{ranger[name]:.5g}", f"{ours / ranger[name] - 1:+.1%}")
