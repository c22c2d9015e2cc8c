"""The entry point: every command, and the exit status of every ending."""

import logging
import os
from typing import Annotated, NoReturn

import typer

from tenfold.errors import InputError, TenfoldError
from tenfold.runtime.signals import TERMINATED
from tenfold.storage.log_file import logging_to_file
from tenfold.version import __version__
from tenfold_cli import local_commands, report_commands, service_commands
from tenfold_cli.display import remark, say
from tenfold_cli.streams import flush_streams, open_streams

_ENDINGS = {130: "Interrupted.", 143: TERMINATED}

log = logging.getLogger("tenfold.cli")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(local_commands.app)
app.add_typer(report_commands.app)
app.add_typer(service_commands.app)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    """Which model to use, how good it really is, and which columns matter."""
    if version:
        say(f"tenfold {__version__}")
        raise typer.Exit


def main() -> NoReturn:
    open_streams()
    with logging_to_file(remark):
        status = _run()
    if status in _ENDINGS:
        remark(_ENDINGS[status])
    flush_streams()
    # Shutting Python down is slow with these libraries loaded, and unsafe under a running kernel.
    os._exit(status)


def _run() -> int:
    try:
        app()
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except KeyboardInterrupt:
        return 130
    except TenfoldError as error:
        remark(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except MemoryError:
        remark("Error: out of memory. Finished tasks are kept; try fewer --workers.")
        return 1
    except Exception as error:
        log.error("Error: an unexpected %r.", error, exc_info=error)
        return 1
    return 0
