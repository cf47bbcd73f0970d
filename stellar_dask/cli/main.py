"""The `stellar-dask` command: its subcommands, and errors turned into exit codes."""

import gc
import logging
import multiprocessing
import sys
from importlib import import_module
from typing import Annotated

import typer

from stellar_dask import __version__
from stellar_dask.cli.signals import Stopped, stop_on_signals
from stellar_dask.errors import StellarDaskError

# Each is the function of that name in the module of that name.
COMMANDS = (
    *("run", "demo", "fetch", "status", "verify", "export", "report"),
    *("star", "serve", "train", "evaluate", "reproduce"),
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for name in COMMANDS:
    app.command()(getattr(import_module(f"stellar_dask.cli.{name}"), name))


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"stellar-dask {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, help="Show the version."),
    ] = False,
) -> None:
    """A mass, a radius and a type for every star in a Gaia-like catalogue."""


def main() -> None:
    stop_on_signals()
    gc.set_threshold(50_000)  # Imports make many objects, and no garbage.
    # Dask logs a traceback for each broken connection; our errors say it once.
    logging.disable()
    if sys.platform == "linux":
        multiprocessing.set_start_method("forkserver")
    try:
        app()
    except StellarDaskError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
    except Stopped as stopped:
        typer.echo("Stopped.", err=True)
        sys.exit(128 + stopped.number)
    finally:
        gc.freeze()  # Spares the collections that Python runs as it exits.
