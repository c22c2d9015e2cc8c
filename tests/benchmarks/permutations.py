"""A permutation test of nested KNN, beside `permutation_test_score`, of which a part is timed."""

import time

from sklearn.model_selection import GridSearchCV, permutation_test_score
from sklearn.neighbors import KNeighborsClassifier

from tests.benchmarks.harness import heading, job, ratio, row, seconds
from tests.benchmarks.tables import in_classes, linear
from tests.running import model

COUNT, PEERS_COUNT = 1000, 20


def main():
    heading(
        "Nested KNN, 600 x 40, 20 candidates", "Permutations", "tenfold", "scikit-learn", "Ratio"
    )
    (x, y), k = in_classes(*linear(600, 40, seed=1)), list(range(1, 40, 2))
    with job(
        x, y, [model("knn", prep={"scale": False}, k=k)], permutations={"count": COUNT}
    ) as work:
        own = work.run().seconds
    search = GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": k}, scoring="neg_brier_score", cv=4
    )
    start = time.perf_counter()
    permutation_test_score(search, x, y, cv=5, n_permutations=PEERS_COUNT, n_jobs=-1)
    # It scores the real labels too, on one core, which takes as long as two permutations.
    peer = (time.perf_counter() - start) * COUNT / (PEERS_COUNT + 2)
    row(f"{COUNT:,}", seconds(own), f"{seconds(peer)}, from {PEERS_COUNT}", ratio(peer / own, 100))
