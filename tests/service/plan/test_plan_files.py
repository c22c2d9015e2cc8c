import math
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold.errors import InputError
from tenfold.plan.loading import as_plan, parse_plan, read_plan
from tenfold.plan.schema import Plan
from tenfold.plan.writing import plan_as_toml

DATA = '[data]\npath = "t.csv"\ntarget = "y"\n'


def read(tmp_path, text):
    (tmp_path / "plan.toml").write_bytes(text.encode())
    return read_plan(tmp_path / "plan.toml")


def test_a_plan_saved_on_windows_is_read_and_its_path_is_relative_to_it(tmp_path):
    plan = read(tmp_path, "\ufeff" + DATA.replace("\n", "\r\n"))
    assert plan.data.path == str(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "data is missing"),
        ('[data]\npath = "C:\\Users\\t.csv"', "'single quotes'"),
        ("format_version = 2\n" + DATA, "upgrade tenfold"),
        (DATA + "grups = 'a'", "Unknown key data.grups. Did you mean 'groups'?"),
        (DATA + "[outter]", "Unknown key outter. Did you mean 'outer'?"),
        (DATA + "[outer]\nfolds = 1", "outer.folds = 1: it should be greater than or equal to 2."),
        (DATA + "[outer]\nfolds = true", "outer.folds = true"),
        (DATA + "[outer]\nmethod = 'k-fold'", "outer.method = \"k-fold\": it should be 'kfold'"),
        (DATA + "[outer]\nmethod = 'loo'\nfolds = 3", "outer: method 'loo' has no use for folds"),
        (DATA + "[outer]\nmethod = 'column'", 'needs column = "NAME"'),
        (DATA + "[outer]\nmethod = 'oob'", "for [inner] alone"),
        (DATA + "[models]\nlearner = 'knn'", "[[models]], in double brackets"),
        (DATA + "[[models]]\nlearner = 'knn'\n" * 2, "two models are called 'knn'"),
        (DATA + "[[models]]\nlearner = 'knn'\nname = 'auto'", "models[0]: the name 'auto' is"),
        (DATA + "[[models]]\nlearner = 'knn'\nparam = {}", "Did you mean 'params'?"),
        (DATA + "[intervals]\nlevel = 90", "intervals.level = 90: it should be less than 1."),
    ],
)
def test_errors_name_the_key_the_value_and_the_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, text)


@pytest.mark.parametrize("depth", [40, 300, 900])
def test_a_deeply_nested_plan_is_refused_in_every_form(tmp_path, depth):
    for params in (
        f"params.k = {'[' * depth}{']' * depth}",
        f"params.k = {'{ a = ' * depth}1{' }' * depth}",
        f"params{'.a' * depth} = 1",
    ):
        with pytest.raises(InputError, match="32 deep"):
            read(tmp_path, f"{DATA}[[models]]\nlearner = 'knn'\n{params}")
    nested, endless = [], []
    for _ in range(depth):
        nested = [nested]
    endless += [endless, endless]
    for value in (nested, endless):
        raw = {"data": {"target": "y"}, "models": [{"learner": "knn", "params": {"k": value}}]}
        for plan in (raw, Plan.model_validate(raw)):
            with pytest.raises(InputError, match="32 deep"):
                as_plan(plan)


def test_jsons_text_for_inf_and_nan_is_a_number_for_an_estimator_alone():
    params = {"C": ["Infinity", "-Infinity", "inf"], "class_weight": {"NaN": "NaN"}}
    estimator = {"learner": "sklearn", "estimator": "sklearn.svm.SVC", "params": params}
    lasso = {"learner": "lasso", "params": {"unpenalized": ["NaN"]}}
    raw = {"data": {"target": "NaN"}, "models": [estimator, lasso]}
    for plan in map(as_plan, (raw, Plan.model_validate(raw))):
        assert plan.models[0].params["C"] == [math.inf, -math.inf, "inf"]
        assert math.isnan(plan.models[0].params["class_weight"]["NaN"])
        assert (plan.data.target, plan.models[1].params) == ("NaN", lasso["params"])


def written_and_read(plan):
    raw = plan.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    return parse_plan(tomllib.loads(plan_as_toml(raw, "A plan")))


@given(
    st.lists(st.text(), min_size=1, max_size=30), st.floats(allow_nan=False, allow_infinity=False)
)
def test_any_names_and_numbers_survive_being_written(names, number):
    model = {"learner": "boost", "params": [{"monotone": dict.fromkeys(names, 1), "l2": [number]}]}
    plan = parse_plan({"data": {"target": names, "drop": names}, "models": [model]})
    assert written_and_read(plan) == plan


def test_a_written_plan_reads_back_the_same():
    awkward = 'a "b"\\\n#\x7f é 😀'
    params = {"k": list(range(1, 40)), "class_weight": {awkward: 2.5}, "x": 1e-5}
    raw = {"seed": 3, "data": {"path": awkward, "target": awkward}}
    plan = parse_plan(
        raw | {"models": [{"learner": "knn", "params": params}, {"learner": "cart", "params": {}}]}
    )
    assert written_and_read(plan) == plan


@pytest.mark.parametrize(
    "models",
    [
        [],
        [
            {"learner": "boost", "name": 'a "b"\x7f\n', "params": {"monotone": {"a.b c": 1}}},
            {"learner": "knn", "params": {"k": list(range(1, 40))}, "max_train_rows": 50},
            {"learner": "lasso", "params": {}, "prep": {"top": {"from": 1, "to": 3}}},
        ],
    ],
)
def test_odd_names_long_lists_and_no_models_are_written_as_valid_toml(models):
    raw = {"data": {"path": "t.csv", "target": "y"}, "outer": {"folds": 3}, "models": models}
    plan = parse_plan(raw)
    assert written_and_read(plan) == plan
