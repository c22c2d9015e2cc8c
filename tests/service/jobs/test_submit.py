"""What a submission carries to a real service."""

import hashlib
from pathlib import Path

import pyarrow.csv
import pytest
from deltalake import DeltaTable

from tenfold.errors import InputError
from tests.service.jobs import rig
from tests.service.tables.samples import delta_table


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def service(tmp_path_factory, root):
    environment = rig.environment(tmp_path_factory.mktemp("service"))
    with rig.Service(environment, "--ray", "off", "--data-root", root) as service:
        yield service


@pytest.mark.parametrize("in_place", [False, True])
def test_old_versions_of_a_table_are_neither_sent_nor_read(service, root, tmp_path, in_place):
    folder = (root if in_place else tmp_path) / "lake"
    new, old = (pyarrow.csv.read_csv(rig.write_table(tmp_path / f"{i}.csv", i)) for i in (0, 1))
    delta_table(folder, new, old)
    [replaced] = DeltaTable(folder, version=0).file_uris()
    plan = rig.write_plan(tmp_path, data=folder)
    report = service.report(service.client.submit(plan), tmp_path / "report")
    assert len(set(rig.tables(report)["predictions.parquet"]["row_index"])) == 60
    dead = hashlib.sha256(Path(replaced).read_bytes()).hexdigest()
    assert not list(service.home.rglob(dead))
    (folder / ".hoodie").mkdir()
    with pytest.raises(InputError, match="Hudi"):
        service.client.submit(plan)


@pytest.mark.parametrize("value", ["inf", "-inf", "nan"])
def test_a_parameter_that_json_lacks_arrives_as_it_is(service, tmp_path, value):
    """The estimator would take a null, and names any other value that it refuses."""
    model = (
        '[[models]]\nlearner = "sklearn"\nestimator = "sklearn.dummy.DummyRegressor"\n'
        f"params = {{ constant = {value} }}\n"
    )
    with pytest.raises(InputError, match=f"Got {value} instead"):
        service.client.submit(rig.write_plan(tmp_path, model))
