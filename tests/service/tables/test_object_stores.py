"""Tables in S3, against a stand-in that notes each request."""

import logging
import threading

import boto3
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from tenfold.plan.data import DataPlan
from tenfold.report.publishing import check_destination
from tenfold.tables.readers import openers
from tenfold.tables.readers.files import open_source
from tenfold.tables.readers.source import Reading
from tests.service.tables.samples import load

REGION = "eu-north-1"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The folder that the bucket is a copy of, the endpoint, and the requests."""
    folder, requests = tmp_path_factory.mktemp("bucket"), []
    random = np.random.default_rng(0)
    numbers = {f"x{j}": random.normal(size=150) for j in range(2000)}
    words = {f"w{j}": random.choice(["red", "green"], 150) for j in range(20)}
    table = pa.table(numbers | words | {"y": random.normal(size=150)})
    pq.write_table(table, folder / "wide.parquet", row_group_size=75)
    pa.csv.write_csv(table, folder / "wide.csv")
    (folder / "parts").mkdir()
    for part in range(2):
        pq.write_table(table.slice(75 * part, 75), folder / "parts" / f"{part}.parquet")
    s3 = DomainDispatcherApplication(create_backend_app)

    def noting(environ, respond):
        requests.append((environ["REQUEST_METHOD"], environ.get("HTTP_AUTHORIZATION", "")))
        return s3(environ, respond)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, noting, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.port}"
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    client = boto3.client("s3", endpoint_url=url, region_name=REGION, **keys)
    client.create_bucket(Bucket="wide", CreateBucketConfiguration={"LocationConstraint": REGION})
    for path in folder.rglob("*.*"):
        client.upload_file(str(path), "wide", str(path.relative_to(folder)))
    yield folder, url, requests
    server.shutdown()


@pytest.fixture
def requests(store, monkeypatch):
    _, url, requests = store
    settings = {"ENDPOINT_URL": url, "REGION": REGION, "EC2_METADATA_DISABLED": "true"}
    for name, value in (settings | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    requests.clear()
    return requests


@pytest.mark.parametrize("name", ["wide.parquet", "parts", "wide.csv"])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_wide_table_takes_few_requests_and_equals_the_local_one(
    store, requests, monkeypatch, name, is_large
):
    if is_large:
        monkeypatch.setattr(openers, "MOST_DOWNLOADED_BYTES", 0)
    remote = load(DataPlan(path=f"s3://wide/{name}", target="y"))
    local = load(DataPlan(path=str(store[0] / name), target="y"))
    assert remote.dataset.digest == local.dataset.digest
    assert 0 < sum(method == "GET" for method, _ in requests) <= (40 if is_large else 5)


def test_new_rows_stream_from_a_large_file_in_few_requests(requests, monkeypatch):
    monkeypatch.setattr(openers, "MOST_DOWNLOADED_BYTES", 0)
    source = open_source("s3://wide/wide.parquet", Reading(whole=False))
    assert sum(len(batch[0]) for batch in source.batches(range(2000))) == 150
    assert len(requests) < 15


def test_every_request_is_signed_for_the_region_in_the_environment(requests):
    load(DataPlan(path="s3://wide/wide.parquet", target="y"))
    check_destination("s3://wide/report")
    assert requests
    assert all(f"/{REGION}/s3/" in signature for _, signature in requests)
