"""A damaged model file is refused, or predicts within its arrays."""

import json

import numpy as np
import pyarrow as pa
import pytest
from threadpoolctl import threadpool_limits

from tenfold_workers.data.serialization import pack, to_batch, unpack
from tenfold_workers.data.target import Target
from tenfold_workers.learners.trees.quantiles import QuantileInterval
from tenfold_workers.pipeline import Pipeline, Signature, load_pipeline
from tenfold_workers.postprocessing.intervals import PredictionInterval
from tests.workers.fits import fit, messy

MODELS = {
    "baseline": ("baseline", 3, {}, {}),
    "forest": ("forest", 0, {"trees": 50, "node_size": 20}, {}),
    "forest of classes": ("forest", 3, {"trees": 3}, {"impute": "median", "top": 5}),
    "boost": ("boost", 3, {"rounds": 3, "leaves": 4}, {}),
    "cart": ("cart", 2, {"cp": 0.02}, {}),
    "knn": ("knn", 3, {"k": 3}, {"impute": "knn", "scale": True}),
    "cosine": ("knn", 0, {"distance": "cosine", "weights": "distance"}, {"scale": True}),
    "lasso": ("lasso", 0, {}, {"scale": True}),
    "logistic": ("lasso", 2, {}, {"scale": True}),
    "sklearn": ("sklearn", 3, {"estimator": "sklearn.linear_model.RidgeClassifier"}, {}),
}
NEW = np.ascontiguousarray(messy(40, 0, seed=1).x)
EDGES = [-(2**63), -2, -1, 0, 1, 2, 5, 61, 2**16 - 1, 2**31 - 1, 2**32 - 1, 2**63 - 1]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def fitted(learner, classes, params, prep):
    dataset = messy(60, classes)
    pipeline = fit(learner, dataset, params, **prep)
    if not classes:
        forest = learner == "forest"
        interval = QuantileInterval.fit(pipeline.model, 0.8) if forest else PredictionInterval(1.0)
        pipeline = Pipeline(learner, pipeline.encoder, pipeline.model, (interval,))
    return pipeline, Signature(dataset.levels, classes)


def editable(pipeline):
    groups = unpack(pipeline.save())
    return {name: {key: a.copy() for key, a in group.items()} for name, group in groups.items()}


def is_refused(file, signature):
    """If it is not, it must predict. Only another library's estimator may fail as late as that."""
    try:
        pipeline = load_pipeline(file, (), signature)
    except ValueError:
        return True
    try:
        with np.errstate(all="ignore"):
            assert pipeline.predict(NEW).shape == (1, len(NEW), signature.n_classes or 1)
            pipeline.prediction(NEW, Target.of(np.zeros(0), ("a",) * signature.n_classes))
    except ValueError:
        assert pipeline.learner == "sklearn"
    return False


def corrupted(array, random):
    kind = random.integers(8)
    if kind == 0:
        return np.resize(array, random.integers(array.size + 3))
    if kind == 1:
        return array[None] if random.random() < 0.5 else np.atleast_1d(array)[:-1]
    if kind == 2:
        return np.zeros(array.shape, random.choice(["?", "u1", "i4", "i8", "f4", "f8", "U2"]))
    flat = array.flatten()
    if kind == 3 or not flat.size:
        return random.permutation(flat).reshape(array.shape)
    where = random.integers(flat.size) if kind < 7 else slice(None)
    if array.dtype.kind == "U":
        flat.view(np.uint8)[random.integers(flat.nbytes)] = random.integers(256)
    elif array.dtype.kind == "f":
        flat[where] = random.choice([np.nan, np.inf, -np.inf, 0, -1, 1.7e308, -1.7e308, 5e-324])
    else:
        flat[where] = random.choice(EDGES).astype(array.dtype)
    return flat.reshape(array.shape)


@pytest.mark.parametrize("name", MODELS)
def test_corrupted_arrays(name):
    pipeline, signature = fitted(*MODELS[name])
    assert not is_refused(pipeline.save(), signature)
    whole, random, refused = editable(pipeline), np.random.default_rng(0), []
    places = [(group, key) for group in whole for key in whole[group]]
    for group, key in places * 15:
        changed = whole[group] | {key: corrupted(whole[group][key], random)}
        if random.random() < 0.05:
            del changed[key]
        refused.append(is_refused(pack(whole | {group: changed}), signature))
    assert 0.3 < np.mean(refused) < 1


@pytest.mark.parametrize("name", ["forest of classes", "knn", "lasso"])
def test_corrupted_bytes(name):
    pipeline, signature = fitted(*MODELS[name])
    random = np.random.default_rng(0)
    for file in (pipeline.save(), pack(editable(pipeline))):
        refused = []
        for _ in range(150):
            changed = np.frombuffer(file, np.uint8).copy()
            changed[random.integers(len(file), size=2)] = random.integers(256, size=2)
            refused.append(is_refused(changed.tobytes(), signature))
        assert any(refused)
        assert all(is_refused(file[:end], signature) for end in (0, 8, len(file) // 2, -1))


@pytest.mark.parametrize("dtype", ["|O", "O", "|V8", "<U0", ">f8", "i4,O", [["a", "O"]]])
def test_only_plain_types_are_read(dtype):
    batch = to_batch({"about": {"learner": np.full(4, 0xDEAD)}})
    layout = json.dumps([["about", "learner", dtype, [2]]])
    batch, sink = batch.replace_schema_metadata({"layout": layout}), pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    with pytest.raises(ValueError, match="arrays cannot be read"):
        load_pipeline(sink.getvalue().to_pybytes())


@pytest.mark.parametrize(
    ("name", "group", "key", "value", "message"),
    [
        ("cart", "model", "node_left", 0, "cycle"),
        ("cart", "model", "node_left", 10**6, "child outside"),
        ("cart", "model", "node_column", 6, "splits no column"),
        ("cart", "model", "node_first_vote", 10**6, "votes are outside"),
        ("cart", "model", "vote_output", 2, "no class"),
        ("cart", "encoder", "levels", 3, "other categories"),
        ("knn", "model", "params", '{"k": 61}', "k is more"),
        ("knn", "model", "x", np.nan, "out of range"),
        ("knn", "encoder", "fill", np.nan, "is not imputed"),
        ("lasso", "model", "columns", 99, "no column"),
        ("lasso", "about", "learner", "base", "no learner"),
        ("lasso", "about", "format_version", 99, "upgrade tenfold"),
    ],
)
def test_the_fault_is_named(name, group, key, value, message):
    pipeline, signature = fitted(*MODELS[name])
    groups = editable(pipeline)
    groups[group][key].flat[0] = value
    with pytest.raises(ValueError, match=message):
        load_pipeline(pack(groups), (), signature)


def test_a_leaf_without_votes_cannot_point_past_its_tree():
    pipeline, signature = fitted(*MODELS["cart"])
    groups = editable(pipeline)
    trees = groups["model"]
    leaf = trees["node_reach"].argmin()
    trees["node_votes"][leaf], trees["node_first_vote"][leaf] = 0, len(trees["vote_value"])
    with pytest.raises(ValueError, match="votes are outside"):
        load_pipeline(pack(groups), (), signature)


def test_a_model_of_another_table_is_refused():
    pipeline, signature = fitted(*MODELS["logistic"])
    for other in (Signature(signature.levels, 3), Signature(signature.levels[:5], 2)):
        assert is_refused(pipeline.save(), other)


def estimator(name, **settings):
    pytest.importorskip(name.partition(".")[0])
    dataset = messy(60, 3)
    if "Neighbors" in name:
        dataset = type(dataset)(**vars(dataset) | {"weights": None})
    return fit("sklearn", dataset, {"estimator": name} | settings)


def set_root(field, value):
    def change(model):
        state = np.ravel(model.estimators_)[-1].tree_.__getstate__()
        state["nodes"][field][0] = value

    return change


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("ensemble.RandomForestClassifier", set_root("left_child", 0)),
        ("ensemble.RandomForestClassifier", set_root("right_child", 10**9)),
        ("ensemble.GradientBoostingClassifier", set_root("feature", 10**9)),
        (
            "ensemble.GradientBoostingClassifier",
            lambda model: setattr(model, "estimators_", np.tile(model.estimators_, 2)),
        ),
        (
            "ensemble.HistGradientBoostingClassifier",
            lambda model: model._predictors[0][0].nodes["left"].fill(0),
        ),
        ("svm.SVC", lambda model: model._n_support.fill(10**6)),
        ("svm.SVC", lambda model: setattr(model, "_dual_coef_", model._dual_coef_[:, :1])),
        ("linear_model.RidgeClassifier", lambda model: setattr(model, "n_features_in_", 2)),
    ],
)
def test_an_estimator_s_indices_are_checked(name, change):
    size = "max_iter" if "Hist" in name else "n_estimators"
    pipeline = estimator(f"sklearn.{name}", **({size: 2} if "ensemble" in name else {}))
    load_pipeline(pipeline.save())
    change(pipeline.model.estimator)
    with pytest.raises(ValueError, match="damaged"):
        load_pipeline(pipeline.save())


def test_the_saved_index_of_neighbours_is_not_used():
    pipeline = estimator("sklearn.neighbors.KNeighborsClassifier", algorithm="kd_tree")
    expected = pipeline.predict(NEW)
    pipeline.model.estimator._tree.get_arrays()[1].fill(10**9)
    assert np.array_equal(load_pipeline(pipeline.save()).predict(NEW), expected)


@pytest.mark.parametrize("name", ["xgboost.XGBClassifier", "lightgbm.LGBMClassifier"])
def test_corrupted_boosters(name):
    small = {"min_child_samples": 5} if "LGBM" in name else {}
    groups, random = editable(estimator(name, n_estimators=2, **small)), np.random.default_rng(0)
    file, signature = groups["model"]["file"], Signature(messy(9, 0).levels, 3)
    values = list(b"0123456789- \n") if "LGBM" in name else range(256)
    refused = []
    for _ in range(200):
        groups["model"]["file"] = changed = file.copy()
        changed[random.integers(len(file))] = random.choice(values)
        refused.append(is_refused(pack(groups), signature))
    assert 0.1 < np.mean(refused) < 1
