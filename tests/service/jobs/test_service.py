"""The commands and the HTTP interface, against a real service that runs tasks on threads."""

import hashlib
import json
import logging
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import boto3
import httpx
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer

import tenfold
from tenfold.errors import InputError, TenfoldError
from tenfold.jobs.client import submit
from tenfold.jobs.client.connection import Connection, UnreachableError
from tenfold.plan.loading import read_plan
from tenfold.report.report import Report
from tests.running import PLAIN, friedman, model, run, table_of
from tests.service.jobs import rig
from tests.service.jobs.rig import until

MAX_QUEUE = 12


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("service")


@pytest.fixture(scope="module")
def root(folder):
    (folder / "root").mkdir()
    return folder / "root"


@pytest.fixture(scope="module")
def s3():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    client = boto3.client("s3", endpoint_url=url, region_name="us-east-1", **keys)
    client.create_bucket(Bucket="bucket")
    settings = {"AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1"}
    yield client, settings | {name.upper(): value for name, value in keys.items()}
    server.stop()


@pytest.fixture(scope="module")
def service(folder, root, s3):
    limits = {
        "TENFOLD_UPLOAD_GB": "0.01",
        "TENFOLD_MAX_TASKS": "200",
        "TENFOLD_MAX_QUEUE": str(MAX_QUEUE),
    }
    roots = ["--data-root", root, "--data-root", "s3://bucket/team"]
    with rig.Service(rig.environment(folder) | s3[1] | limits, "--ray", "off", *roots) as service:
        yield service


@pytest.fixture(scope="module")
def expected(service, folder):
    """What `run` makes of the first table."""
    plan = rig.write_plan(folder)
    rig.tenfold(service.client_env, "run", plan, "--ray", "off", "--out", folder / "local")
    return rig.tables(folder / "local")


def uploads(service):
    return {path.name for path in (service.home / "service" / "uploads").iterdir()}


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def same_scores(report, expected):
    return rig.tables(report)["scores.parquet"]["value"] == expected["scores.parquet"]["value"]


def test_from_submit_to_delete(service, expected, folder, tmp_path):
    plan, out = rig.write_plan(tmp_path), tmp_path / "report"
    job = service.json("submit", plan, "--wait")
    assert job["state"] == "succeeded"
    assert job["tasks_done"] == job["tasks_total"] > 0
    assert service.json("status", job["id"]) == job
    assert job["id"] in service.cli("jobs").stdout
    assert "Succeeded" in service.cli("logs", job["id"]).stdout
    service.cli("fetch", job["id"], "--out", out)
    assert rig.tables(out) == expected
    assert {p.name for p in out.iterdir()} == {p.name for p in (folder / "local").iterdir()}
    assert rig.manifest(out)["plan"]["data"]["path"] == str(tmp_path / "table-0.csv")
    assert not any(bytes(service.home) in path.read_bytes() for path in out.rglob("*.*"))
    assert [path for path in service.home.rglob("*") if path.stat().st_mode & 0o077] == []

    with pytest.raises(InputError, match="not part of a report"):
        service.client.fetch(job["id"], tmp_path)
    with pytest.raises(InputError, match="nothing to resume"):
        service.client.resume(job["id"])
    assert service.client.cancel(job["id"]).state == "succeeded"
    assert service.json("clean")["freed_bytes"] > 0
    assert digest(tmp_path / "table-0.csv") in uploads(service)
    service.cli("delete", job["id"])
    assert "There is no job" in service.cli("status", job["id"], status=2).stderr
    assert digest(tmp_path / "table-0.csv") not in uploads(service)


@pytest.mark.parametrize("name", ["table-1.csv", "table-1.csw"], ids=["empty", "absent"])
def test_a_bad_plan_gets_the_message_of_check(service, tmp_path, name):
    plan = rig.write_plan(tmp_path, data="table-1.csv")
    (tmp_path / name).touch()
    before = service.client.jobs()
    refusal = service.cli("submit", plan, status=2).stderr
    assert refusal == service.cli("check", plan, status=2).stderr
    assert "table-1.csv" in refusal
    assert service.client.jobs() == before


def test_data_is_sent_once_under_any_name(service, tmp_path):
    sent = []
    for name in ("first.csv", "second.csv"):
        plan = rig.write_plan(tmp_path, data=rig.write_table(tmp_path / name, seed=2))
        service.client.wait(service.client.submit(plan, on_bytes=lambda *p: sent.append(p)))
    assert sent == [((tmp_path / "first.csv").stat().st_size,) * 2]


def test_a_parquet_folder_and_a_table_in_memory(service, expected, tmp_path):
    table = pa.csv.read_csv(rig.write_table(tmp_path / "table.csv"))
    (tmp_path / "parts").mkdir()
    for part in range(2):
        pq.write_table(table.slice(30 * part, 30), tmp_path / "parts" / f"{part}.parquet")
    plan = rig.write_plan(tmp_path, data="parts")
    for job in (service.client.submit(plan), service.client.submit(plan, table.to_pandas())):
        assert same_scores(service.report(job, tmp_path / "report"), expected)


def test_many_targets(service, tmp_path):
    frame = table_of(*friedman(60))
    plan = PLAIN | {"data": {"target": ["y", "x1*"]}, "models": [model("knn", k=[3, 5])]}
    report = Report(service.report(service.client.submit(plan, frame), tmp_path / "report"))
    assert report.target_names == ["y", "x1", "x10"]
    assert report.summary.equals(run(frame, plan["models"], plan["data"]).summary)


def test_labels_in_a_second_file(service, expected, tmp_path):
    table = pa.csv.read_csv(rig.write_table(tmp_path / "table.csv"))
    table = table.append_column("sample", pa.array(f"s{i}" for i in range(60)))
    (tmp_path / "labels").mkdir()
    pa.csv.write_csv(table.drop_columns("y"), tmp_path / "table.csv")
    pa.csv.write_csv(table.select(["sample", "y"]), tmp_path / "labels" / "table.csv")
    plan = read_plan(rig.write_plan(tmp_path, data="table.csv")).model_dump(exclude_unset=True)
    plan["data"]["labels"] = {"path": str(tmp_path / "labels" / "table.csv"), "on": "sample"}
    assert same_scores(service.report(service.client.submit(plan), tmp_path / "out"), expected)


@pytest.mark.parametrize("patience", [60, 0], ids=["by the client", "by the user"])
def test_a_retry_after_a_lost_reply_makes_no_second_job(service, tmp_path, monkeypatch, patience):
    plan, send, lost = rig.write_plan(tmp_path, seed=3), Connection.send, []

    def lossy(*arguments, **options):
        response = send(*arguments, **options)
        if response.status_code == 201 and not lost:
            lost.append(service.client.wait(response.json()["id"]))
            raise UnreachableError
        return response

    monkeypatch.setattr(Connection, "send", lossy)
    monkeypatch.setattr(submit, "_PATIENCE_SECONDS", patience)
    if not patience:
        with pytest.raises(UnreachableError):
            service.client.submit(plan)
    assert service.client.submit(plan) == lost[0] == service.client.jobs()[-1]
    assert service.client.wait(service.client.submit(plan)).id != lost[0].id


def test_clients_at_once_each_get_their_own_report(service, tmp_path):
    def truth(seed):
        with tenfold.Client(service.url, service.token) as client:
            job = client.submit(rig.write_plan(tmp_path, seed=seed))
        found = rig.tables(service.report(job, tmp_path / str(seed)))["predictions.parquet"]
        return set(found["truth"])

    with ThreadPoolExecutor(8) as pool:
        for seed, found in enumerate(pool.map(truth, range(10, 18)), 10):
            assert found == set(pa.csv.read_csv(tmp_path / f"table-{seed}.csv")["y"].to_pylist())


def test_a_folder_is_read_and_written_in_place(service, root):
    plan, before = rig.write_plan(root, seed=4), uploads(service)
    job = service.json("submit", plan, "--out", root / "reports" / "first", "--wait")
    assert uploads(service) == before
    fetched = service.report(job["id"], root / "fetched")
    assert rig.tables(root / "reports" / "first") == rig.tables(fetched)
    assert (root / "reports/first/manifest.json").stat().st_mode == plan.stat().st_mode


def test_another_file_at_the_same_path_is_uploaded(service, root, monkeypatch):
    monkeypatch.setattr(submit, "fingerprint", lambda _: "as seen from another machine")
    service.client.wait(service.client.submit(rig.write_plan(root, seed=5)))
    assert digest(root / "table-5.csv") in uploads(service)


def test_s3_is_read_and_written_in_place(service, s3, expected, tmp_path):
    s3[0].upload_file(str(rig.write_table(tmp_path / "t.csv")), "bucket", "team/t.csv")
    plan = rig.write_plan(tmp_path, data="s3://bucket/team/t.csv")
    service.cli("submit", plan, "--out", "s3://bucket/team/report", "--wait")
    s3[0].download_file("bucket", "team/report/scores.parquet", str(tmp_path / "scores"))
    assert pq.read_table(tmp_path / "scores").to_pydict() == expected["scores.parquet"]


def test_a_plan_stays_within_its_upload_and_the_roots(service, root, tmp_path):
    outside = rig.write_table(tmp_path / "outside.csv")
    inside = rig.write_table(root / "inside.csv")
    (root / "link.csv").symlink_to(outside)
    requests = [
        {"plan": {"data": {"path": str(path), "target": "y"}}}
        for path in (outside, root / "link.csv", "s3://bucket/other/t.csv", "outside.csv")
    ]
    data = {"path": str(inside), "target": "y"}
    requests += [
        {"plan": {"data": data | {"labels": {"path": str(outside), "on": "a"}}}},
        {"plan": {"data": data}, "out": str(tmp_path / "report")},
    ]
    for request in requests:
        response = service.http.post("/v1/jobs", json=request | {"key": "k" * 16})
        assert (response.status_code, "not within" in response.text) == (422, True)
    uploaded = {"data": [{"name": "../t.csv", "sha256": "0" * 64, "size": 1}]}
    request = {"key": "k" * 16, "plan": {"data": data}, "uploads": uploaded}
    assert "not a file name" in service.http.post("/v1/jobs", json=request).text
    with pytest.raises(InputError, match="argparse"):
        models = rig.gated().replace("gated.Gated", "argparse.Namespace")
        service.client.submit(rig.write_plan(tmp_path, models))


def test_all_but_health_and_the_docs_needs_the_token(service):
    paths = httpx.get(f"{service.url}/openapi.json", trust_env=False).json()["paths"]
    assert {"/v1/jobs", "/metrics", "/health"} < paths.keys()
    for path, methods in paths.items():
        for method in methods:
            for token in ("", "Bearer wrong", f"Bearer {service.token[:-1]}"):
                response = service.http.request(method, path, headers={"Authorization": token})
                assert response.status_code == (200 if path == "/health" else 401)
    with pytest.raises(TenfoldError, match="TENFOLD_TOKEN"):
        tenfold.Client(service.url, "wrong").jobs()
    assert service.token not in service.log.read_text()
    assert "TENFOLD_TOKEN" not in service.driver().environ()


def test_another_version_of_the_client_is_refused(service):
    response = service.http.get("/v1/jobs", headers={"Tenfold-Version": "9.9.0"})
    assert f"client is tenfold 9.9.0 and the service is {tenfold.__version__}" in response.text


def test_limits_on_uploads_plans_and_tasks(service, tmp_path):
    (tmp_path / "large.csv").write_bytes(bytes(10_000_001))
    with pytest.raises(InputError, match="TENFOLD_UPLOAD_GB"):
        service.client.submit(rig.write_plan(tmp_path, data="large.csv"))
    before, path = uploads(service), f"/v1/uploads/{'0' * 64}"
    assert service.http.put(path, content=bytes(10_000_001)).status_code == 413
    assert service.http.put(path, content=iter([b"no length"])).status_code == 411
    assert service.http.put(path, content=b"another digest").status_code == 422
    assert uploads(service) == before
    assert service.http.post("/v1/jobs", content=bytes(8_000_001)).status_code == 413
    with pytest.raises(InputError, match="TENFOLD_MAX_TASKS"):
        service.client.submit(rig.write_plan(tmp_path, rig.gated(f"alpha = {list(range(1, 50))}")))


def test_the_queue_has_a_limit(service, tmp_path):
    gate, plan = rig.Gate(service.env), rig.write_plan(tmp_path, rig.gated("alpha = 1"))
    gate.reset(allow=0)
    jobs = [service.client.submit(plan) for _ in range(MAX_QUEUE)]
    with pytest.raises(TenfoldError, match="TENFOLD_MAX_QUEUE"):
        service.client.submit(plan)
    with pytest.raises(InputError, match="no report"):
        service.client.fetch(jobs[-1], tmp_path / "report")
    assert 'tenfold_jobs{state="running"} 4.0' in service.http.get("/metrics").text
    assert {service.client.cancel(job).state for job in reversed(jobs)} == {"cancelled"}
    gate.open()


def test_a_second_service_on_the_same_state_folder_is_refused(service):
    refusal = rig.tenfold(service.env, "serve", "--port", 0, "--ray", "off", status=1)
    assert "Another service" in refusal.stderr


def test_status_loads_nothing_heavy(service):
    command = [sys.executable, "-X", "importtime", rig.TENFOLD, "jobs", "--json"]
    done = subprocess.run(command, env=service.client_env, capture_output=True, text=True)
    assert isinstance(json.loads(done.stdout), list)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "httpx" in loaded
    assert not loaded & {"numpy", "pyarrow", "tenfold.plan", "fastapi", "ray", "numba"}


def test_the_http_process_loads_no_numerical_library(service):
    mapped = {region.path for region in rig.family(service.process.pid)[0].memory_maps()}
    assert not [path for path in mapped if "/numpy" in path or "/pyarrow" in path]


def test_a_damaged_report_is_not_fetched_over_an_earlier_one(service, expected, tmp_path):
    job = service.client.submit(rig.write_plan(tmp_path))
    out = service.report(job, tmp_path / "out" / "report")
    table = service.home / "service" / "jobs" / job.id / "report" / "scores.parquet"
    table.write_bytes(table.read_bytes().replace(b"lasso", b"lassa"))
    refusal = service.cli("fetch", job.id, "--out", out, status=1).stderr
    assert "scores.parquet is missing or damaged" in refusal
    assert rig.tables(out) == expected
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("files_first", [0, 1, 5])
def test_a_fetch_that_races_a_delete_says_that_the_job_is_gone(service, tmp_path, files_first):
    job = service.client.wait(service.client.submit(rig.write_plan(tmp_path)))
    names = list(service.http.get(f"/v1/jobs/{job.id}/report").json())
    paths = ["report", "logs", *(f"report/{name}" for name in names)] * 2
    with ThreadPoolExecutor(8) as pool:
        answers = [pool.submit(service.http.get, f"/v1/jobs/{job.id}/{path}") for path in paths]
        answers[files_first].result()
        service.client.delete(job)
    for response in (answer.result() for answer in answers):
        assert response.status_code == 200 or "There is no job" in response.text


def submit_and_cancel(service, plan):
    gate = rig.Gate(service.env)
    gate.reset(allow=0)
    job = service.client.submit(plan)
    gate.held(1)
    service.client.cancel(job)
    gate.open()
    rig.until(lambda: "Stopped." in service.client.logs(job))
    return job


def test_data_in_place_that_changed_fails_the_job_until_it_is_put_back(service, root, tmp_path):
    job = submit_and_cancel(service, rig.write_plan(root, rig.gated("alpha = 2"), seed=6))
    table = root / "table-6.csv"
    original, stat = table.read_text(), table.stat()
    table.write_text(original.replace("1", "2", 1))
    os.utime(table, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert f"{table} has changed" in service.client.wait(service.client.resume(job)).error
    table.write_text(original)
    service.report(service.client.resume(job), tmp_path / "report")


def test_resume_after_parser_upgrade_compares_s3_directory_and_labels(service, s3, root, tmp_path):
    table = pa.csv.read_csv(rig.write_table(tmp_path / "table.csv", seed=7))
    table = table.append_column("sample", pa.array(f"s{i}" for i in range(60)))
    labels_path = root / "upgrade-labels.csv"
    pa.csv.write_csv(table.select(["sample", "y"]), labels_path)
    original_labels = labels_path.read_text()

    def upload_part(index, offset):
        pq.write_table(table.drop_columns("y").slice(offset, 30), tmp_path / "part")
        s3[0].upload_file(str(tmp_path / "part"), "bucket", f"team/parts/{index}.parquet")

    def resume_job():
        return service.client.wait(service.client.resume(job))

    upload_part(0, offset=0)
    upload_part(1, offset=30)
    plan_path = rig.write_plan(tmp_path, rig.gated("alpha = 3"), data="s3://bucket/team/parts")
    plan = read_plan(plan_path).model_dump(exclude_unset=True)
    plan["data"]["labels"] = {"path": str(labels_path), "on": "sample"}
    job = submit_and_cancel(service, plan)
    record_path = service.home / "service" / "jobs" / job.id / "data-digest"
    record_path.write_text(json.dumps(json.loads(record_path.read_text()) | {"values": "other"}))

    s3[0].delete_object(Bucket="bucket", Key="team/parts/1.parquet")
    assert "has changed" in resume_job().error
    upload_part(1, offset=31)
    assert "has changed" in resume_job().error
    upload_part(1, offset=30)
    labels_path.write_text(original_labels.replace(".", ".1", 1))
    assert "has changed" in resume_job().error
    labels_path.write_text(original_labels)
    assert resume_job().state == "succeeded"
    assert "parses it differently" in service.client.logs(job)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize(("cap", "spelled"), [("inf", "Infinity"), ("nan", "NaN")])
def test_inf_and_nan_give_the_report_that_run_gives(service, tmp_path, cap, spelled):
    plan = rig.write_plan(tmp_path, rig.gated(f"alpha = [1, 9], cap = {cap}"))
    service.client.clean()
    submitted = service.report(service.client.submit(plan), tmp_path / "submitted")
    written = strict_json((submitted / "manifest.json").read_text())["plan"]
    assert written["models"][0]["params"]["cap"] == spelled
    shown = strict_json(service.cli("show", submitted, "--json").stdout)
    assert [m["params"]["cap"] for m in shown["models"] if m["model"] == "sklearn"] == [spelled]
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(rig.HERE / "packages")
        patch.setenv("GATED_FOLDER", service.env["GATED_FOLDER"])
        for same in (plan, written, submitted / "plan.toml"):
            tenfold.run(same, out=tmp_path / "run", ray="off", allowed_packages=["gated"])
            assert repr(rig.tables(tmp_path / "run")) == repr(rig.tables(submitted))


@pytest.mark.parametrize("depth", [40, 900, 100_000])
def test_a_deeply_nested_plan_is_refused(service, depth):
    model = f'{{"learner": "knn", "params": {{"k": {"[" * depth}1{"]" * depth}}}}}'
    body = f'{{"key": "{"k" * 16}", "plan": {{"data": {{"target": "y"}}, "models": [{model}]}}}}'
    headers = {"Content-Type": "application/json"}
    response = service.http.post("/v1/jobs", content=body, headers=headers)
    assert response.status_code == 400 or "32 deep" in response.json()["detail"]


def test_text_that_is_not_unicode_is_refused(service, root):
    data = {"path": str(rig.write_table(root / "plain.csv")), "target": "\ud800"}
    body = json.dumps({"key": "u" * 16, "plan": {"data": data}})
    headers = {"Content-Type": "application/json"}
    assert service.http.post("/v1/jobs", content=body, headers=headers).status_code == 422


def test_escape_codes_reach_neither_a_log_nor_the_terminal(service, tmp_path):
    table = rig.write_table(tmp_path / "a\x1b[2J.csv")
    model = {"learner": "sklearn", "estimator": "gated.Gated", "name": "\x1b[2J\x9b\r\nSucceeded."}
    plans = (
        {"data": {"path": table, "target": "y"}, "models": [model | {"params": {"fault": fault}}]}
        for fault in ("print", "raise")
    )
    _, job = (service.client.wait(service.client.submit(plan)) for plan in plans)
    logged = service.client.logs(job)
    assert r"\x1b[2J" in logged
    assert "\nSucceeded." not in logged
    shown = [service.cli(*words).stdout for words in (["jobs"], ["status", job.id])]
    for text in (logged, service.log.read_bytes().decode(), *shown):
        assert not re.search("[\x07\x1b\x9b\r]", text)


def test_a_job_that_keeps_killing_the_driver_fails_alone(service, tmp_path):
    gate = rig.Gate(service.env)
    gate.reset(allow=0)
    innocent = service.client.submit(rig.write_plan(tmp_path, rig.gated("alpha = 3")))
    gate.held(1)
    guilty = service.client.submit(rig.write_plan(tmp_path, rig.gated('fault = "die"')))
    until(lambda: "tenfold_driver_restarts_total 2" in service.http.get("/metrics").text)
    gate.open()
    assert "driver died" in service.client.wait(guilty).error
    service.report(innocent, tmp_path / "report")
