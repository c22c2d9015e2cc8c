"""Naming and finding jobs, and their scores so far, through the commands."""

import subprocess

import pytest

import tenfold
from tests.running import PLAIN, classes_of, friedman, model, rows, table_of
from tests.service.jobs import rig
from tests.service.jobs.rig import until


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    env = rig.environment(tmp_path_factory.mktemp("watching"))
    with rig.Service(env, "--ray", "off", "--workers", 1) as service:
        yield service


def test_jobs_are_told_apart_by_name_and_found_by_it(service, tmp_path):
    plans = [rig.write_plan(tmp_path) for _ in range(2)]
    unnamed = [service.json("submit", plan, "--wait") for plan in plans]
    assert [job["name"] for job in unnamed] == [f"table-0.csv: y ({p.name}: lasso)" for p in plans]
    named = service.json("submit", plans[0], "--name", "Größe 100% & more", "--wait")
    assert service.json("jobs", "--name", "GRÖSSE 100%") == [named]
    assert service.json("jobs", "--name", "100_", "--state", "succeeded") == []
    assert service.json("jobs", "--state", "succeeded")[-3:] == [*unnamed, named]
    assert "No job matches" in service.cli("jobs", "--state", "failed").stdout
    assert "queued or running" in service.cli("jobs", "--state", "done", status=2).stderr
    assert "1 to 200" in service.cli("submit", plans[0], "--name", " ", status=2).stderr


def test_a_sweep_has_scores_before_half_of_it_is_done(service, tmp_path):
    one_by_one = rig.gated() + "timeout = 600\n"  # Tasks this short would travel together.
    gate, plan = rig.Gate(service.env), rig.write_plan(tmp_path, one_by_one + rig.LASSO, seed=1)
    plan.write_text(plan.read_text().replace("folds = 3", "folds = 5"))
    gate.reset(allow=33)  # of 66
    job = service.client.submit(plan)
    gate.held(1)
    until(lambda: (scores := service.client.status(job).scores) and scores[0].done)
    early = service.client.status(job).scores
    assert [own.model for own in early] == ["auto", "sklearn", "lasso", "baseline"]
    assert all(own.partial and own.total == 5 and own.ci_low is None for own in early)
    for command in ("status", "show"):
        assert "Partial scores" in service.cli(command, job.id).stdout
        assert service.json(command, job.id)["scores"][0]["partial"]
    assert "(partial)" in service.cli("jobs", "--state", "running").stdout
    waiting = [rig.TENFOLD, "wait", job.id]
    with subprocess.Popen(waiting, env=service.client_env, stderr=subprocess.PIPE) as process:
        assert b"partial rmse: auto" in process.stderr.readline()
        service.client.cancel(job)
        assert b"Partial scores" in process.communicate()[1]
    gate.open()
    until(lambda: "Stopped." in service.client.logs(job))

    report = tenfold.Report(service.report(service.client.resume(job), tmp_path / "report"))
    assert f"Reused {report.manifest['tasks']['reused']} of" in service.client.logs(job)
    for own in early[:2]:
        folds = rows(report, "scores", model=own.model, metric="rmse").value
        assert own.estimate == pytest.approx(folds[: own.done].mean())
    final = service.client.status(job).scores[0]
    summary = rows(report, "summary", model="auto", metric="rmse").iloc[0]
    assert (final.model, final.partial) == ("auto", False)
    assert (final.estimate, final.ci_low) == (summary.estimate, summary.ci_low)


def test_show_prints_a_finished_job_as_it_prints_its_report(service, tmp_path):
    x, y = friedman(80)
    frame = table_of(x, classes_of(y, 2), giveaway=y)
    job = service.client.submit(PLAIN | {"data": {"target": "y"}, "models": [model("knn")]}, frame)
    report = service.report(job, tmp_path / "report")
    remote, local = (service.cli("show", own).stdout.splitlines() for own in (job.id, report))
    assert remote[:-1] == local[:-1]
    assert remote[-1] == f"Report: {service.url}/jobs/{job.id}/report.html"
    service.cli("show", job.id, "--page", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes() == (report / "report.html").read_bytes()
    listed = service.cli("jobs", "--name", job.name).stdout
    assert "auc 0." in listed
    assert "(may flatter)" in listed
    assert "There is no job" in service.cli("show", "j0123456789", status=2).stderr


def test_many_targets_have_their_mean(service, tmp_path):
    plan = PLAIN | {"data": {"target": ["y", "x1*"]}, "models": [model("knn", k=[3, 5])]}
    job = service.client.submit(plan, table_of(*friedman(60)))
    report = tenfold.Report(service.report(job, tmp_path / "report"))
    (score,) = service.client.status(job).scores
    assert (score.metric, score.unit, score.done) == ("r2", "target", 3)
    assert score.estimate == pytest.approx(rows(report, "targets").estimate.mean())
    assert service.json("show", job.id, "--target", "x10")["target"] == "x10"


def test_a_reports_plan_gives_the_same_report_through_run_and_submit(service, tmp_path):
    job = service.json("submit", rig.write_table(tmp_path / "t.csv", 2), "--target", "y")
    report = service.report(job["id"], tmp_path / "report")
    service.cli("run", report / "plan.toml", "--out", tmp_path / "run")
    again = service.report(service.json("submit", report / "plan.toml")["id"], tmp_path / "again")
    assert rig.tables(tmp_path / "run") == rig.tables(again) == rig.tables(report)
