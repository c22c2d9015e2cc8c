import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from tenfold_workers.data.prediction import Prediction
from tenfold_workers.learners.neighbours.products import as_panels, shortlist_products
from tests.workers.fits import dataset_of, fit


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(("n", "p"), [(40, 300), (333, 64), (2500, 7), (9000, 2)])
def test_equals_scikit_learn(distance, weights, n, p):
    random = np.random.default_rng(0)
    x, queries, y = random.normal(size=(n, p)), random.normal(size=(91, p)), random.normal(size=n)
    labels, options = (y > 0) + 1 * (y > 1), {"weights": weights, "metric": distance}
    settings = [{"k": k, "weights": weights, "distance": distance} for k in (1, 30)]
    numbers = fit("knn", dataset_of(x, y), *settings).predict(queries)
    shares = fit("knn", dataset_of(x, labels, 3), *settings).predict(queries)
    for c, k in enumerate((1, 30)):
        expected = KNeighborsRegressor(k, **options).fit(x, y).predict(queries)
        np.testing.assert_allclose(numbers[c, :, 0], expected, atol=1e-5)
        expected = KNeighborsClassifier(k, **options).fit(x, labels).predict_proba(queries)
        np.testing.assert_allclose(shares[c], expected, atol=1e-5)


def vote_slowly(x, y, weights, query, k):
    distances = ((x - query) ** 2).sum(axis=1)
    last = np.sort(distances)[k - 1]
    nearer, tied = distances < last, distances == last
    return np.average(y, weights=weights * (nearer + tied * (k - nearer.sum()) / tied.sum()))


@given(st.integers(0, 10**6), st.sampled_from([12, 400, 9000]), st.integers(1, 12))
def test_tied_rows_share_the_last_places(seed, n, k):
    random = np.random.default_rng(seed)
    x = random.integers(random.choice([2, 9, 300]), size=(n, 2)).astype(float)
    y, weights, queries = random.normal(size=n), random.uniform(1, 3, n), x[:4] + np.arange(2)
    pipeline = fit("knn", dataset_of(x, y, weights=weights), {"k": k})
    expected = [vote_slowly(x, y, weights, query, k) for query in queries]
    np.testing.assert_allclose(pipeline.predict(queries)[0, :, 0], expected, atol=1e-12)
    np.testing.assert_allclose(pipeline.predict(queries[:1])[0, 0, 0], expected[0], atol=1e-12)


@given(st.integers(0, 10**6), st.integers(1, 400), st.integers(1, 15), st.integers(1, 9))
def test_products_in_panels_shortlist_what_a_matrix_product_does(seed, n, count, columns):
    random = np.random.default_rng(seed)
    train, queries = (
        random.integers(-9, 9, (rows, columns)).astype(np.float32) for rows in (n, count)
    )
    k = int(random.integers(1, n + 1))
    starts, rows = shortlist_products(queries, as_panels(train), n, k, np.zeros(count), 0.0)
    for query, products in enumerate(queries @ train.T):
        listed = rows[starts[query] : starts[query + 1]]
        assert len(listed) >= k
        assert sorted(listed) == np.flatnonzero(products <= products[listed].max()).tolist()


@pytest.mark.parametrize("spoil", ["offset", "outlier", "clusters", "one wide column"])
def test_float32_never_loses_a_neighbour(spoil):
    random = np.random.default_rng(0)
    x, y = random.integers(2**20, size=(1600, 12)) / 2**20, random.normal(size=1500)
    if spoil == "offset":
        x += 1e9
    elif spoil == "outlier":
        x[[0, -1]] *= 1e12
    elif spoil == "clusters":
        x[::2] += 1e5
    else:
        x[:, 0] = random.integers(3, size=len(x)) * 1e7
    found = fit("knn", dataset_of(x[:1500], y), {"k": 5}).predict(x[1500:-1])[0, :, 0]
    expected = [vote_slowly(x[:1500], y, 1, query, 5) for query in x[1500:-1]]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("labels", [[0, 1], [1, 0]])
def test_a_tied_vote_goes_to_the_nearer_neighbour_whatever_its_name(labels):
    dataset = dataset_of(np.array([[0.0], [3.0]]), labels, 2)
    pipeline = fit("knn", dataset, {"k": 2})
    prediction = pipeline.prediction(np.array([[1.0], [2.0]]), dataset.target)
    assert prediction.value.tolist() == labels
    assert (prediction.probabilities == 0.5).all()


def test_a_file_sorted_by_class_does_not_bias_tied_distances():
    dataset = dataset_of(np.zeros((100, 1)), np.arange(100) // 50, 2)
    pipelines = [fit("knn", dataset, {"k": 5}, seed=seed) for seed in range(40)]
    prediction = Prediction.concatenate(
        [p.prediction(np.zeros((1, 1)), dataset.target) for p in pipelines]
    )
    assert (prediction.probabilities == 0.5).all()
    assert 0.25 < prediction.value.mean() < 0.75
