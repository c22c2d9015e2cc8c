"""Nested lasso for many targets in one job, beside a peer's loop on the same folds."""

import shutil

import numpy as np
import pyarrow.compute as pc

from tests.benchmarks.harness import heading, job, ratio, row, seconds
from tests.benchmarks.tables import linear
from tests.running import model


def many_job(count=300, missing=0.0):
    x, _ = linear(4000, 120, seed=2)
    random = np.random.default_rng(3)
    slopes = random.normal(size=(120, count)) * (random.random((120, count)) < 0.1)
    y = x @ slopes + random.normal(size=(4000, count)) * random.uniform(1, 8, count)
    y[random.random(y.shape) < missing] = np.nan
    path = {"from": 1, "to": 0.001, "count": 100, "log": True}
    return job(x, y, [model("lasso", penalty_ratio=path)])


def wide_job(count=10):
    """The shape of a drug screen: expression for cell lines, of which each drug lacks some."""
    x, _ = linear(800, 15_000, seed=4)
    random = np.random.default_rng(5)
    y = x[:, :200] @ (random.normal(size=(200, count)) * (random.random((200, count)) < 0.1))
    y += random.normal(size=y.shape) * random.uniform(2, 6, count)
    y[random.random(y.shape) < 0.15] = np.nan
    path = {"from": 1, "to": 0.01, "count": 50, "log": True}
    return job(x, y, [model("lasso", penalty_ratio=path)])


def mean_error(work):
    summary = work.report().summary
    own = summary.filter((pc.field("model") == "lasso") & (pc.field("metric") == "mse"))
    return pc.mean(own["estimate"]).as_py()


def compare(title, work, peer_name, script, target=None, repeats=1):
    own, (peer, error) = work.run(repeats=repeats).seconds, work.peer(script)
    times = seconds(own), seconds(peer), ratio(peer / own, target)
    row(title, peer_name, *times, f"{mean_error(work):.4f}", f"{error:.4f}")


def main():
    columns = "Work", "Loop of", "tenfold", "Peer's time", "Ratio", "MSE", "Peer's MSE"
    heading("Many targets, nested lasso", *columns)
    with many_job() as work:
        compare("300 targets, 4,000 x 120", work, "LassoCV", "many_lassos.py", 10, repeats=3)
    with many_job(missing=0.1) as work:
        compare("The same, with a tenth of each missing", work, "LassoCV", "many_lassos.py")
    if shutil.which("Rscript"):
        with wide_job() as work:
            title = "10 targets, 800 x 15,000, with 15% of each missing"
            compare(title, work, "cv.glmnet", "many_glmnet.R")
