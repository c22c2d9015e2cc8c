import numpy as np
import pytest
from pydantic import ValidationError

from tenfold_workers.base import Shape, Swap, predict_each_variant
from tenfold_workers.data.serialization import pack, unpack
from tenfold_workers.data.views import Columns
from tenfold_workers.learners.linear.lasso import LEARNER, LassoParams
from tests.workers.learners.linear.fitting import fit, sample_of, simulate


@pytest.mark.parametrize(
    "params",
    [{"penalty": 1, "penalty_ratio": 1}, {"penalty": -1}, {"penalty_ratio": 2}, {"mixture": 1.1}],
)
def test_impossible_parameters_are_refused(params):
    with pytest.raises(ValidationError, match=next(iter(params))):
        LassoParams(**params)


def test_an_unknown_unpenalized_column_is_named_with_the_nearest():
    dataset = sample_of(*simulate(9, 2), names=("age", "height")).dataset
    LEARNER.check(LassoParams(unpenalized=["age"]), dataset)
    with pytest.raises(ValueError, match=r"'hieght'.*'height'"):
        LEARNER.check(LassoParams(unpenalized=["hieght"]), dataset)


def test_the_default_grid_starts_simplest_and_goes_further_on_tall_data():
    tall, wide = Shape(1000, 10, 0), Shape(10, 1000, 0)
    ratios = LEARNER.default_grid(tall)["penalty_ratio"]
    complexities = [LEARNER.complexity(LassoParams(penalty_ratio=r), tall) for r in ratios]
    assert complexities == sorted(set(complexities))
    assert (ratios[0], ratios[-1]) == (1, 1e-4)
    assert LEARNER.default_grid(wide)["penalty_ratio"][-1] == 0.01


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_candidates_come_in_any_order_and_with_any_mixtures(classes):
    x, y = simulate(60, 8, classes)
    train = sample_of(x, y, classes)
    pairs = [(0.01, 1), (0.1, 0), (0.2, 1), (0.01, 0.5), (0.01, 1), (0.3, 0.5)]
    candidates = [LassoParams(penalty=p, mixture=m) for p, m in pairs] + [LassoParams()]
    separate = [LEARNER.fit(train, [params], 0, True).predict(x)[0] for params in candidates]
    shared = LEARNER.fit(train, candidates, 0, True).predict(x)
    np.testing.assert_allclose(shared, separate, atol=1e-6)


def test_balanced_class_weights_make_the_classes_equally_likely():
    x, _ = simulate(60, 4)
    model = fit(sample_of(x, np.arange(60) < 6, 2), ratios=[1], class_weight="balanced")
    np.testing.assert_allclose(model.predict(x), 0.5)


@pytest.mark.parametrize(("classes", "present"), [(2, [0]), (2, [1]), (3, [2]), (4, [0, 3])])
def test_absent_classes_get_no_probability(classes, present):
    x, _ = simulate(20, 3)
    predicted = fit(sample_of(x, np.resize(present, 20), classes), [10, 0.01]).predict(x)
    assert not np.delete(predicted, present, axis=2).any()
    np.testing.assert_allclose(predicted[0][:, present], 1 / len(present))


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("ratio", [1, 0.3])
def test_swaps_and_saved_models_equal_plain_predictions(classes, ratio):
    x, y = simulate(50, 12, classes)
    model = fit(sample_of(x, y, classes), ratios=[ratio])
    picks = np.random.default_rng(0).integers(0, 30, (3, 20))
    swap = Swap(x[20:], picks, [np.array([0, 3]), *np.arange(4, 12)[:, None], np.array([2, 1])])
    expected = predict_each_variant(model.predict, x[:20], swap)
    np.testing.assert_allclose(model.predict_swapped(x[:20], swap), expected, atol=1e-12)

    restored = LEARNER.restore(unpack(pack({"model": model.export()}))["model"])
    np.testing.assert_array_equal(restored.predict(x), model.predict(x))

    blanked = np.full_like(x, np.nan)
    blanked[:, model.used_columns()] = x[:, model.used_columns()]
    assert len(model.used_columns()) < 12
    np.testing.assert_array_equal(model.predict(blanked), model.predict(x))


@pytest.mark.parametrize("positive", [0, 1])
def test_coefficients_are_the_positive_class_s_log_odds_in_the_data_s_units(positive):
    x, y = simulate(80, 4, 2)
    columns = Columns(np.array([1, 3, 3, 2]), np.array([-1, 0, 1, -1]), np.zeros(4, int))
    train = sample_of(x, y, 2, positive=positive).with_values(x, columns)
    model = fit(train, [1e-3])
    table = model.coefficients(train)
    assert table.feature.tolist() == [None, 1, 3, 3, 2]
    assert table.level.tolist() == [None, None, 0, 1, None]
    assert set(table.output) == {positive}
    odds = np.exp(table.value[0] + x @ table.value[1:])
    np.testing.assert_allclose(model.predict(x)[0, :, positive], odds / (1 + odds))
    np.testing.assert_allclose(table.standardized[1:], table.value[1:] * x.std(axis=0))


def test_the_final_model_describes_its_path():
    train = sample_of(*simulate(80, 6))
    model, path = fit(train, [0.5]), [LassoParams(penalty=p) for p in (1e3, 0.5, 0.1, 0.5)]
    found = model.coefficient_path(train, path)
    penalties = found.penalty
    assert set(penalties) == {1e3, 0.5, 0.1}
    assert found.coefficients.feature[penalties == 1e3].tolist() == [None]
    for name, values in vars(model.coefficients(train)).items():
        on_path = getattr(found.coefficients, name)[penalties == 0.5]
        assert on_path.tolist() == pytest.approx(values.tolist())
    assert set(penalties[found.final]) == {0.5}
    assert len(set(model.coefficient_path(train, path[:1]).penalty)) == 50 + 1
