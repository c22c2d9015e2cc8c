import bz2
import gzip
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables.readers import limits
from tests.service.tables.samples import (
    HEADER,
    ROWS,
    X,
    assert_clean,
    from_columns,
    from_text,
    lines,
    load,
    noise,
    roles,
    said,
    table,
    text,
    workbook,
    written,
)

SWAP_MARKS = str.maketrans(",.", ".,")
FORMS = {
    "comma": text(),
    "tab": text("\t"),
    "bar": text("|"),
    "space": text(" "),
    "aligned": text("    "),
    "semicolon": text(";"),
    "decimal comma": text(";", lambda v: str(v).replace(".", ",")),
    "quoted decimal comma": text(",", lambda v: str(v).replace(".", ",")),
    "thousands commas": text(",", "{:,}".format),
    "thousands points": text(";", lambda v: f"{v:,}".translate(SWAP_MARKS)),
    "thousands spaces": text(";", lambda v: f"{v:,}".replace(",", "\xa0").replace(".", ",")),
    "exponents": text(",", "{:+E}".format),
    "typographic minus": text().replace("-", "\u2212"),
    "accountants' minus": text().replace("-0.25", "(0.25)"),
    "currency": text(",", "${}".format),
    "padded numbers": text(",", "  {} ".format),
    "quoted numbers": text(",", '"{}"'.format),
    "space after separator": text(", "),
    "gzip": gzip.compress(text().encode()),
    "bzip2": bz2.compress(text().encode()),
    "byte-order mark": text().encode("utf-8-sig"),
    "UTF-16": text("\t").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + text()).encode("utf-16-be"),
    "Windows-1252": text().encode("cp1252"),
    "decomposed accent": text().replace("é", "e\u0301", 1),
    "CRLF": text().replace("\n", "\r\n"),
    "CR": text().replace("\n", "\r"),
    "no final newline": text().rstrip(),
    "title": "Trial results\n\n" + text(),
    "padded title with CR": ("Trial results,,,\n,,,\n\n" + text()).replace("\n", "\r"),
    "title that names the target": "Outcome,cured\nBy,A,B\n" + text(),
    "title over two lines": '"Trial\nresults"\n' + text(),
    "group names above": "inputs,,,outcome\n" + text(),
    "sep line": "sep=;\n" + text(";"),
    "empty rows": "\n\n".join(lines()) + "\n,,,\n   \n",
    "totals": text() + "Total,1326,,\n",
    "trailing separator on the header": text().replace("\n", ",\n", 1),
    "trailing separator on every line": text().replace("\n", ",\n"),
    "trailing separator on the data": text().replace("\n", ",\n").replace(",\n", "\n", 1),
    "trailing separator on one line": text().replace("no\n", "no,\n", 1),
    "R row names": "\n".join(f'"{i}",{line}' if i else line for i, line in enumerate(lines())),
    "blank first name": "\n".join(f"{i or ''},{line}" for i, line in enumerate(lines())),
    "padded names": text().replace("dose,", " dose ,").replace("cured", "cured "),
    "target in capitals": text().replace("cured", "CURED"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(tmp_path, form):
    assert_clean(from_text(tmp_path, FORMS[form]))


def write_stream(data, path):
    with pa.ipc.new_stream(path, data.schema) as writer:
        writer.write_table(data, 4)


def write_folder(data, path):
    path.mkdir()
    pq.write_table(data[:4], path / "part-0.parquet")
    pq.write_table(data[4:], path / "part-1.parquet")
    (path / "_SUCCESS").touch()


@pytest.mark.parametrize(
    "write",
    [
        pq.write_table,
        pa.feather.write_feather,
        write_stream,
        write_folder,
        lambda _, path: workbook(path, {"Notes": [["See next"]], "A": [["Title"], HEADER, *ROWS]}),
    ],
)
def test_binary_formats_are_told_by_content(tmp_path, write):
    write(table(), tmp_path / "data")
    assert_clean(load(DataPlan(path=str(tmp_path / "data"), target="cured")))


def test_a_partition_key_is_a_column_as_written(tmp_path):
    data = pa.table({"x": noise(6), "y": ["007", "010"] * 3})
    pq.write_to_dataset(data, tmp_path, partition_cols=["y"])
    assert load(DataPlan(path=str(tmp_path), target="y")).labels.to_pylist() == ["007", "010"]


def test_parquet_parts_must_have_the_same_columns(tmp_path):
    pq.write_table(table(), tmp_path / "a.parquet")
    pq.write_table(table().drop_columns("size"), tmp_path / "b.parquet")
    with pytest.raises(InputError, match="'size'"):
        load(DataPlan(path=str(tmp_path), target="cured"))


def test_an_object_store(monkeypatch):
    from moto.server import ThreadedMotoServer
    from pyarrow.fs import FileSystem

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        port = server.get_host_and_port()[1]
        options = f"endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
        store, _ = FileSystem.from_uri(f"s3://trials?{options}&allow_bucket_creation=true")
        store.create_dir("trials")
        pq.write_table(table(), "trials/parts/0.parquet", filesystem=store)
        with store.open_output_stream("trials/data.csv.gz") as stream:
            stream.write(text().encode())
        for name in "parts", "parts/0.parquet", "data.csv.gz":
            assert_clean(load(DataPlan(path=f"s3://trials/{name}?{options}", target="cured")))
        with pytest.raises(InputError, match="no file"):
            load(DataPlan(path=f"s3://trials/absent.csv?{options}", target="cured"))
    finally:
        server.stop()


def test_sheet_is_chosen_by_name(tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"Old": [HEADER, *ROWS[:4]], "New": [HEADER, *ROWS]})
    assert said(load(DataPlan(path=path, target="cured")).notes, "'Old'", "sheet =")
    assert_clean(load(DataPlan(path=path, target="cured", sheet="New")))
    with pytest.raises(InputError, match="'Old' and 'New'"):
        load(DataPlan(path=path, target="cured", sheet="Newer"))


def test_no_header(tmp_path):
    content = "\n".join(lines()[1:])
    data = from_text(tmp_path, content, "column_4")
    np.testing.assert_array_equal(data.dataset.x, X)
    assert said(data.notes, "no header")
    for wrong in "cured", "yes":
        with pytest.raises(InputError, match='target = "column_4"'):
            from_text(tmp_path, content, wrong)


def test_numbers_as_names_are_a_header(tmp_path):
    data = from_text(tmp_path, "0,1,2\n5,0.5,0\n3,0.25,1\n3,4.5,1\n", "2")
    assert (data.dataset.names, data.dataset.n_rows) == (("0", "1"), 3)


def test_header_and_encoding_can_be_stated(tmp_path):
    assert_clean(from_text(tmp_path, "a,b,c,cured\n" + text(), header=2))
    assert_clean(from_text(tmp_path, text(":").encode("cp850"), encoding="cp850", separator=":"))
    assert from_text(tmp_path, "a,b\nb,a\na,a\n", "column_2", header=False).dataset.n_rows == 3


def test_duplicate_and_blank_names(tmp_path):
    content = "x,x,,x_1,y,y\n1,2,3,4,a,b\n5,6,7,8,b,a\n"
    data = from_text(tmp_path, content, "y_1", drop=["y_2"])
    assert data.dataset.names == ("x_2", "x_3", "unnamed_3", "x_1")
    assert data.dataset.x[0].tolist() == [1, 2, 3, 4]
    with pytest.raises(InputError, match="Choose among 'y_1' and 'y_2'"):
        from_text(tmp_path, content, "y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (lines()[0], "no rows"),
        (text() + "1,2\n", "Row 8 .* 2 fields"),
        (text() + "1,2,low,slow,no\n", "Row 8 .* 5 fields"),
        (text() + '1,2,high,"no\n3,4,high,no\n5,6,high,yes\n', "never closed"),
        (text() + '1,2,high,"no\n3,4,high,no', "never closed"),
        (gzip.compress(text().encode() * 50)[:-30], "cannot be read"),
        (b"PAR1\x15 and no more", "cannot be read"),
        (b"PK\x03\x04 and no more", "cannot be read"),
        (text().encode("utf-16-le"), "encoding ="),
        (bytes(range(256)), "encoding ="),
        ('[{"cured": 1}]', "JSON"),
        ("% A comment\n\n@RELATION r\n@attribute cured {yes,no}\n@data\nyes\n", "ARFF"),
        (bytes(12) + b"\xc2\xea\x81\x60\xb3\x14\x11\xcf" + bytes(300), "sas7bdat"),
        (gzip.compress(b"X\n\0\0\0\3\0\4\3\1"), "R data"),
        (pickle.dumps(ROWS), "pickle"),
        (text().replace("cured", "curd"), "Did you mean 'curd'"),
    ],
)
def test_broken_files_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, content)


def test_wrong_paths_are_named(tmp_path):
    written(tmp_path, text())
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("data.csv", text())
    (tmp_path / "empty").mkdir()
    for path, message in [
        (tmp_path / "date.csv", "Did you mean 'data.csv'"),
        (tmp_path / "a.zip", "Unpack"),
        (tmp_path / "empty", "no Parquet files"),
        (f"file://{tmp_path}/data.csv", "s3://"),
    ]:
        with pytest.raises(InputError, match=message):
            load(DataPlan(path=str(path), target="cured"))


def test_an_irregular_row_far_down_loses_and_repeats_nothing(tmp_path):
    x, padding = noise(12_000), "-" * 200
    rows = [f"{value!r},{padding},{i % 2}\n" for i, value in enumerate(x.tolist())]
    rows[100] += "\n,,\n"
    rows[11_500] = rows[11_500].replace("\n", ",\n  \n")
    data = from_text(tmp_path, "x,padding,y\n" + "".join(rows), "y")
    np.testing.assert_array_equal(data.dataset.x[:, 0], x)


def test_the_whole_file_tells_its_encoding(tmp_path):
    content = "x,padding,y\n" + f"1,{'-' * 9000},a\n2,-,b\n" * 500 * 2 + "3,-,é\n"
    assert from_text(tmp_path, content.encode("cp1252"), "y").dataset.classes == ("a", "b", "é")


def test_a_file_too_large_to_examine_is_utf_8(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "usable_memory", lambda: 10**5)
    content = text() + "\n" * 7000
    assert_clean(from_text(tmp_path, content))
    with pytest.raises(InputError, match="encoding ="):
        from_text(tmp_path, content.encode("cp1252"))
    assert_clean(from_text(tmp_path, content.encode("cp1252"), encoding="cp1252"))


def test_transposed_with_labels(tmp_path):
    content = '"",s1,s2,s3,s4\nTP53,"1.5",2,3,NA\nBRCA1,5,6.5,7,8\nTP53,0,0,1,1\n'
    labels = written(tmp_path, "sample,age,kind\ns4,40,b\ns9,1,a\ns1,10,a\ns2,25,b\n", "labels.csv")
    data = from_text(
        tmp_path, content, "kind", transpose=True, labels={"path": labels, "on": "sample"}
    )
    assert data.dataset.names == ("TP53_1", "BRCA1", "TP53_2", "age")
    np.testing.assert_array_equal(
        data.dataset.x, [[1.5, 5, 0, 10], [2, 6.5, 0, 25], [np.nan, 8, 1, 40]]
    )
    assert data.ids.to_pylist() == ["s1", "s2", "s4"]
    assert data.row_index.tolist() == [0, 1, 3]
    assert data.dataset.y.tolist() == [0, 1, 1]
    assert roles(data)["sample"] == "id"


@pytest.mark.parametrize(
    ("labels", "message"),
    [("s,y\ns1,a\ns1,b\n", "more than one row for 's1'"), ("s,y\nt1,a\nt2,b\n", "'s1'.*'t1'")],
)
def test_labels_must_match_samples(tmp_path, labels, message):
    labels = {"path": written(tmp_path, labels, "labels.csv"), "on": "s"}
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, "gene,s1,s2\ng,1,2\nh,3,4\n", "y", transpose=True, labels=labels)


def test_what_expands_beyond_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "usable_memory", lambda: 10**8)
    rows = gzip.compress(b"1234567890,1\n" * 100_000)
    with pytest.raises(InputError, match="half of this machine's memory"):
        from_text(tmp_path, gzip.compress(b"x,cured\n") + rows * 500)
    with pytest.raises(InputError, match="line longer"):
        from_text(tmp_path, gzip.compress(b"1" * 10**6) * 500)
    far = workbook(tmp_path / "far.xlsx", {"A": [HEADER]}, '<dimension ref="A1:XFD1048576"/>')
    with pytest.raises(InputError, match="XFD1048576"):
        load(DataPlan(path=far, target="cured"))
    monkeypatch.setattr(limits, "usable_memory", lambda: 10**5)
    large = workbook(tmp_path / "large.xlsx", {"A": [HEADER, *ROWS * 100]})
    with pytest.raises(InputError, match="Unpacked"):
        load(DataPlan(path=large, target="cured"))
    with pytest.raises(InputError, match="10,000 rows"):
        from_columns({"x": noise(10_000), "y": noise(10_000)})


def test_loading_imports_nothing_heavy(tmp_path):
    pq.write_table(table(), tmp_path / "data.parquet")
    script = (
        "import sys\n"
        "from tenfold.tables.loading import DataPlan, load\n"
        "from tenfold.tables.new_rows import read_new_rows\n"
        "for path in sys.argv[1:]:\n"
        "    plan = DataPlan(path=path, target='cured', groups='arm', time='size')\n"
        "    list(read_new_rows(path, load(plan, ['arm']).shared.layout))\n"
        "print({'pandas', 'numba', 'pyarrow.dataset'} & set(sys.modules))"
    )
    paths = [written(tmp_path, text() + "1,2,high,\n"), tmp_path / "data.parquet"]
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True) == "set()\n"


CELLS = st.sampled_from(
    [
        "",
        "NA",
        "1",
        "2",
        "007",
        "1.5",
        "1,5",
        "1.234",
        "a",
        "A",
        "y",
        "inf",
        "1e308",
        "2024-01-31",
        "01/02/2024",
        '"',
        " ",
        "\n",
        "é",
        "TRUE",
        "5%",
    ]
)


@given(
    st.integers(1, 4).flatmap(
        lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), max_size=12)
    ),
    st.sampled_from(",;\t "),
    st.dictionaries(
        st.sampled_from(["id", "groups", "time", "weights"]), st.sampled_from("ab"), max_size=2
    ),
)
def test_any_text_gives_data_or_a_message(tmp_path_factory, rows, separator, keys):
    names = ["y", "a", "b", "c"][: len(rows[0]) if rows else 2]
    content = "\n".join(map(separator.join, [names, *rows]))
    try:
        data = from_text(tmp_path_factory.getbasetemp(), content, "y", **keys)
    except InputError:
        return
    assert np.isfinite(data.dataset.y).all()
    assert not np.isinf(data.dataset.x).any()
    assert len(data.row_index) == len(data.dataset.x) == data.dataset.n_rows


def test_a_table_of_bytes_fits_where_one_of_doubles_would_not(monkeypatch):
    monkeypatch.setattr(limits, "usable_memory", lambda: 10**6)
    random = np.random.default_rng(0)
    bits = {f"b{j}": random.integers(2, size=1000) for j in range(200)} | {"y": noise(1000)}
    assert from_columns(bits).dataset.x.nbytes == 200 * 1000
    numbers = {name: random.random(1000) for name in bits}
    # Every thirteenth column is looked at first, and here those would mislead.
    misleading = numbers | {f"b{j}": bits[f"b{j}"] for j in range(0, 200, 13)}
    for columns in (numbers, misleading):
        with pytest.raises(InputError, match="1,000 rows and 200 columns would take"):
            from_columns(columns)


@pytest.mark.parametrize(
    "content",
    ["+1 1:0.785 2:0.012\n-1 1:0.2 5:3\n", "# libsvm\n0\n1 3:1\n2 qid:1 1:1 12:30\n"],
)
def test_libsvm_file_is_refused_by_name(tmp_path, content):
    with pytest.raises(InputError, match="LIBSVM"):
        from_text(tmp_path, content, "column_1")


def test_times_of_day_are_not_libsvm_pairs(tmp_path):
    content = "".join(f"{i % 2} 9:{10 + i} 17:{50 - i}\n" for i in range(20))
    assert from_text(tmp_path, content, "column_1").dataset.x[0, 0] == 9 * 3600 + 600


def test_column_shared_with_labels_file_must_agree_or_be_dropped(tmp_path):
    def load_with_families(families, **keys):
        rows = [f"{families[i]},S{i},{i % 2}\n" for i in reversed(range(6))]
        labels = {"path": written(tmp_path, "FID,IID,y\n" + "".join(rows), "y.csv"), "on": "IID"}
        content = "FID,IID,x\n" + "".join(f"{i // 2},S{i},{i**2}\n" for i in range(7))
        return from_text(tmp_path, content, "y", labels=labels, **keys)

    assert load_with_families([0, 0.0, 1, 1, 2, 2]).dataset.names == ("FID", "x")
    assert load_with_families("abcdef", drop=["fid"]).dataset.y.tolist() == [0, 1] * 3
    with pytest.raises(InputError, match="'1' in data row 4, but the labels file has '7'"):
        load_with_families([0, 0, 1, 7, 2, 2])
