import numpy as np
import pyarrow as pa
import pytest

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables import loading
from tests.service.tables.samples import from_cells, from_columns, noise, said, written


def with_feature(y):
    return {"x": noise(len(y)), "y": y}


@pytest.mark.parametrize(
    ("written", "labels", "positive"),
    [
        (["yes", "yes", "no"], ["no", "yes"], "yes"),
        (["TRUE", "TRUE", "FALSE"], ["FALSE", "TRUE"], "TRUE"),
        (["T", "T", "F"], ["F", "T"], "T"),
        (["M", "F", "M"], ["F", "M"], "F"),
        (["1", "1", "0"], [0, 1], "1"),
        (["1", "1", "-1"], [-1, 1], "1"),
        (["1", "1", "2"], [1, 2], "2"),
        (["10", "9", "10"], [9, 10], "9"),
        (["0.5", "2.5", "0.5"], [0.5, 2.5], "2.5"),
        (["1.10", "1.1", "1.1"], ["1.1", "1.10"], "1.10"),
        (["007", "7", "7"], ["007", "7"], "007"),
        (["tumour", "tumour", "normal"], ["normal", "tumour"], "tumour"),
        (["day 10", "day 2", "day 10"], ["day 2", "day 10"], "day 2"),
    ],
)
def test_two_values_are_classes_as_written(tmp_path, written, labels, positive):
    data = from_cells(tmp_path, with_feature(written * 2))
    assert repr(data.labels.to_pylist()) == repr(labels)
    assert [data.dataset.classes[int(code)] for code in data.dataset.y] == written * 2
    assert data.dataset.classes[data.dataset.target.positive] == positive
    assert said(data.notes, f"positive class is '{positive}'")


def test_typed_labels_keep_their_type():
    data = from_columns(
        with_feature(pa.array([10, -2, 3, 10, 3, -2], pa.int8())), task="classification"
    )
    assert data.labels == pa.array([-2, 3, 10], pa.int8())
    assert data.dataset.y.tolist() == [2, 0, 1, 2, 1, 0]
    assert said(data.notes, "'-2' (2), '3' (2) and '10' (2)")
    assert from_columns(with_feature(["1", "0"] * 2)).labels.to_pylist() == ["0", "1"]


def test_codes_with_leading_zeros_are_classes(tmp_path):
    data = from_cells(tmp_path, with_feature(["007", "010", "120"] * 3))
    assert data.labels.to_pylist() == ["007", "010", "120"]


@pytest.mark.parametrize(
    ("y", "positive"),
    [
        (["no", "yes"], "No"),
        (["0", "1"], 0),
        (["FALSE", "TRUE"], False),
        (["F", "T"], False),
        ([0.0, 1.0], 0),
    ],
)
def test_the_positive_class_can_be_named(y, positive):
    assert from_columns(with_feature(y * 2), positive=positive).dataset.target.positive == 0


def test_a_few_whole_numbers_need_task_but_counts_do_not():
    columns = with_feature([1, 2, 3] * 20)
    with pytest.raises(InputError, match=r'1, 2 and 3.*task = "classification"'):
        from_columns(columns)
    assert from_columns(columns, task="regression").labels is None
    assert from_columns(columns, task="classification").dataset.n_classes == 3
    for counts in np.arange(410) % 41, [0] * 30 + [*range(12), 40] * 2:
        assert from_columns(with_feature(counts)).layout.task == "regression"


def test_a_class_seen_once_gets_a_warning():
    data = from_columns(with_feature(["a", "b"] * 10 + ["c"]))
    assert data.dataset.classes == ("a", "b", "c")
    assert said(data.warnings, "one row", "'c'")


def test_case_and_padding():
    data = from_columns(with_feature(["yes", "Yes", " yes ", "no", "NO", "no"]))
    assert data.labels.to_pylist() == ["no", "yes"]
    codes = with_feature(["a", "A", "b", "a"] * 2)
    with pytest.raises(InputError, match="letter_case"):
        from_columns(codes)
    assert from_columns(codes, letter_case="keep").dataset.classes == ("A", "a", "b")
    assert from_columns(codes, letter_case="ignore").dataset.classes == ("a", "b")


@pytest.mark.parametrize(
    ("y", "keys", "message"),
    [
        (noise(100), {"task": "classification"}, '100 different.*task = "regression"'),
        (noise(20_000), {"task": "classification"}, "20,000 different"),
        (np.arange(6000) // 3, {"task": "classification"}, "limit is 1,000"),
        (["a", "b"], {"task": "regression"}, "'a' in data row 1"),
        ([*map(str, noise(20)), "oops"], {}, "'oops' in data row 21"),
        ([1.5, np.inf, 2.5], {}, "infinity"),
        (["a", "a"], {}, "nothing to predict"),
        ([2.5, 2.5], {"task": "regression"}, "nothing to predict"),
        ([None, None], {}, "no values"),
        ([[1], [2]], {}, "list"),
        (["0", "1", "-"], {}, r"'-' in data row 3.*missing = "),
        (["no", "yes", ".a"], {}, r"'.a' in data row 3.*missing = "),
        ([0, 1, -999], {"task": "classification"}, "missing = .-999"),
        (["a", "b"], {"positive": "c"}, "classes are 'a' and 'b'"),
        (["a", "b", "c"], {"positive": "c"}, "two classes"),
    ],
)
def test_wrong_targets_are_named(y, keys, message):
    with pytest.raises(InputError, match=message):
        from_columns(with_feature(y), **keys)


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("non-responder", "responder"),
        ("Nonsmoker", "Current smoker"),
        ("no relapse", "relapse"),
        ("not_spam", "spam"),
        ("inactive", "active"),
        ("disease-free", "recurred"),
        ("ER-", "ER+"),
        ("HER2 negative", "HER2 positive"),
        ("healthy", "unhealthy"),
        ("normal", "abnormal"),
    ],
)
@pytest.mark.parametrize("counts", [(2, 4), (4, 2)])
def test_the_positive_class_is_the_one_without_a_negation(negative, positive, counts):
    dataset = from_columns(with_feature([negative] * counts[0] + [positive] * counts[1])).dataset
    assert dataset.classes[dataset.target.positive] == positive


def test_a_dot_is_no_class_but_a_sign_or_a_list_of_codes_is(tmp_path):
    assert from_cells(tmp_path, with_feature(["0", "1", "."] * 3)).dataset.classes == ("0", "1")
    for classes in ["+", "-", "0"], ["1", "2", "1,2"]:
        assert set(from_cells(tmp_path, with_feature(classes * 3)).dataset.classes) == {*classes}


def test_a_pattern_finds_its_header_though_values_match_it_too(tmp_path):
    lines = [
        "Screen 4",
        ",x,C 1,C 2,cost",
        *(f"c_{i}a,{i % 7},{i / 3},{i / 7},2" for i in range(20)),
    ]
    plan = DataPlan(path=written(tmp_path, "\n".join(lines)), target="c_*")
    targets = loading.load(plan).targets
    assert targets.names == ["C 1", "C 2"]
    assert targets.first.dataset.n_rows == 20
