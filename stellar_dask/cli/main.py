"""The `stellar-dask` command: its subcommands, signals and exit codes."""

import gc
import inspect
import logging
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from stellar_dask import __version__
from stellar_dask.cli.evaluate import evaluate, reproduce
from stellar_dask.cli.fetch import fetch
from stellar_dask.cli.results import export, report, status, verify
from stellar_dask.cli.run import demo, run
from stellar_dask.cli.star import serve, star
from stellar_dask.cli.train import train
from stellar_dask.errors import StellarDaskError

COMMANDS = (
    *(run, demo, fetch, status, verify, export, report),
    *(star, serve, train, evaluate, reproduce),
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


class Stopped(BaseException):
    """Not a KeyboardInterrupt, which typer would swallow."""

    def __init__(self, number: int) -> None:
        self.number = number


def stop_on_signals() -> None:
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    sys.unraisablehook = _stop_again


def _stop(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second signal ends the process at once.
    raise Stopped(number)


def _stop_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that lands in a finaliser or a collector's callback."""
    stopped = unraisable.exc_value
    if isinstance(stopped, Stopped):
        signal.signal(stopped.number, _stop)
        threading.Timer(0.01, signal.raise_signal, [stopped.number]).start()
    else:
        sys.__unraisablehook__(unraisable)


def _show_log(asked: bool) -> None:
    if asked:
        logging.disable(logging.NOTSET)
        # Not lower for libraries, whose debugging lines hold credentials.
        logging.basicConfig(
            level=logging.INFO, format="%(asctime)s %(name)s %(levelname)s %(message)s"
        )
        logging.getLogger("stellar_dask").setLevel(logging.DEBUG)


Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose", callback=_show_log, help="Show the log, including Dask's."
    ),
]


def _with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    """So that --verbose can follow the command's name, like any other option."""

    @wraps(command)
    def call(verbose: bool, **options: Any) -> None:
        command(**options)

    added = inspect.Parameter(
        "verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Verbose
    )
    own = inspect.signature(command, eval_str=True).parameters.values()
    vars(call)["__signature__"] = inspect.Signature([*own, added])
    return call


for command in COMMANDS:
    app.command()(_with_verbose(command))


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
    verbose: Verbose = False,
) -> None:
    """A mass, a radius and a type for every star in a Gaia-like catalogue."""


def main() -> None:
    stop_on_signals()
    gc.set_threshold(50_000)  # Imports make many objects, and no garbage.
    # Dask logs a traceback for each broken connection; our errors say it once.
    # --verbose turns the log on again.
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
