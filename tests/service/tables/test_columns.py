from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables.columns import features
from tenfold.tables.readers.frames import as_arrow
from tests.service.tables.samples import from_cells, from_columns, load, noise, roles, said


def with_target(**columns):
    return columns | {"y": noise(len(next(iter(columns.values()))), 99)}


def first(data):
    return data.dataset.x[:, 0]


@pytest.mark.parametrize("gap", ["", "NA", "NaN", "N/A", "null", "?", " NA ", "."])
def test_gaps(tmp_path, gap):
    columns = {"x": [1.5, gap, 3, 4], "c": ["a", "b", gap, "a"], "y": [0.5, 1.5, 2.5, gap]}
    data = from_cells(tmp_path, columns, categorical=["c"])
    np.testing.assert_array_equal(data.dataset.x, [[1.5, 0], [np.nan, 1], [3, np.nan]])
    assert data.row_index.tolist() == [0, 1, 2]
    assert said(data.notes, "1 row without a target")


def test_missing_adds_words_and_numbers(tmp_path):
    columns = with_target(x=["-", "-999.0", "NA", 4], country=["NA", "DE", "DE", "-"])
    data = from_cells(tmp_path, columns, missing=["-", -999])
    np.testing.assert_array_equal(first(data), [np.nan] * 3 + [4])
    assert data.layout.features[1].levels == ("DE",)
    data = from_cells(tmp_path, columns, missing=["", "-"])
    assert data.layout.features[1].levels == ("DE", "NA")
    assert np.isnan(first(data)[2])


@pytest.mark.parametrize("stray", ["oops", "inf", "-Infinity", "1e999", "12 kg"])
@pytest.mark.parametrize("values", [noise(30), np.arange(30) % 2])
def test_a_stray_is_named_and_can_be_made_a_gap(tmp_path, stray, values):
    x = [*values[:7], stray, *values[8:]]
    with pytest.raises(InputError, match=r"Column 'x' has .* in data row 8.*missing = \[") as error:
        from_cells(tmp_path, with_target(x=x))
    word = str(error.value).split('["')[1].split('"]')[0]
    assert np.isnan(first(from_cells(tmp_path, with_target(x=x), missing=[word]))).sum() == 1


def test_a_common_word_among_measurements_is_a_stray_but_among_codes_a_label(tmp_path):
    with pytest.raises(InputError, match="'<LOD'"):
        from_cells(tmp_path, with_target(x=[*noise(20), *["<LOD"] * 30]))
    data = from_cells(tmp_path, with_target(doors=["2", "3", "10", "5more"] * 10))
    assert data.layout.features[0].levels == ("2", "3", "10", "5more")


@pytest.mark.parametrize(("mark", "separator"), [(".", ";"), (",", ","), (",", "\t")])
def test_an_ambiguous_mark_needs_decimal(tmp_path, mark, separator):
    columns = {"x": [f"1{mark}234", f"12{mark}500", "7"], "y": ["a", "b", "a"]}
    with pytest.raises(InputError, match="decimal = "):
        from_cells(tmp_path, columns, separator=separator)
    for decimal in ".,":
        expected = [1.234, 12.5, 7] if decimal == mark else [1234, 12500, 7]
        assert (
            first(from_cells(tmp_path, columns, separator=separator, decimal=decimal)).tolist()
            == expected
        )


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=20),
    st.sampled_from(".,"),
)
def test_numbers_are_read_to_the_bit(tmp_path_factory, values, mark):
    plain = [repr(value).replace(".", mark) for value in values]
    columns = with_target(plain=plain, marked=[f"${value}" for value in plain])
    data = from_cells(
        tmp_path_factory.getbasetemp(), columns, decimal=mark, features=["plain", "marked"]
    )
    assert data.dataset.x[:].T.tolist() == [values, values]


DAYS = [datetime(2024, 1, 31), datetime(2023, 12, 1), datetime(2024, 2, 1), datetime(2023, 12, 1)]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%d%b%Y",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d 02:00:00+02:00",
        "%m/%d/%Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_dates_as_features_and_as_time(tmp_path, form):
    spelled = [day.strftime(form) for day in DAYS]
    data = from_cells(tmp_path, with_target(day=spelled, when=spelled), time="when")
    assert first(data).tolist() == [(day - datetime(1970, 1, 1)).days for day in DAYS]
    assert data.time.tolist() == [1, 0, 2, 0]
    assert data.carried["when"].to_pylist() == spelled
    assert roles(data) == {"day": "date", "when": "time", "y": "target"}


def test_an_ambiguous_date_needs_date_order(tmp_path):
    columns = with_target(x=noise(2), when=["01/02/2024", "02/01/2024"])
    columns["y"] = ["a", "b"]
    with pytest.raises(InputError, match=r"'01/02/2024'.*date_order"):
        from_cells(tmp_path, columns, time="when")
    assert from_cells(tmp_path, columns, time="when", date_order="dmy").time.tolist() == [1, 0]
    assert from_cells(tmp_path, columns, time="when", date_order="mdy").time.tolist() == [0, 1]


def test_a_stray_among_dates_is_named(tmp_path):
    columns = with_target(x=noise(4), day=["2024-01-01", "2024-01-02", "2024-02-30", "2024-01-02"])
    for keys in {}, {"time": "day"}:
        with pytest.raises(InputError, match="'2024-02-30' in data row 3"):
            from_cells(tmp_path, columns, **keys)


@pytest.mark.parametrize(
    "times",
    [
        ["10", "9", "100"],
        ["2024Q2", "2023Q4", "2024Q3"],
        pa.array([2**60 + 1, 2**60, 2**60 + 2], pa.timestamp("ns")),
        [date(2024, 1, 2), date(1950, 1, 1), date(2024, 1, 3)],
    ],
)
def test_times_are_ranked_by_value(times):
    assert from_columns(with_target(x=noise(3), t=times), time="t").time.tolist() == [1, 0, 2]


def test_labels_that_differ_by_case_or_padding_are_joined_but_codes_are_not():
    columns = with_target(
        sex=["male", "Male ", " male", "female", "male."], gene=["AA", "Aa", "aa", "AA", "aa"]
    )
    data = from_columns(columns)
    assert [feature.levels for feature in data.layout.features] == [
        ("female", "male"),
        ("AA", "Aa", "aa"),
    ]
    assert said(data.notes, "'sex'", "letter_case")
    assert from_columns(columns, letter_case="keep").dataset.levels.tolist() == [4, 3]


def test_ids_free_text_and_empty_columns_are_left_out_and_named():
    n = 60
    columns = with_target(
        name=[f"person {i}" for i in range(n)],
        x=noise(n),
        comment=[f"{i % 25} " + "word " * 20 for i in range(n)],
        empty=[None] * n,
        blank=["NA"] * n,
        nested=[[1]] * n,
        case_id=np.random.default_rng(0).choice(10**6, n, replace=False),
        z=noise(n, 1),
    )
    data = from_columns(columns)
    np.testing.assert_array_equal(data.dataset.x[:].T, [columns["x"], columns["z"]])
    assert said(data.notes, "'name', 'comment' and 'case_id'", "include")
    assert said(data.notes, "empty: 'empty' and 'blank'")
    assert from_columns(columns, features=["x", "name"]).dataset.names == ("x", "name")
    assert from_columns(columns, include=["name"]).dataset.names == ("name", "x", "z")


def test_a_category_with_thousands_of_levels_is_a_feature():
    codes = np.random.default_rng(0).integers(0, 3000, 9000)
    data = from_columns(with_target(shop=[f"shop {code}" for code in codes]))
    np.testing.assert_array_equal(first(data), np.unique(codes, return_inverse=True)[1])


SHUFFLED = np.random.default_rng(0).permutation(100)


@pytest.mark.parametrize(
    "counter",
    [
        np.arange(100),
        np.arange(100) + 5001,
        np.arange(100.0)[::-1],
        SHUFFLED + 1,
        np.sort(SHUFFLED[:80]),
        SHUFFLED[:80],
        np.append(np.arange(99), 98),
    ],
)
@pytest.mark.parametrize("labelled", [1, 0.4])
def test_a_row_counter_is_left_out_unless_named(counter, labelled):
    columns = with_target(n=counter, x=noise(len(counter)))
    columns["y"][np.random.default_rng(1).random(len(counter)) > labelled] = np.nan
    data = from_columns(columns)
    assert data.dataset.names == ("x",)
    assert said(data.notes, "row counter: 'n'", "features")
    assert from_columns(columns, features=["n", "x"]).dataset.names == ("n", "x")


@pytest.mark.parametrize("n", [20, 72, 300])
def test_counts_and_ranks_are_not_counters(n):
    random = np.random.default_rng(n)
    counts = {f"c{j}": random.integers(0, 1 + j * n // 100, n) for j in range(1, 500)}
    ranks = {f"r{j}": random.permutation(n) for j in range(10)}
    assert from_columns(with_target(**counts)).dataset.x.shape[1] == len(counts)
    assert from_columns(with_target(**ranks)).dataset.x.shape[1] == len(ranks)


def test_a_marker_gets_a_warning_with_the_key():
    columns = with_target(part=["train", "test"] * 20, age=np.arange(40) % 7)
    data = from_columns(columns)
    assert said(data.warnings, 'column = "part"')
    assert "part" not in data.dataset.names
    assert not from_columns(columns, split_columns=["part"]).warnings


def test_keys_keep_their_written_value_and_are_not_features(tmp_path):
    columns = with_target(
        id=["007", "08", "9", "10"],
        g=["007", "7", "007", " 7"],
        fold=[10, 2, 2, 10],
        w=[1, 0.5, 0, 2],
        x=noise(4),
    )
    data = from_cells(tmp_path, columns, split_columns=["fold"], id="id", groups="g", weights="w")
    assert data.dataset.names == ("x",)
    assert data.ids.to_pylist() == ["007", "08", "10"]
    assert data.groups.tolist() == [0, 1, 1]
    assert data.carried["g"].to_pylist() == ["007", "7", "7"]
    assert data.split_columns["fold"].to_pylist() == [10, 2, 10]
    assert data.dataset.weights.tolist() == [1, 0.5, 2]
    assert data.row_index.tolist() == [0, 1, 3]
    assert said(data.notes, "1 row of weight 0")


@pytest.mark.parametrize(
    "keys", [{"groups": "k"}, {"time": "k"}, {"weights": "k"}, {"split_columns": ["k"]}]
)
@pytest.mark.parametrize("values", [["1", "NA", "2"], [1.0, np.nan, 2.0], [1, None, 2]])
def test_keys_may_not_have_gaps(keys, values):
    with pytest.raises(InputError, match=r"'k' has 1 missing value.*row 2"):
        from_columns(with_target(x=noise(3), k=values), **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"weights": "negative"}, "'-1' in data row 2.*negative"),
        ({"weights": "infinite"}, "infinity"),
        ({"weights": "zero"}, "Every weight"),
        ({"groups": "y"}, "both the target and the groups"),
        ({"features": ["y"]}, "is the target"),
        ({"features": ["zero"], "drop": ["zero"]}, "both a feature"),
        ({"drop": ["zeros"]}, "data.drop names 'zeros'.*Did you mean 'zero'"),
        ({"features": []}, "No column is left"),
    ],
)
def test_wrong_keys_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        from_columns(
            with_target(negative=[1, -1, 1], infinite=[1, np.inf, 1], zero=[0, 0, 0]), **keys
        )


def test_the_size_of_blocks_changes_nothing(monkeypatch):
    columns = with_target(
        a=noise(30),
        n=np.arange(30),
        b=noise(30, 1),
        c=["u", "v"] * 15,
        e=[None] * 30,
        d=noise(30, 2),
    )
    whole = from_columns(columns)
    monkeypatch.setattr(features, "BATCH_CELLS", 1)
    assert from_columns(columns).dataset.digest == whole.dataset.digest


def test_arrow_types():
    labels, noon = ["b", "a", None, "a"], datetime(1970, 1, 2, 12, tzinfo=UTC)
    columns = with_target(
        view=pa.array(labels, pa.string_view()),
        large=pa.chunked_array([labels[:1], [], labels[1:]], pa.large_string()),
        codes=pa.array([20, 3, None, 3]).dictionary_encode(),
        flag=[True, False, None, False],
        word=["TRUE", "FALSE", None, "false"],
        decimal=[Decimal("1.0"), Decimal("0.0"), None, Decimal("0.0")],
        half=pa.array(np.array([1, 0, np.nan, 0], np.float16)),
        small=pa.array([9, 1, 0, None, 0], pa.uint8())[1:],
        moment=[
            noon - timedelta(hours=12),
            noon - timedelta(hours=36),
            None,
            noon - timedelta(hours=36),
        ],
        span=[timedelta(seconds=1), timedelta(), None, timedelta()],
    )
    data = from_columns(columns)
    np.testing.assert_array_equal(data.dataset.x[:].T, [[1, 0, np.nan, 0]] * 10)
    assert data.dataset.levels.tolist() == [2, 2, 2] + [0] * 7


def test_pandas_frames():
    frame = pd.DataFrame(
        {
            0: [1.5, np.nan, 2.5, 1],
            "mixed": [1, "2", None, 2.5],
            "kind": pd.Categorical([3, 1, 3, None]),
            "bin": pd.cut([1, 9, 1, 9], 2),
            "y": [True, False, True, False],
        },
        index=pd.Index(["007", "b", "c", "d"], name="who"),
    )
    data = load(DataPlan(target="y", id="who"), table=as_arrow(frame))
    assert data.dataset.names == ("0", "mixed", "kind", "bin")
    np.testing.assert_array_equal(
        data.dataset.x[:].T,
        [[1.5, np.nan, 2.5, 1], [1, 2, np.nan, 2.5], [1, 0, 1, np.nan], [0, 1, 0, 1]],
    )
    assert data.ids.to_pylist() == ["007", "b", "c", "d"]
    assert data.labels.to_pylist() == [False, True]
    assert as_arrow(frame.reset_index(drop=True).iloc[[2, 0, 3]]).num_columns == 5


def test_polars_frames():
    frame = pl.DataFrame(
        {"c": ["u", "v", "u", None], "g": ["a", "a", "b", "b"], "y": ["no", "yes", None, "no"]},
        schema_overrides={"c": pl.Categorical, "y": pl.Enum(["yes", "no", "unused"])},
    )
    data = load(DataPlan(target="y", groups="g"), table=as_arrow(frame))
    np.testing.assert_array_equal(first(data), [0, 1, np.nan])
    assert data.labels.to_pylist() == ["no", "yes"]
    assert data.groups.tolist() == [0, 0, 1]
    with pytest.raises(InputError, match="ndarray"):
        as_arrow(np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5kg", "2 kg", "NA", "-3kg"], [1.5, 2, np.nan, -3]),
        (["36.5°C", "37°C", "38°C"], [36.5, 37, 38]),
        (["21.5 kg/m2", "30 kg/m2", "<18 kg/m2"], [21.5, 30, 9]),
        (["1.5", "<0.5", "≤ 0.2", ">90", "<-2"], [1.5, 0.25, 0.1, 90, -2]),
        (["1.5", "4", "<LOD", "2.5", "bdl"], [1.5, 4, 0.75, 2.5, 0.75]),
        (["00:01:02", "12:30:00 AM", "1:00 pm"], [62, 1800, 46800]),
        (["2:48", "0:01", "23:00"], [10080, 60, 82800]),
        (["2:48", "12:00", "1:00:01"], [168, 720, 3601]),
        (["2:48.5", "1:00", "0:07"], [168.5, 60, 7]),
        (["19700102", "19700301", "19710101"], [1, 59, 365]),
        (["19700102T120000", "19700103T0600Z", "19700101T000000"], [1.5, 2.25, 0]),
        (["19700102", "19700332", "19710101"], [19700102, 19700332, 19710101]),
        (["1970/01/02 1:00:00 PM GMT+1", "1970/01/01 6:00:00 AM EST"], [1.5, 0.25]),
    ],
)
def test_units_limits_times_and_compact_dates(tmp_path, cells, expected):
    np.testing.assert_array_equal(first(from_cells(tmp_path, with_target(x=cells))), expected)


def test_the_rule_for_limits_is_stated(tmp_path):
    data = from_cells(tmp_path, with_target(x=[*np.abs(noise(20)), "<0.01"]))
    assert said(data.notes, "'<0.01'", "half the limit")


@pytest.mark.parametrize(
    "labels",
    [
        ["10mg", "20mg", "40mg"],
        ["0", "1", "2", ">2"],
        ["1:20", "1:40", "1:80", "1:160"],
        [f"{n}T" for n in range(100, 115)],
        [f"{n}th" for n in range(4, 20)],
        [f"{n}{unit}" for n in range(8) for unit in ("g", "kg")],
    ],
)
def test_labels_with_digits_stay_labels(tmp_path, labels):
    assert set(from_cells(tmp_path, with_target(x=labels * 5)).layout.features[0].levels) == {
        *labels
    }


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2", "3", "1,2", "2,3", "1,4"], "category"),
        (["1", "2", "3", "3,1", "2,1"], "category"),
        (["1", "2", "3", "1,2,3"], "category"),
        (["1", "1,5", "2", "2,5", "3", "4", "5"], "number"),
        (["1", "2", "3", "1,7", "2,2", "3,1"], "number"),
        (["0", "0,25", "0,5", "0,75", "1"], "number"),
    ],
)
def test_lists_of_codes_are_not_decimals(tmp_path, separator, cells, kind):
    columns = {"x": cells * 6, "y": ["a", "b"] * 3 * len(cells)}
    assert roles(from_cells(tmp_path, columns, separator=separator))["x"] == kind


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (noise(40), [-999]),
        (noise(40), [-200, -200]),
        (noise(40) + 20, [999.9, 999.9]),
        (np.abs(noise(40)) * 1e5, [-9, -9]),
        (np.arange(40) % 5 + 0.5, [99, 99, 98]),
    ],
)
def test_a_sentinel_is_asked_about(column, values, codes):
    columns = with_target(x=noise(40 + len(codes))) | {column: np.append(values, codes)}
    listed = list(dict.fromkeys(codes))
    with pytest.raises(InputError, match=f"'{column}' has '{codes[0]}' in data row 41") as error:
        from_columns(columns)
    assert f" missing = {listed}" in str(error.value)
    assert f"not_missing = [{codes[0]}]" in str(error.value)
    for keys, count in ({"missing": listed}, 0), ({"not_missing": codes[:1]}, len(codes)):
        dataset = from_columns(columns, **keys).dataset
        assert np.isin(getattr(dataset, column), codes).sum() == count


@pytest.mark.parametrize(
    "values",
    [[*range(100), 99], [0, 99] * 5, [-1, 0, 1] * 5, [1, 2, 3, 3, 999], [-100, -100, -80, 5, 40]],
)
def test_real_extremes_are_not_sentinels(values):
    assert first(from_columns(with_target(x=values), include=["x"])).tolist() == values


def test_a_sentinel_with_a_point_is_found_among_decimal_commas(tmp_path):
    columns = {"x": ["1,5", "-99,9", "2,5"], "y": ["a", "b", "a"]}
    data = from_cells(tmp_path, columns, separator=";", missing=[-99.9])
    np.testing.assert_array_equal(first(data), [1.5, np.nan, 2.5])


@pytest.mark.parametrize("kind", [np.float64, np.float32, str])
def test_negative_zero_is_zero(kind):
    zeros = np.array([-0.0, 0.0, 1.0, 1.0] * 2).astype(kind)
    columns = dict.fromkeys(["c", "g", "fold", "y"], zeros)
    data = from_columns(columns, split_columns=["fold"], groups="g", categorical=["c"])
    assert data.layout.features[0].levels == ("0", "1")
    assert data.dataset.classes == ("0.0", "1.0")
    assert len(data.split_columns["fold"].unique()) == 2
    assert (
        first(data).tolist() == data.groups.tolist() == data.dataset.y.tolist() == [0, 0, 1, 1] * 2
    )
