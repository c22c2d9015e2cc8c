"""Folders of files, and what Parquet's writers do differently."""

import datetime
import json
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables.new_rows import read_new_rows
from tenfold.tables.readers import limits
from tests.service.tables.samples import (
    X,
    assert_clean,
    commit,
    delta_table,
    lines,
    load,
    noise,
    said,
    table,
    written,
)


def loaded(path, target="cured", **keys):
    return load(DataPlan(path=str(path), target=target, **keys))


def test_text_parts_are_one_table(tmp_path):
    header, *rows = lines()
    for i, part in enumerate([[header, *rows[:1]], [header], [], [header, *rows[1:]]]):
        written(tmp_path, "\n".join(part), f"part-{i}.csv")
    written(tmp_path, "crc", ".part-0.csv.crc")
    written(tmp_path, "{}", "_SUCCESS")
    assert_clean(data := loaded(tmp_path))
    assert said(data.notes, "3 files", "part-0.csv")
    new = np.vstack([batch.x for batch in read_new_rows(str(tmp_path), data.layout)])
    np.testing.assert_array_equal(new, X)
    written(tmp_path, "dose,cured\n1,no\n", "part-4.csv")
    with pytest.raises(InputError, match=r"part-4\.csv .* 'arm'"):
        loaded(tmp_path)


def test_text_parts_without_a_header_and_with_keys(tmp_path):
    for key, rows in ("007", lines()[1:2]), ("a%20b", lines()[2:]):
        (tmp_path / f"site={key}").mkdir()
        written(tmp_path / f"site={key}", "\n".join(rows))
    data = loaded(tmp_path, "column_4", categorical=["site"])
    np.testing.assert_array_equal(data.dataset.x[:, :3], X)
    assert data.layout.features[3].levels == ("007", "a b")


@pytest.mark.parametrize("keys", [["arm"], ["size"], ["cured", "arm"]])
def test_what_polars_partitions(tmp_path, keys):
    pl.from_arrow(table()).write_parquet(tmp_path / "out", partition_by=keys)
    data = loaded(tmp_path / "out")
    assert sorted(data.dataset.x[:].tolist()) == sorted(X)


@pytest.mark.parametrize(
    "kind", [pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())]
)
def test_parts_may_hold_text_differently(tmp_path, kind):
    if kind == pa.string_view():
        pytest.importorskip("pyarrow", "21", "an older one cannot write this type")
    other = table().set_column(2, "arm", table()["arm"].cast(kind))
    pq.write_table(table()[:3], tmp_path / "a.parquet")
    pq.write_table(other[3:], tmp_path / "b.parquet")
    assert_clean(data := loaded(tmp_path))
    new = np.vstack([batch.x for batch in read_new_rows(str(tmp_path), data.layout)])
    np.testing.assert_array_equal(new, X)


def test_a_far_date_from_spark(tmp_path):
    days = [datetime.datetime(year, 12, 31) for year in (9999, 2020, 1500, 2021)]
    data = pa.table({"end": pa.array(days, pa.timestamp("us")), "y": noise(4)})
    pq.write_table(data, tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False)
    for path in tmp_path, tmp_path / "a":
        found = loaded(path, "y", include=["end"], not_missing=["9999-12-31"]).dataset.x[:, 0]
        assert found.tolist() == [(day - datetime.datetime(1970, 1, 1)).days for day in days]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row_group_size": 100},
        {"use_dictionary": False},
        {"use_dictionary": False, "column_encoding": {"note": "DELTA_BYTE_ARRAY"}},
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_text_that_expands_beyond_memory_is_refused(tmp_path, monkeypatch, options, nested):
    monkeypatch.setattr(limits, "usable_memory", lambda: 2 * 10**7)
    long = "a" * 10_000
    for notes, fits in ([None, *[long] * 999], False), ([long, *["b"] * 999], True):
        notes = [[note] for note in notes] if nested else notes
        data = pa.table({"x": noise(1000), "note": notes, "y": noise(1000, 1)})
        pq.write_table(data, tmp_path / "a", compression="zstd", **options)
        for path in tmp_path, tmp_path / "a":
            assert loaded(path, "y", drop=["note"]).dataset.n_rows == 1000
            if fits:
                assert loaded(path, "y").dataset.n_rows == 1000
            else:
                with pytest.raises(InputError, match="text of 'note'"):
                    loaded(path, "y")


@pytest.mark.parametrize("write", [pq.write_table, pa.feather.write_feather])
def test_coded_text_that_expands_beyond_memory_is_refused(tmp_path, monkeypatch, write):
    monkeypatch.setattr(limits, "usable_memory", lambda: 2 * 10**7)
    notes = pa.DictionaryArray.from_arrays([0, 1] * 500, ["a" * 10_000, "b"])
    write(pa.table({"note": notes, "y": noise(1000)}), tmp_path / "a")
    with pytest.raises(InputError, match="text of 'note'"):
        loaded(tmp_path / "a", "y")


def test_a_delta_table_is_its_current_files(tmp_path):
    assert_clean(data := loaded(delta_table(tmp_path)))
    assert said(data.notes, "version 1")


def test_a_delta_table_with_a_checkpoint_and_partitions(tmp_path):
    from deltalake import DeltaTable

    DeltaTable(delta_table(tmp_path / "a b", partition_by=["arm"])).create_checkpoint()
    (tmp_path / "a b/_delta_log" / f"{0:020}.json").unlink()
    data = loaded(tmp_path / "a b")
    assert data.dataset.n_rows == len(table())
    [arm] = [feature for feature in data.layout.features if feature.name == "arm"]
    assert set(arm.levels) == set(table()["arm"].drop_null().to_pylist())


def test_delta_tables_name_their_extra(tmp_path, monkeypatch):
    delta_table(tmp_path)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"tenfold\[delta\]"):
        loaded(tmp_path)


def needing(feature):
    features = {"readerFeatures": [feature], "writerFeatures": [feature]}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features}


ADDED = {"partitionValues": {}, "size": 1, "modificationTime": 0, "dataChange": True}


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (needing("deletionVectors"), "(?i)deletionVectors"),
        (needing("columnMapping"), "(?i)columnMapping"),
        ({"add": {"path": "../other.parquet"} | ADDED}, "lacks its file|cannot be read"),
        ({"add": {"size": 1}}, "lacks its file|cannot be read"),
    ],
)
def test_a_delta_table_that_cannot_be_read_rightly_is_refused(tmp_path, action, message):
    commit(delta_table(tmp_path), 2, action)
    with pytest.raises(InputError, match=message):
        loaded(tmp_path)


@pytest.mark.parametrize(
    ("mark", "named", "message"),
    [
        ("t/.hoodie/hoodie.properties", "t", "Hudi"),
        ("t/data/k=1/.hoodie_partition_metadata", "t/data/k=1", "Hudi"),
        ("t/metadata/v1.metadata.json", "t", "Iceberg"),
        ("t/metadata/00001-ab.metadata.json", "t/data", "Iceberg"),
        ("t/data/_delta_log/0.json", "t/data/k=1", "own folder"),
        ("t/data/_delta_log/0.json", "t", "own folder"),
    ],
)
def test_folders_that_may_hold_old_rows_are_refused(tmp_path, mark, named, message):
    (tmp_path / "t/data/k=1").mkdir(parents=True)
    pq.write_table(table(), tmp_path / "t/data/k=1/a.parquet")
    (tmp_path / mark).parent.mkdir(exist_ok=True)
    (tmp_path / mark).write_text(json.dumps({}))
    with pytest.raises(InputError, match=message):
        loaded(tmp_path / named)


@pytest.mark.parametrize("partition_by", [None, ["arm"]])
def test_column_added_to_delta_table_is_missing_in_older_rows(tmp_path, partition_by):
    from deltalake import DeltaTable, Field, write_deltalake

    write_deltalake(tmp_path, table(), partition_by=partition_by)
    wider_table = table().append_column("age", pa.array([30, 41, 30, 52, 47, 41]))
    write_deltalake(tmp_path, wider_table, mode="append", schema_mode="merge")
    DeltaTable(tmp_path).alter.add_columns([Field("unfilled", "double")])
    data = loaded(tmp_path)
    ages = data.dataset.x[:, data.dataset.positions["age"]]
    np.testing.assert_array_equal(np.sort(ages), [30, 30, 41, 41, 47, 52, *[np.nan] * 6])
    assert said(data.notes, "empty", "'unfilled'")
    new_rows = [batch.x for batch in read_new_rows(str(tmp_path), data.layout)]
    np.testing.assert_array_equal(np.concatenate(new_rows), data.dataset.x)
