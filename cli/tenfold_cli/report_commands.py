"""The commands that open a finished report."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenfold.errors import InputError
from tenfold.jobs.job import is_job_id
from tenfold_cli.display import print_json, remark, say
from tenfold_cli.job_text import print_job
from tenfold_cli.kernels import loading_kernels
from tenfold_cli.options import Json, Packages, Server

if TYPE_CHECKING:
    from tenfold.report.report import Report

app = typer.Typer()

Force = Annotated[
    bool, typer.Option("--force", help="Predict even where the model cannot read a column.")
]
ModelName = Annotated[str | None, typer.Option(help="By default, the one that auto chose.")]
TargetName = Annotated[str | None, typer.Option(help="One of a report's several targets.")]
Folder = Annotated[Path, typer.Argument(help="A report's folder.")]


@app.command()
def show(
    source: Annotated[str, typer.Argument(metavar="DIR|ID", help="A report's folder, or a job.")],
    target: TargetName = None,
    page: Annotated[
        Path | None, typer.Option(help="Also draw its page, in this .html file.")
    ] = None,
    server: Server = None,
    json: Json = False,
) -> None:
    """Print the summary of a report, or of a job, finished or not."""
    if is_job_id(source) and not Path(source).exists():
        _show_job(source, target, page, server, json)
    else:
        show_report(Path(source), target, page, json)


def show_report(
    folder: Path, target: str | None = None, page: Path | None = None, json: bool = False
) -> None:
    _print_summary(_opened(folder, target), page, json)


def _show_job(
    job_id: str, target: str | None, page: Path | None, server: str | None, json: bool
) -> None:
    from tenfold.jobs.client.client import Client

    client = Client(server)
    if (job := client.status(job_id)).state != "succeeded":
        if target or page:
            raise InputError(f"--target and --page need a report, and job {job.id} is {job.state}.")
        print_job(job, json)
        return
    from tenfold.jobs.remote_report import RemoteReport

    report = RemoteReport(client, job.id)
    _print_summary(report if target is None else report.target(target), page, json)


def _print_summary(report: Report, page: Path | None, json: bool) -> None:
    from tenfold.report.summary import summary_json
    from tenfold.report.terminal import summary_text

    if page:
        report.write_page(page)
    if json:
        print_json(summary_json(report))
    else:
        say(summary_text(report, page))


@app.command()
def predict(
    folder: Folder,
    table: Annotated[str, typer.Argument(help="The new rows.")],
    out: Annotated[Path, typer.Option(help="The Parquet or CSV file to write.")],
    model: ModelName = None,
    target: TargetName = None,
    force: Force = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each feature's contribution to each prediction.")
    ] = False,
    packages: Packages = None,
    json: Json = False,
) -> None:
    """Apply a report's final model to new rows."""
    from tenfold.errors import InputWarning

    with loading_kernels(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        rows = _opened(folder, target).predict_to(
            table, out, model, packages or (), force=force, explain=explain
        )
    messages = [str(warning.message) for warning in caught]
    for message in messages:
        remark(f"Warning: {message}")
    if json:
        print_json({"out": str(out), "rows": rows, "warnings": messages})
    else:
        say(f"Wrote {rows:,} predictions to {out}")


@app.command()
def evaluate(
    folder: Folder,
    table: Annotated[str, typer.Argument(help="A second table, which has the target.")],
    out: Annotated[Path, typer.Option(help="The folder for the new report.")],
    model: Annotated[str | None, typer.Option(help="By default, all of them.")] = None,
    target: TargetName = None,
    labels: Annotated[str | None, typer.Option(help="A file that has the target instead.")] = None,
    force: Force = False,
    packages: Packages = None,
    json: Json = False,
) -> None:
    """Score a report's final models, unchanged, on a second table."""
    with loading_kernels():
        _opened(folder, target).evaluate(
            table, out, model, packages or (), labels=labels, force=force
        )
    show_report(out, json=json)


@app.command()
def export(
    folder: Folder,
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    model: ModelName = None,
    target: TargetName = None,
    include_training_rows: Annotated[
        bool,
        typer.Option("--include-training-rows", help="Allow a model that stores training rows."),
    ] = False,
    packages: Packages = None,
    json: Json = False,
) -> None:
    """Write a final model, with its preprocessing, as ONNX."""
    with loading_kernels():
        notes = _opened(folder, target).export(
            out, model, packages or (), include_training_rows=include_training_rows
        )
    if json:
        print_json({"out": str(out), "notes": notes})
    else:
        say("\n".join([f"Wrote {out}", *notes]))


def _opened(folder: Path, target: str | None) -> Report:
    from tenfold.report.report import Report

    return Report(folder) if target is None else Report(folder).target(target)
