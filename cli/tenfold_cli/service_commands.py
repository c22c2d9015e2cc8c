"""The commands that run the job service, and those that speak to it."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenfold.errors import TenfoldError
from tenfold.jobs.job import DEFAULT_PORT, STATES, Job
from tenfold.text import number
from tenfold_cli.display import print_json, progress, remark, say
from tenfold_cli.job_text import jobs_table, print_job, scores_text
from tenfold_cli.options import Json, Packages, Ray, Server, TargetColumns, TaskKind, Workers

if TYPE_CHECKING:
    from tenfold.jobs.client.client import Client

app = typer.Typer()

_MOST_SHOWN = 7
_STATES = " or ".join(STATES)
JobId = Annotated[str, typer.Argument(metavar="ID", help="What submit printed.")]


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = DEFAULT_PORT,
    data_root: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PREFIX",
            help="A folder, s3:// or gs:// prefix that jobs may read and write. Repeatable.",
        ),
    ] = None,
    ray: Ray = "auto",
    workers: Workers = None,
    allow_package: Packages = None,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate, for HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its key, if in a file of its own.")] = None,
) -> None:
    """Run the job service."""
    from tenfold.jobs.server import startup

    startup.serve(
        host=host,
        port=port,
        ray=ray,
        workers=workers,
        data_roots=data_root or (),
        allowed_packages=allow_package or (),
        tls_cert=tls_cert,
        tls_key=tls_key,
    )


@app.command()
def submit(
    source: Annotated[str, typer.Argument(metavar="PLAN.toml|DATA")],
    target: TargetColumns = None,
    task: TaskKind = None,
    out: Annotated[
        str | None, typer.Option(help="Write the report here too, under one of its data roots.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What to list the job as.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the job to its end.")] = False,
    server: Server = None,
    json: Json = False,
) -> None:
    """Send a plan and its data to the service, and print the job's id."""
    from tenfold.plan.loading import parse_plan, plan_from_arguments, target_key
    from tenfold.plan.schema import Plan

    plan: Plan | Path
    if "://" in source:
        data = {"path": source, "target": target_key(target), "task": task}
        plan = parse_plan({"data": {key: value for key, value in data.items() if value}})
    else:
        plan = plan_from_arguments(Path(source), target, task)
        plan = plan if target else Path(source)  # The file's name goes into the job's.
    client = _client(server)
    with ExitStack() as stack:
        job = client.submit(plan, out=out, name=name, on_bytes=_transfer(stack, "Uploading"))
    if not json:
        print(job.id, flush=True)
    remark(f"Watch it at {client.link(job)}")
    if wait:
        job = _follow(client, job.id)
    if json:
        print_json(asdict(job))
    if wait:
        _conclude(job)


@app.command()
def jobs(
    name: Annotated[str | None, typer.Option(help="Only those with this in their name.")] = None,
    state: Annotated[str | None, typer.Option(help=f"Only those that are {_STATES}.")] = None,
    server: Server = None,
    json: Json = False,
) -> None:
    """List the service's jobs, each with its headline score."""
    found = _client(server).jobs(name, state)
    if json:
        print_json([asdict(job) for job in found])
    elif found:
        say(jobs_table(found))
    else:
        say("No job matches." if name or state else "There are no jobs.")


@app.command()
def status(job_id: JobId, server: Server = None, json: Json = False) -> None:
    """Show a job's state, progress and scores so far."""
    print_job(_client(server).status(job_id), json)


@app.command("wait")
def wait_for(job_id: JobId, server: Server = None, json: Json = False) -> None:
    """Follow a job to its end. Exits with 1 unless it succeeds."""
    job = _follow(_client(server), job_id)
    if json:
        print_json(asdict(job))
    _conclude(job)


@app.command()
def logs(job_id: JobId, server: Server = None, json: Json = False) -> None:
    """Print a job's log."""
    lines = _client(server).logs(job_id).splitlines()
    if json:
        print_json(lines)
    else:
        say("\n".join(lines))


@app.command()
def cancel(job_id: JobId, server: Server = None, json: Json = False) -> None:
    """Stop a job. Its finished tasks are kept."""
    print_job(_client(server).cancel(job_id), json)


@app.command()
def resume(job_id: JobId, server: Server = None, json: Json = False) -> None:
    """Go on with a failed or cancelled job."""
    print_job(_client(server).resume(job_id), json)


@app.command()
def delete(job_id: JobId, server: Server = None, json: Json = False) -> None:
    """Remove an ended job, with its report and its upload."""
    _client(server).delete(job_id)
    _print_outcome(f"Deleted {job_id}.", {"id": job_id, "deleted": True}, json)


@app.command()
def fetch(
    job_id: JobId,
    out: Annotated[str, typer.Option(metavar="DIR", help="The report's folder.")] = "report",
    server: Server = None,
    json: Json = False,
) -> None:
    """Download a job's report."""
    with ExitStack() as stack:
        _client(server).fetch(job_id, out, _transfer(stack, "Downloading"))
    _print_outcome(f"The report is in {out}.", {"id": job_id, "out": out}, json)


@app.command()
def clean(
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Clean this service's, as with TENFOLD_SERVER."),
    ] = None,
    json: Json = False,
) -> None:
    """Free stored task results. Reports are kept."""
    if server or os.environ.get("TENFOLD_SERVER"):
        freed = _client(server).clean()
    else:
        from tenfold.jobs.server import cleaning

        freed = cleaning.clean()
    _print_outcome(f"Freed {freed / 1e6:,.1f} MB.", {"freed_bytes": freed}, json)


def _client(server: str | None) -> Client:
    from tenfold.jobs.client.client import Client

    return Client(server)


def _transfer(stack: ExitStack, title: str) -> Callable[[int, int], None]:
    """Shows nothing unless a megabyte is to move."""
    bar = cache(lambda: stack.enter_context(progress(title, unit="bytes")))
    return lambda done, total: bar()(done, total, None, "") if total > 1e6 else None


def _follow(client: Client, job_id: str) -> Job:
    with progress(f"Job {job_id}") as update:

        def show(job: Job) -> None:
            update(job.tasks_done, job.tasks_total, job.share_done, _so_far(job))

        return client.wait(job_id, on_status=show, on_outage=remark)


def _so_far(job: Job) -> str:
    known = [own for own in job.scores if own.partial and own.estimate is not None]
    each = [f"{own.model} {number(own.estimate)} ({own.done:,}/{own.total:,})" for own in known]
    return f"partial {known[0].metric}: {', '.join(each[:_MOST_SHOWN])}" if known else ""


def _conclude(job: Job) -> None:
    if job.scores:
        remark(scores_text(job))
    if job.state != "succeeded":
        ending = f"failed: {job.error}" if job.state == "failed" else "was cancelled."
        raise TenfoldError(f"Job {job.id} {ending}\n`tenfold resume {job.id}` goes on with it.")
    remark(f"Job {job.id} succeeded. Next: tenfold fetch {job.id} --out report")


def _print_outcome(sentence: str, value: object, json: bool) -> None:
    if json:
        print_json(value)
    else:
        say(sentence)
