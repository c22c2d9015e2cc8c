"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

PlanOrTable = Annotated[Path, typer.Argument(help="A plan (.toml), or a table with --target.")]
TargetColumns = Annotated[
    list[str] | None,
    typer.Option(help="The column to predict, for a table. Repeat it, or use *, for several."),
]
TaskKind = Annotated[
    str | None, typer.Option("--task", help="classification or regression, where it is not plain.")
]
Out = Annotated[str, typer.Option(help="The report's folder. An earlier report is replaced.")]
Ray = Annotated[str, typer.Option(help="auto, local, off (threads), slurm, or a head's HOST:PORT.")]
Workers = Annotated[int | None, typer.Option(min=1, help="The most cores to use.")]
Packages = Annotated[
    list[str] | None,
    typer.Option("--allow-package", help="Also allow estimators from this package."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The service. Default: TENFOLD_SERVER, or this machine's."),
]
