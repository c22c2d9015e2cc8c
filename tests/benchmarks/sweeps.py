"""Whole sweeps, beside the fastest peers on the same folds, grid and cores."""

import shutil

from tests.benchmarks.harness import ROOT, heading, job, ratio, row, seconds
from tests.benchmarks.tables import in_classes, linear
from tests.running import friedman, model

SKLEARN = "scikit_learn.py"
ADELIE = ROOT / ".venv" / "adelie" / "bin" / "python"


def penalties(largest):
    return {
        "from": largest,
        "to": largest / (1000 if largest == 1 else 100),
        "count": 100,
        "log": True,
    }


def compare(title, work, metric, *peers, repeats=3):
    """Each peer is a name, a target ratio, and how to run it."""
    ours = work.run(repeats=repeats).seconds
    for name, target, peer in peers:
        time, score = peer()
        scores = f"{metric} {work.score(metric):.4g}", f"{score:.4g}"
        row(title, name, seconds(ours), seconds(time), ratio(time / ours, target), *scores)


def scikit_learn(work, name, target, case):
    return name, target, lambda: work.peer(SKLEARN, case)


def forest_job():
    forest = model("forest", trees=100, mtry=[3, 6, 9], node_size=[3, 5, 7, 15, 30])
    return job(*friedman(9000, seed=1, features=14), [forest])


def knn_job():
    k = {"from": 1, "to": 49, "step": 2}
    return job(
        *friedman(22_000, seed=1, features=24), [model("knn", k=k, weights=["uniform", "distance"])]
    )


def tall_job():
    return job(*linear(200_000, 150, seed=1), [model("lasso", penalty=penalties(1))], folds=10)


def wide_job():
    models, tuning = [model("lasso", penalty=penalties(0.3))], {"metric": "log_loss"}
    return job(*in_classes(*linear(300, 18_000, seed=1, active=8)), models, folds=10, tuning=tuning)


def importance_job():
    options = {"importance": {"repeats": 10}, "dependence": {"features": []}}
    return job(*friedman(6000, seed=1, features=60), [model("forest", trees=100)], **options)


def dependence_job():
    dependence = {"features": [f"x{j}" for j in range(5)], "points": 100, "max_rows": 2000}
    return job(*friedman(10_000), [model("forest", trees=100)], dependence=dependence)


def top_job():
    models = [model("knn", prep={"top": [5 * 2**i for i in range(10)]}, k=5)]
    return job(*in_classes(*linear(300, 20_000, active=8)), models, folds=10)


def main():
    heading("Sweeps", "Work", "Peer", "tenfold", "Peer's time", "Ratio", "Score", "Peer's score")
    with forest_job() as work:
        fast = scikit_learn(work, "GridSearchCV on intelex", 20, "intelex")
        compare("Forest sweep", work, "mse", fast)
    with knn_job() as work:
        compare("KNN sweep", work, "mse", scikit_learn(work, "GridSearchCV", 120, "knn"))
    with tall_job() as work:
        compare("Tall lasso", work, "mse", scikit_learn(work, "LassoCV", 35, "lasso"))
    with wide_job() as work:
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        peers = [("adelie", 2, lambda: work.peer("wide_adelie.py", python=ADELIE, **one_thread))]
        if shutil.which("Rscript"):
            peers.append(("cv.glmnet", 5, lambda: work.peer("wide_glmnet.R", **one_thread)))
        compare("Wide logistic lasso", work, "log_loss", *peers)
    with importance_job() as work:
        peer = scikit_learn(work, "permutation_importance", 40, "importance")
        compare("Forest with importance", work, "mse", peer)
    with dependence_job() as work:
        peer = scikit_learn(work, "partial_dependence", 10, "dependence")
        compare("Forest with partial dependence", work, "mse", peer)
    with top_job() as work:
        compare("Ten values of `top`", work, "brier", scikit_learn(work, "GridSearchCV", 10, "top"))
