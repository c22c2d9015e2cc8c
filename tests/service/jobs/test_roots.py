import pytest

from tenfold.errors import InputError
from tenfold.jobs.job import relative_name
from tenfold.jobs.roots import confine, files_in, parse_root


@pytest.fixture
def root(tmp_path):
    for name in ("root/a.csv", "root/parts/x=1/a.parquet", "root/parts/.b.crc", "rooted/b.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "root"


def test_paths_and_links_that_stay_inside_are_taken(root):
    (root / "link.csv").symlink_to("a.csv")
    (root / "parts" / "loop").symlink_to(root / "parts")
    for name in ("a.csv", "link.csv", "parts", "new/report"):
        assert confine(str(root / name), (str(root),)) is None


@pytest.mark.parametrize("name", ["../rooted/b.csv", "file.csv", "folder/b.csv", "folder/new"])
def test_dots_and_links_do_not_lead_out(root, name):
    (root / "file.csv").symlink_to("../rooted/b.csv")
    (root / "folder").symlink_to("../rooted")
    with pytest.raises(InputError, match="not within"):
        confine(f"{root}/{name}", (str(root),))


@pytest.mark.parametrize("through_folder", [False, True])
def test_a_link_deep_in_a_folder_does_not_lead_out(root, through_folder):
    (root / "other").mkdir()
    (root / "parts" / "x=2").symlink_to(root / "other")
    place = root / ("other" if through_folder else "parts/x=1")
    (place / "b.parquet").symlink_to(root.parent / "rooted" / "b.csv")
    with pytest.raises(InputError, match="not within"):
        confine(str(root / "parts"), (str(root),))


def test_neighbours_relative_paths_and_the_state_folder_are_outside(root, home, monkeypatch):
    monkeypatch.chdir(root)
    for path in (f"{root}ed/b.csv", "a.csv", f"file://{root}/a.csv", f"{root}/a\0"):
        with pytest.raises(InputError, match="not within"):
            confine(path, (str(root),))
    with pytest.raises(InputError, match="not within"):
        confine(str(home / "service" / "token"), (str(home.parent),))


@pytest.mark.parametrize(
    "url",
    [
        "s3://bucket/teams/a.csv",
        "gs://bucket/team/a.csv",
        "s3://bucket/team/../a.csv",
        "s3://bucket/team/%2e%2e/a.csv",
        "s3://bucket/team//a.csv",
        "s3://bucket/team/a.csv?endpoint_override=127.0.0.1:9",
    ],
)
def test_an_object_store_is_confined_to_its_prefix(url):
    roots = (parse_root("s3://bucket/team/"),)
    confine("s3://bucket/team/a.csv", roots)
    with pytest.raises(InputError, match="not within"):
        confine(url, roots)


def test_a_report_cannot_replace_the_root_itself(root):
    for path in (str(root), "s3://bucket/team"):
        with pytest.raises(InputError, match="inside it"):
            confine(f"{path}/", (path,), writing=True)


@pytest.mark.parametrize("text", ["/no/such/folder", "ftp://a/b", "s3://key:secret@b", "s3://"])
def test_a_wrong_root_is_refused(text):
    with pytest.raises(InputError, match="data root"):
        parse_root(text)


def test_hidden_files_are_not_uploaded(root):
    assert list(files_in(root / "parts")) == ["parts/x=1/a.parquet"]
    assert list(files_in(root / "a.csv")) == ["a.csv"]


@pytest.mark.parametrize("name", ["", ".", "/a", "../a", "a/../../b", "a//b", "a\0", "x" * 256])
def test_a_name_from_the_other_end_stays_in_its_folder(name):
    with pytest.raises(InputError):
        relative_name(name)
