"""The commands that run a plan here. Each imports what it needs, so that --help stays quick."""

import os
import signal
import sys
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenfold.errors import InputError
from tenfold_cli.display import print_json, progress, remark, say
from tenfold_cli.kernels import loading_kernels
from tenfold_cli.options import (
    Json,
    Out,
    Packages,
    PlanOrTable,
    Ray,
    TargetColumns,
    TaskKind,
    Workers,
)
from tenfold_cli.report_commands import show_report
from tenfold_cli.streams import reserve_stdout

if TYPE_CHECKING:
    from tenfold.model_selection.experiment import Experiment

app = typer.Typer()


@app.command()
def demo(
    out: Out = "demo-report", ray: Ray = "auto", workers: Workers = None, json: Json = False
) -> None:
    """Run a nested sweep on the Wisconsin breast cancer table, which scikit-learn ships."""
    from tenfold.report.publishing import check_destination
    from tenfold_cli.demo import write_demo

    check_destination(out)
    plan = write_demo(Path(out))
    remark(f"The plan is in {plan}: edit it, and run it with `tenfold run`.")
    run(plan, out=out, ray=ray, workers=workers, json=json)


@app.command()
def run(
    source: PlanOrTable,
    target: TargetColumns = None,
    task: TaskKind = None,
    out: Out = "report",
    ray: Ray = "auto",
    workers: Workers = None,
    packages: Packages = None,
    json: Json = False,
) -> None:
    """Run a plan, or the default plan on a table. Running it again resumes it."""
    # Slurm and Docker ask before they kill. Whatever was started is stopped on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with loading_kernels():
        experiment = _prepare(source, target, task, packages)
        from tenfold.api import check_folder, run_here
        from tenfold_cli.check_summary import check_text

        check_folder(out)
        remark(check_text(experiment, workers))
        with progress("Fitting") as update:
            last = run_here(
                experiment,
                out,
                ray,
                workers,
                lambda p: update(p.tasks_done, p.tasks_total, p.share_done, ""),
            )
    if last.tasks_reused:
        remark(last.reuse_in_words())
    show_report(Path(out), json=json)


@app.command()
def init(
    table: Annotated[Path, typer.Argument(help="The table.")],
    target: Annotated[list[str], typer.Option(help="The column to predict, or several.")],
    task: TaskKind = None,
    out: Annotated[Path, typer.Option(help="The plan file to write.")] = Path("plan.toml"),
    json: Json = False,
) -> None:
    """Write the default plan for a table, with comments, to edit."""
    from tenfold.plan.writing import plan_as_toml

    if out.is_dir() or (out.is_file() and out.stat().st_size):
        raise InputError(f"{out} already exists. Remove it, or name another file with --out.")
    experiment = _prepare(table, target, task, None)
    path = table if table.is_absolute() else os.path.relpath(table.resolve(), out.resolve().parent)
    plan = experiment.resolved_plan.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    plan["data"]["path"] = str(path)
    text = plan_as_toml(plan, "Run this plan with: tenfold run PLAN.toml --out report")
    try:
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error
    if json:
        print_json(tomllib.loads(text))
    else:
        say(text.rstrip())
    remark("\n".join([*experiment.notes, *(f"Warning: {text}" for text in experiment.warnings)]))
    remark(f"Wrote {out}. Edit it, then: tenfold run {out} --out report")


@app.command()
def check(
    source: PlanOrTable,
    target: TargetColumns = None,
    task: TaskKind = None,
    workers: Workers = None,
    packages: Packages = None,
    json: Json = False,
) -> None:
    """Check a plan, its data and every fold, and estimate time and memory. Fits nothing."""
    experiment = _prepare(source, target, task, packages)
    from tenfold_cli.check_summary import check_json, check_text

    if json:
        print_json(check_json(experiment, workers))
    else:
        say(check_text(experiment, workers))


def _prepare(
    source: Path, target: list[str] | None, task: str | None, packages: list[str] | None
) -> Experiment:
    from tenfold.plan.loading import plan_from_arguments
    from tenfold.runtime.thread_limits import dedicate_process

    plan = plan_from_arguments(source, target, task)
    reserve_stdout()
    dedicate_process()
    from tenfold.model_selection.resolve import resolve

    return resolve(plan, allowed_packages=packages or ())
