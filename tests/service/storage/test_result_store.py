import os
import random
import resource
import shutil
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold.errors import InputError, TenfoldError
from tenfold.storage import result_store
from tenfold.storage.result_store import ResultStore, clear_store

LARGE = os.urandom(5_000_000)
WRITER = """
import pathlib, sys
from tenfold.storage.result_store import ResultStore
with ResultStore(pathlib.Path(sys.argv[1]), ["data"]) as store:
    for i in range(1_000_000):
        store.put_many({f"{sys.argv[2]}{i:031x}": str(i).encode() * 100})
        print(i, flush=True)
"""


def key(number):
    return f"{number:032x}"


def put(home, results, data="data"):
    with ResultStore(home, [data]) as store:
        store.put_many(results)


def get(home, keys, data=("data",)):
    with ResultStore(home, data) as store:
        return store.get_many(list(keys))


def files(home):
    return sorted((home / "results").iterdir())


def test_results_of_any_size_and_number_outlive_the_process(home):
    results = {key(i): i.to_bytes(8) for i in range(100_000)} | {key(0): b"", key(1): LARGE}
    put(home, results)
    assert get(home, [*results, key(10**6)]) == results


def test_a_job_reads_only_what_was_stored_for_its_data(home):
    for number, data in enumerate(["first", "second", "third"]):
        put(home, {key(number): b"x"}, data)
    assert get(home, map(key, range(3)), ["third", "first"]).keys() == {key(0), key(2)}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.integers(0, 2500))))
def test_eviction_agrees_with_a_plain_least_recently_used_list(tmp_path_factory, steps):
    home, expected = tmp_path_factory.mktemp("store"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENFOLD_STORE_GB", "0.000004")
        for writing, number, size in steps:
            for path in home.glob("results/*"):  # The clock may not tick between two steps.
                os.utime(path, (0, path.stat().st_mtime - 1))
            value = expected.pop(key(number), None)
            assert get(home, [key(number)]).get(key(number)) == value
            if writing and value is None:
                put(home, {key(number): (value := bytes(size))})
            if value is not None:
                expected[key(number)] = value
            while sum(len(value) + 16 for value in expected.values()) > 4000:
                del expected[next(iter(expected))]
        assert get(home, map(key, range(7))) == expected


def test_one_long_job_stays_within_the_cap_and_keeps_its_latest(home, monkeypatch):
    monkeypatch.setenv("TENFOLD_STORE_GB", "0.001")
    with ResultStore(home, ["data"]) as store:
        for number in range(300):
            store.put_many({key(number): bytes(10_000)})
            assert sum(path.stat().st_size for path in files(home)) < 1_150_000
        store.put_many({key(300): LARGE})
        found = store.get_many(list(map(key, range(301))))
    assert len(found) > 50
    assert key(300) not in found


def test_the_number_of_files_has_a_limit(home, monkeypatch):
    monkeypatch.setattr(result_store, "MOST_SEGMENTS", 3)
    for number in range(6):
        put(home, {key(number): b"x"})
    assert len(files(home)) == 2 * 3


def test_two_processes_that_are_killed_lose_nothing_that_they_stored(home):
    writers = {
        name: subprocess.Popen([sys.executable, "-c", WRITER, home, name], stdout=subprocess.PIPE)
        for name in "ab"
    }
    for writer in writers.values():
        for _ in range(50):
            assert writer.stdout.readline()
    for name, writer in writers.items():
        with writer:
            writer.send_signal(signal.SIGKILL)
            last = int([49, *writer.stdout.read().split(b"\n")[:-1]][-1])
        expected = {f"{name}{i:031x}": str(i).encode() * 100 for i in range(last + 1)}
        assert get(home, expected) == expected


def test_a_failed_write_is_explained_and_harms_nothing(home):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with ResultStore(home, ["data"]) as store:
        store.put_many({key(0): b"1"})
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
        try:
            with pytest.raises(TenfoldError, match="disk is full"):
                store.put_many({key(1): LARGE})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert store.get_many([key(0), key(1)]) == {key(0): b"1"}
        store.put_many({key(1): LARGE})
    assert get(home, [key(0), key(1)]) == {key(0): b"1", key(1): LARGE}


def test_a_job_goes_on_after_its_results_are_cleared(home):
    with ResultStore(home, ["data"]) as store:
        store.put_many({key(0): LARGE})
        assert clear_store(home) > len(LARGE)
        assert files(home) == []
        store.put_many({key(1): LARGE[::-1]})
        assert store.get_many([key(0), key(1)]) == {key(1): LARGE[::-1]}
    assert get(home, [key(0), key(1)]) == {key(1): LARGE[::-1]}


def test_everything_is_private(home):
    put(home, {key(0): b"1"})
    assert [path for path in home.rglob("*") if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize("cap", ["lots", "0", "-1", "nan"])
def test_a_wrong_cap_is_named(home, monkeypatch, cap):
    monkeypatch.setenv("TENFOLD_STORE_GB", cap)
    with pytest.raises(InputError, match=f"TENFOLD_STORE_GB is '{cap}'"):
        ResultStore(home, ["data"])


def damaged_copies(whole):
    noise = random.Random(0).randbytes(8)
    for start in range(0, len(whole), max(8, len(whole) // 20)):
        yield whole[:start]
        for damage in (bytes(8), noise):
            yield whole[:start] + damage + whole[start + 8 :]


@pytest.mark.parametrize("file", [0, 1], ids=["index", "values"])
def test_damage_anywhere_never_gives_a_wrong_result_and_stops_nothing(home, tmp_path, file):
    results = {key(i): random.Random(i).randbytes(70 * i) for i in range(8)}
    put(home, results)
    counts = set()
    for number, content in enumerate(damaged_copies(files(home)[file].read_bytes())):
        copy = shutil.copytree(home, tmp_path / str(number))
        files(copy)[file].write_bytes(content)
        found = get(copy, results)
        assert found.items() <= results.items()
        counts.add(len(found))
        put(copy, {key: results[key] for key in results.keys() - found.keys()})
        assert get(copy, results) == results
    assert {0, len(results) - 1} <= counts
