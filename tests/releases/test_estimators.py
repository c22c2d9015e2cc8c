"""Estimators that older releases of scikit-learn saved, by way of `record_estimators.py`."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

import tenfold

ARCHIVES = sorted(Path(__file__).with_name("estimators").glob("*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.name)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("estimators")
    with tarfile.open(request.param) as tar:
        tar.extractall(folder)
    return folder


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_each_predicts_what_it_predicted(stored, name):
    report, files = tenfold.Report(stored / name), sorted((stored / "predicted").glob(f"{name}-*"))
    assert len(files) >= 8
    for file in files:
        then, model = pd.read_parquet(file), file.stem.partition("-")[2]
        now = report.predict(stored / f"{name}-new.csv", model).to_pandas()
        pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-9, obj=model)
